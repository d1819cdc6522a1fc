"""Wraps the networks of torch-pointcloud, with random weights: python torch_pointcloud_models.py

It needs these, which pcx does not install. The last takes about six minutes to build:

    pip install pandas psutil requests tqdm xxhash aiohttp
    pip install --no-deps torch-geometric==2.7.0 torch-pointcloud==0.0.18
    pip install --no-deps --no-build-isolation torch-cluster
"""

import numpy as np
import torch
from torch_pointcloud import create_model, list_models, models

import pcx
from measure import row, table


def point_transformer():
    return models.PointTransformerClassification(
        3,
        40,
        encoder_channels=[32, 64, 128, 256, 512],
        encoder_depths=[1] * 5,
        encoder_attention_groups=[8] * 5,
        encoder_num_neighbors=[8, 16, 16, 16, 16],
        ratios=[0.25] * 4,
    )


def listed(start):
    return lambda: create_model(next(name for name in list_models() if name.startswith(start)))


NETWORKS = {
    "DGCNN": listed("dgcnn.modelnet40"),
    "PointNet++": listed("pointnet2-ssg.modelnet40"),
    "PointMLP": listed("pointmlp-elite.modelnet40"),
    "PointNeXt": listed("pointnext-sm-c64.modelnet40"),
    "Point Transformer": point_transformer,
    "Point-MAE": listed("point-mae-base.modelnet40."),
    "RandLA-Net": listed("randlanet.semantickitti.tsung"),
}


def maps(model, points):
    results = pcx.interpret(model, points, "feature-norm", allow_unusual_input=True)
    return results["feature-norm"].arrays["values"]


def main():
    points = pcx.load_data("shapes", limit=2).batch([0, 1]).points
    table("Network", "Largest gap in scores", "Layers", "Default", "Its rows", "Change in the map")
    for name, make in NETWORKS.items():
        torch.manual_seed(0)
        net = make().eval()
        model = pcx.wrap(net, task="segmentation" if name == "RandLA-Net" else "classification")
        with torch.no_grad():
            own = net(None, points.flatten(0, 1), torch.arange(2).repeat_interleave(1024))
            gap = (model(points).view_as(own) - own).abs().max()
            before = maps(model, points)
            for weight in net.parameters():
                if weight.ndim >= 2:
                    weight.copy_(weight.flatten()[torch.randperm(weight.numel())].view_as(weight))
        change = np.abs(maps(model, points) - before).mean() / before.std()
        default = model.default_layer
        cells = (len(model.layers), f"`{default}`", model.plan.layers[default].rows)
        row(name, f"{gap:.1g}", *cells, f"{change:.2g} deviations")


if __name__ == "__main__":
    main()
