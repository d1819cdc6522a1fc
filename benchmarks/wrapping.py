"""What interpreting adds to a wrapped network's own time: python benchmarks/wrapping.py [NETWORK]

Both sides get a warm heap, as under the `pcx` command, so that page faults hide nothing.
"""

import json
import sys
from functools import partial
from timeit import timeit

import torch

import pcx
from measure import in_child, row, table
from pointnets import PointNet, PointNet2

NETWORKS = {"PointNet": (PointNet, 1200), "PointNet2": (PointNet2, 80)}  # with their cloud counts
FORWARD_ONLY = ["accuracy", "feature-norm", "critical-points", "feature-distance", "entropy"]
BATCH = 4


def clouds(count):
    points = torch.randn(count, 1024, 3, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.normalize(points, dim=2) * torch.tensor([1, 0.6, 0.3])


def forward_only(network):
    """Each interpreter is timed between two runs of the network alone, against drift."""
    make, count = NETWORKS[network]
    net, points = make().eval(), clouds(count)
    model, data = (
        pcx.wrap(net, task="classification", up="y"),
        pcx.load_data(points, labels=torch.arange(count) % 40),
    )
    alone = torch.no_grad()(lambda: [net(some.mT.contiguous()) for some in points.split(BATCH)])
    pcx.interpret(model, data.take(range(2 * BATCH)), FORWARD_ONLY)
    examples = round(count * 40 / 2468)  # the share that is drawn of ModelNet40's test split
    before, times = timeit(alone, number=1), {}
    for name in FORWARD_ONLY:
        # The input check would try an untrained network in other ways, as it never does a good one.
        options = {"examples": examples, "allow_unusual_input": True}
        wrapped = timeit(partial(pcx.interpret, model, data, name, **options), number=1)
        after = timeit(alone, number=1)
        times[name], before = [1000 * wrapped / count, 500 * (before + after) / count], after
    print(json.dumps(times))


def main(networks):
    table("Network", "Interpreter", "pcx, ms a cloud", "The network alone", "Added")
    for network in networks:
        for name, (ours, alone) in in_child(__file__, "child", network, warm_heap=True).items():
            row(network, name, f"{ours:.2f}", f"{alone:.2f}", f"{ours / alone - 1:.0%}")


if __name__ == "__main__":
    torch.manual_seed(0)
    forward_only(sys.argv[2]) if sys.argv[1:2] == ["child"] else main(sys.argv[1:] or NETWORKS)
