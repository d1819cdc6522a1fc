"""The files and variables that the manual's pages take for granted, in the current folder."""

import shutil
from pathlib import Path

import numpy as np
import torch

import pcx
import pointnets
from file_writers import las, off, write
from scenes import Picks, room


def modelnet40():
    for name in range(40):
        write(f"ModelNet40/class{name}/test/object.off", off())


def data():
    las("scan.laz")
    modelnet40()
    return {}


class TwoInputs(torch.nn.Linear):
    def __init__(self):
        super().__init__(9, 2)

    def forward(self, xyz, features):
        return super().forward(torch.cat([xyz, features], 2)).mean(1)


def your_model():
    modelnet40()
    shutil.copy(pointnets.__file__, "pointnet.py")
    net = pointnets.PointNet().eval()
    torch.save(net.state_dict(), "best.pth")
    names, points = [f"class{n}" for n in range(40)], torch.randn(2, 64, 3)
    return {"net": net, "names": names, "points": points, "regressor": TwoInputs()}


def autoencoder():
    Path("designs").mkdir()
    for number, cloud in enumerate(pcx.load_data("cars", limit=20, points=256).clouds):
        np.save(f"designs/{number}.npy", cloud)
    return {}


def segmentation():
    points, colours, labels = room()
    np.savez("room.npz", points=points, color=colours, label=labels)
    return {"pcx": pcx, "np": np, "segmenter": Picks(9, [3, 4, 5])}


PROPS = {
    "segmentation.md": segmentation,
    "data.md": data,
    "your-model.md": your_model,
    "autoencoder.md": autoencoder,
}
