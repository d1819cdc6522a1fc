"""Methods that remove points, on a wrapped PointNet: python benchmarks/subsets.py

The other side is the same method with a plain pass for every subset. Both have a warm heap. It also
times what `pcx.interpret` adds to one small object.
"""

import json
import sys
from functools import partial
from timeit import timeit

import torch

import pcx
from measure import in_child, median_seconds, row, table
from pointnets import PointNet
from wrapping import clouds

OBJECTS = {"lime": 6, "occlusion": 24, "shapley": 6, "counterfactual": 2, "faithfulness": 12}


def times():
    model, found = pcx.wrap(PointNet().eval(), task="classification", up="y"), {}
    pooled = model.pooled_layers
    for name, count in OBJECTS.items():
        data = pcx.load_data(clouds(count), up="y")
        work = partial(pcx.interpret, model, data, name, allow_unusual_input=True)
        model.pooled_layers = pooled
        fast = median_seconds(work, 1, 1)
        model.pooled_layers = None
        found[name] = [1000 * seconds / count for seconds in (fast, timeit(work, number=1))]
    return found


def overhead():
    model, data = pcx.load_model(), pcx.load_data("shapes", limit=1, points=128)
    alone = median_seconds(partial(torch.no_grad()(model), data.batch([0]).points), 50)
    work = partial(pcx.interpret, model, data, "accuracy", points=128, allow_unusual_input=True)
    return 1000 * (median_seconds(work, 50) - alone)


def main():
    table("Interpreter", "pcx, ms an object", "With plain passes", "Ratio")
    for name, (fast, plain) in in_child(__file__, "times", warm_heap=True).items():
        row(f"`{name}`", f"{fast:.1f}", f"{plain:,.0f}", f"{plain / fast:.1f}")
    print(f"\n`interpret` adds {in_child(__file__, 'overhead'):.1f} ms to one small object.")


if __name__ == "__main__":
    torch.manual_seed(0)
    print(json.dumps(globals()[sys.argv[1]]())) if sys.argv[1:] else main()
