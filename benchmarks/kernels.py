"""Kernels that are not linear, beside their textbook form: python benchmarks/kernels.py [KERNEL...]

Both sides run the same kernel in the same `pytorch` DGCNN on 1,024 points. The textbook side holds
each layer's edges in full, and for its time gets a warm heap, and `torch.compile` if it helps.
Memory is the peak above that of the loaded program, in a training step on 32 clouds.
"""

import json
import sys
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

import pcx
from measure import in_child, median_seconds, megabytes, row, table
from pcx.nn import SLOPE


def distance(x_i, x_j):
    offset = x_i - x_j
    return torch.cat([x_i, offset, offset.norm(dim=-1, keepdim=True)], dim=-1)


class Normed(nn.Module):
    """A two-layer EdgeConv with a batch norm inside."""

    def __init__(self, inputs):
        super().__init__()
        self.linear, self.norm = nn.Linear(2 * inputs, 64), nn.BatchNorm1d(64)

    def forward(self, x_i, x_j):
        hidden = self.linear(torch.cat([x_i, x_j - x_i], dim=-1))
        return self.norm(hidden.flatten(0, 1)).relu().view_as(hidden)


OWN = {"distance": distance, "normed": Normed}
KERNELS = [
    *OWN,
    "max-relative",
    "rsconv",
    "rsconv-plain",
    "adaptconv",
    "kpconv",
    "vector-attention",
]
SIDES = ("pcx", "eager", "compiled")
BATCH = 4


class TextbookConvolution(nn.Module):
    """A `PointConvolution`'s kernel and weights, run on the whole batch's edges at once."""

    def __init__(self, layer):
        super().__init__()
        self.formula, self.linear, self.norm = layer.kernel.formula, layer.linear, layer.norm
        self.names = layer.kernel.names

    def forward(self, x, k, points, centers=None, **_):
        with torch.no_grad():
            squares = x.square().sum(2, keepdim=True)
            rows = (2 * x @ x.mT - squares - squares.mT).topk(k).indices
        rows = (rows + x.shape[1] * torch.arange(len(x), device=x.device)[:, None, None]).flatten(
            0, 1
        )
        tables = {"x": x, "p": points}
        if hasattr(self.formula, "per_point"):
            tables |= self.formula.per_point(x, points)

        def argument(name):
            if name in tables:
                return tables[name].flatten(0, 1)
            table = tables[name[:-2]].flatten(0, 1)
            return table[rows] if name.endswith("_j") else table[:, None].expand(-1, k, -1)

        values = self.linear(self.formula(*map(argument, self.names)))
        values = F.leaky_relu(self.norm(values.flatten(0, -2)), SLOPE).view_as(values)
        values = values.max(1).values if values.ndim == 3 else values
        return values.unflatten(0, x.shape[:2])


def make_work(side, kernel, device="cpu"):
    torch.manual_seed(0)
    model = pcx.load_model(
        kernel=OWN.get(kernel, kernel), preset="pytorch", classes=40, device=device
    )
    *layers, _ = model.layers
    for name in layers if side != "pcx" else ():
        layer = TextbookConvolution(model.get_submodule(name))
        model.add_module(name, torch.compile(layer, dynamic=False) if side == "compiled" else layer)

    def work(points, train):
        with torch.set_grad_enabled(train):
            scores = model.train(train).signals(points, {"scores"})["scores"]
        if train:
            scores.sum().backward()

    return work


def milliseconds(side, kernel):
    """For a cloud, in inference and in training."""
    work, clouds = make_work(side, kernel), torch.randn(BATCH, 1024, 3)
    times = (median_seconds(partial(work, clouds, train), 3, 1) for train in (False, True))
    return [1000 * seconds / BATCH for seconds in times]


def working_memory(side, kernel):
    work, clouds = make_work(side, kernel), torch.randn(32, 1024, 3)
    work(clouds[:2, :32], train=True)
    before = megabytes("VmRSS")
    work(clouds, train=True)
    return megabytes() - before


def main(kernels):
    peers = ("Eager", "Compiled", "× best")
    table("Kernel", "Inference, ms", *peers, "Training, ms", *peers, "MB", "Eager")
    for kernel in kernels:
        times = [
            in_child(__file__, "child", "milliseconds", side, kernel, warm_heap=side != "pcx")
            for side in SIDES
        ]
        cells = []
        for ours, *theirs in zip(*times, strict=True):
            cells += [*(f"{ms:.1f}" for ms in (ours, *theirs)), f"{min(theirs) / ours:.1f}"]
        memory = (in_child(__file__, "child", "working_memory", s, kernel) for s in SIDES[:2])
        row(f"`{kernel}`", *cells, *(f"{size:,.0f}" for size in memory))


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        main(sys.argv[1:] or KERNELS)
