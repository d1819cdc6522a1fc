"""Segmenters, regressors and transformers: python benchmarks/tasks.py [NAME...] | scan:POINTS

Each interpreter runs through the API beside a plain script with a warm heap, whose passes without
a gradient are compiled if that is faster. `scan:POINTS` segments and exports one LAS file.
"""

import json
import sys
import tempfile

import numpy as np

from measure import PCX, in_child, report, row, table, whole_process

CASES = {
    "segmentation": "a room of 12 blocks",
    "receptive-field": "2 blocks",
    "regression": "64 cars",
    "regions": "4 cars, with integrated gradients",
    "attention": "32 objects",
}
REGRESSOR = {"widths": (64, 64, 128, 256), "embedding": 1024, "head_widths": (512, 256), "k": 20}


def room(count):
    """With 4,000 points on a square metre."""
    random, side = np.random.default_rng(0), round((count / 4000 / 12) ** 0.5)
    points = random.random((count, 3)) * [4 * side, 3 * side, 2.5]
    return points, random.random((count, 3), np.float32), random.integers(13, size=count)


def write_segmenter(path):
    import torch

    from textbook_segmenter import TextbookSegmenter

    torch.save(TextbookSegmenter().state_dict(), path)


def transformer():
    from torch import nn

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Linear(3, 128), nn.Linear(128, 40)
            self.blocks = nn.ModuleList(
                nn.MultiheadAttention(128, 4, batch_first=True) for _ in range(4)
            )

        def forward(self, points, weights=None):
            x = self.embed(points)
            for block in self.blocks:
                mixed, own = block(
                    x, x, x, need_weights=weights is not None, average_attn_weights=False
                )
                x = x + mixed
                if weights is not None:
                    weights.append(own)
            return self.head(x.mean(1))

    return Transformer().eval()


def ours(name):
    import pcx

    names, options = [name], {}
    if name in ("segmentation", "receptive-field"):
        with tempfile.TemporaryDirectory() as folder:
            write_segmenter(f"{folder}/weights")
            model = pcx.load_model(weights=f"{folder}/weights")
        points, colours, labels = room(48_000)
        data = pcx.load_data(points, parts=labels, fields={"color": colours}, up="z")
        options = {name: {"objects": 2}} if name == "receptive-field" else {}
    elif name == "attention":
        model, data = pcx.wrap(transformer(), classes=40), np.random.rand(32, 256, 3)
    else:
        model = pcx.load_model(outputs=["drag"], options={"dgcnn": REGRESSOR})
        data = pcx.load_data("cars", limit=64 if name == "regression" else 4, points=1024)
        names += ["integrated-gradients"] * (name == "regions")
    # The input check would try an untrained network in other ways, as it never does a good one.
    unchecked = {"options": options, "allow_unusual_input": True}
    report(lambda: pcx.interpret(model, data, names, **unchecked), 3, 1)


def peer(name, *how):
    import torch

    from textbook import TextbookDgcnn
    from textbook_segmenter import TextbookSegmenter

    makers = {
        "regression": lambda: TextbookDgcnn(1),
        "regions": lambda: TextbookDgcnn(1),
        "attention": transformer,
    }
    network = makers.get(name, TextbookSegmenter)().eval().requires_grad_(False)
    network = torch.compile(network) if "compiled" in how else network
    report(lambda: globals()[name.replace("-", "_")](network), 3, 1)


def segmentation(network):
    from sklearn.metrics import confusion_matrix

    from textbook_segmenter import blocks_of

    points, colours, labels = room(48_000)
    classes = np.empty_like(labels)
    for rows, inputs in blocks_of(points, colours):
        classes[rows] = network(inputs)[0].argmax(0).numpy()
    return confusion_matrix(labels, classes)


def receptive_field(network):
    """Three probes of each of seven stages, without the search for what can reach the point."""
    import torch

    from textbook_segmenter import blocks_of

    stages = []
    layers = [network.get_submodule(f"conv{n}") for n in (2, 4, 5, 6, 7, 8, 9)]
    hooks = [own.register_forward_hook(lambda *args: stages.append(args[2])) for own in layers]
    for _, inputs in list(blocks_of(*room(48_000)[:2]))[:2]:
        stages.clear()
        network(inputs.requires_grad_())
        for own in (stage[0, :, 0] for stage in stages for _ in range(3)):
            torch.autograd.grad(own, inputs, torch.randn_like(own), retain_graph=True)
    for hook in hooks:
        hook.remove()


def regression(network):
    import torch
    from sklearn.metrics import r2_score

    predicted = torch.cat([network(some) for some in torch.rand(64, 1024, 3).split(4)])
    return r2_score(torch.rand(64), predicted)


def regions(network):
    import torch
    from captum.attr import IntegratedGradients

    for cloud in torch.rand(4, 1, 1024, 3):
        start = cloud.mean(1, keepdim=True).expand_as(cloud)
        values = IntegratedGradients(network).attribute(cloud, start, 0, internal_batch_size=4)
        torch.randint(5, (1024,)).bincount(values[0].sum(1))


def attention(network):
    import torch

    for some in torch.rand(32, 256, 3).split(16):
        network(some, weights := [])
        held = torch.eye(256)
        for own in weights:
            held = (own.mean(1) + torch.eye(256)) / 2 @ held
            torch.special.entr(own).sum(3)


def write_scan(folder, count):
    import laspy

    points, colours, labels = room(int(count))
    las = laspy.create(point_format=7, file_version="1.4")
    las.header.scales = np.full(3, 1e-3)
    las.x, las.y, las.z = points.T
    las.red, las.green, las.blue = (65535 * colours.T).astype(np.uint16)
    las.classification = labels
    las.write(f"{folder}/scan.las")
    write_segmenter(f"{folder}/weights")
    print(json.dumps({}))


def scan(count):
    with tempfile.TemporaryDirectory() as folder:
        in_child(__file__, "child", "write_scan", folder, count)
        run = [
            "run",
            "--weights=weights",
            "--data=scan.las",
            "--interpreter=segmentation",
            "--out=r",
        ]
        for command in (run, ["export", "r", "--format=laz"]):
            seconds, megabytes, _ = whole_process([*PCX, *command], folder)
            row(
                f"{count:,} points",
                f"`pcx {command[0]}`",
                f"{seconds:.1f} s",
                f"{megabytes:,.0f} MB",
            )


def main(cases):
    table("Interpreter", "On", "pcx, s", "Peer, s", "Ratio")
    for name in cases:
        if name.startswith("scan:"):
            scan(int(name[5:]))
            continue
        ways = [[], ["compiled"]] if name in ("segmentation", "regression") else [[]]
        own = in_child(__file__, "child", "ours", name)["seconds"]
        best = min(
            in_child(__file__, "child", "peer", name, *how, warm_heap=True)["seconds"]
            for how in ways
        )
        row(f"`{name}`", CASES[name], f"{own:.3g}", f"{best:.3g}", f"{best / own:.1f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main(sys.argv[1:] or [*CASES, "scan:1200000"])
