"""The DGCNN through the API, beside the textbook network: python benchmarks/dgcnn.py [TABLE...]

Each row changes one thing from the `pytorch` preset with `edge`, 1,024 points and k = 20. The peers
get a warm heap, and pcx runs as it would for a user.
"""

import json
import sys

from measure import in_child, median_seconds, megabytes, row, table

BASE = {"preset": "pytorch", "kernel": "edge", "points": 1024, "k": 20, "batch": 4, "train": False}
TRAIN = {"train": True, "batch": 16}
SPEED_CASES = {
    "inference": {},
    "one object": {"batch": 1},
    "16 objects": {"batch": 16},
    "256 points": {"points": 256, "batch": 16},
    "1,000 points": {"points": 1000},
    "4,096 points": {"points": 4096, "batch": 1},
    "16,384 points": {"points": 16384, "batch": 1},
    "k = 10": {"k": 10},
    "k = 40": {"k": 40},
    "`quick`": {"preset": "quick"},
    "`center`": {"kernel": "center"},
    "`neighbor`": {"kernel": "neighbor"},
    "`full`": {"kernel": "full"},
    "training": TRAIN,
    "training, 4 objects": TRAIN | {"batch": 4},
    "training, `quick`, 256 points": TRAIN | {"preset": "quick", "points": 256, "batch": 32},
}
INTERPRETERS = ["accuracy", "entropy", "cam", "eca"]


def make_work(side, preset, kernel, points, k, batch, train):
    import torch

    import pcx
    from textbook import TextbookDgcnn

    torch.manual_seed(0)
    options = {"dgcnn": {"k": k}}
    model = pcx.load_model("dgcnn", kernel=kernel, preset=preset, classes=40, options=options)
    if side != "pcx":
        model = TextbookDgcnn(40, k, model.options.widths, model.options.embedding, kernel)
    forward = torch.compile(model.train(train)) if side == "compiled" else model.train(train)
    clouds, labels = torch.randn(batch, points, 3), torch.randint(40, (batch,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def work(points=points):
        with torch.set_grad_enabled(train):
            scores = forward(clouds[:, :points])
        if train:
            torch.nn.functional.cross_entropy(scores, labels).backward()
            optimizer.step()
            optimizer.zero_grad()

    return work


def child_speed(side, case):
    work = make_work(side, **case)
    slow = median_seconds(work, repeats=1, warm_ups=1)
    seconds = slow if slow > 2 else median_seconds(work, max(3, round(1 / slow)), warm_ups=1)
    return {"ms": 1000 * seconds / case["batch"], "megabytes": megabytes()}


def child_memory(side, case):
    work = make_work(side, **case)
    work(points=64)
    before = megabytes("VmRSS")
    work()
    return {"megabytes": megabytes() - before}


def child_interpreters(side, case):
    import numpy as np
    import torch

    import pcx

    model = pcx.load_model("dgcnn", preset=case["preset"], classes=40).eval()
    random, objects = np.random.default_rng(0), case["batch"]
    points = random.standard_normal((objects, case["points"], 3), np.float32)
    data = pcx.load_data(points, labels=random.integers(40, size=objects))

    def work(data):
        if side == "interpreters":
            # The input check would try an untrained network again, as it never does a good one.
            return pcx.interpret(model, data, INTERPRETERS, allow_unusual_input=True)
        with torch.no_grad():
            for batch in data.batches(pcx.clouds_per_pass(case["points"], torch.device("cpu"))):
                model.signals(batch.points, model.offers)
        return None

    work(pcx.load_data(points[:1, :256], labels=[0]))
    return {"seconds": median_seconds(lambda: work(data), 1, 0), "megabytes": megabytes()}


def measured(what, side, changes, warm_heap=False):
    return in_child(__file__, "child", what, side, json.dumps(BASE | changes), warm_heap=warm_heap)


def speed():
    table(
        "ms a cloud", "Batch", "pcx", "Eager", "Compiled", "× eager", "× best", "Peak MB", "Eager"
    )
    for name, changes in SPEED_CASES.items():
        ours = measured("speed", "pcx", changes)
        eager, compiled = (measured("speed", side, changes, True) for side in ("eager", "compiled"))
        times = [side["ms"] for side in (ours, eager, compiled)]
        ratios = [f"{time / ours['ms']:.1f}" for time in (eager["ms"], min(times[1:]))]
        memory = [f"{side['megabytes']:,.0f}" for side in (ours, eager)]
        row(name, (BASE | changes)["batch"], *(f"{t:,.1f}" for t in times), *ratios, *memory)


def memory():
    """Without a warm heap, which would add to the peer's memory."""
    table("Working MB at batch 32", "pcx", "Eager", "Ratio")
    for name, train in (("inference", False), ("training", True)):
        case = {"batch": 32, "train": train}
        ours, peer = (measured("memory", side, case)["megabytes"] for side in ("pcx", "eager"))
        row(name, f"{ours:,.0f}", f"{peer:,.0f}", f"{peer / ours:.1f}")


def interpreters():
    """On many objects both sides get a warm heap, so that page faults hide nothing."""
    table("Objects × points", "Both branches, s", "With all four interpreters", "Added", "Peak MB")
    for objects, points in ((250, 1024), (2468, 1024), (1, 100_000)):
        case, sides = {"batch": objects, "points": points}, ("forward", "interpreters")
        bare, full = (measured("interpreters", side, case, warm_heap=objects > 1) for side in sides)
        added = f"{full['seconds'] / bare['seconds'] - 1:.0%}"
        seconds = [f"{side['seconds']:.1f}" for side in (bare, full)]
        row(f"{objects:,} × {points:,}", *seconds, added, f"{full['megabytes']:,.0f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        print(json.dumps(globals()[f"child_{sys.argv[2]}"](sys.argv[3], json.loads(sys.argv[4]))))
    else:
        for name in sys.argv[1:] or ("speed", "memory", "interpreters"):
            globals()[name]()
            print()
