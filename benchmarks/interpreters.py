"""Each interpreter beside its textbook form: python benchmarks/interpreters.py [NAME[:OBJECTS]...]

`four` stands for accuracy, entropy, cam and eca together. The classifier is the `pytorch` DGCNN on
1,024 points, and the autoencoder has 2,048. The peer gets a warm heap, and through the API also
`torch.compile` for the DGCNN's passes without a gradient, if that is faster. As a command, it loads
the same file and writes a Plotly page.
"""

import json
import sys
import tempfile
import time

from measure import PCX, WARM_HEAP, in_child, median_seconds, megabytes, row, table, whole_process

FOUR = ["accuracy", "entropy", "cam", "eca"]
SHARING_A_PASS = [*FOUR, "critical-points", "feature-norm", "feature-distance", "decomposition"]
WITH_GRADIENTS = ["gradcam", "saliency", "integrated-gradients"]
OF_THE_AUTOENCODER = [
    *("reconstruction", "projection", "clustering", "probe", "transfer"),
    *("occupancy", "traversal", "ranking", "dissection"),
]
MANY = 1000
"""Objects, from which on compiling repays a command, and a warm-up adds nothing to speak of."""
CASES = [
    "four:1",
    "four:2468",
    *(f"{name}:32" for name in [*SHARING_A_PASS, "gradcam"]),
    *(f"{name}:1" for name in ("saliency", "integrated-gradients", "occlusion", "lime")),
    "faithfulness:2",
    "pruning:2",
    "robustness:8",
    "channels:8",
    *(f"{name}:158" for name in OF_THE_AUTOENCODER),
]


def interpreters(name):
    return FOUR if name == "four" else [name]


def model_of(name):
    return "autoencoder" if name in OF_THE_AUTOENCODER else "dgcnn"


def write_inputs(folder, *cases):
    """Generated objects, in the coordinates that the model takes, and untrained weights."""
    import numpy as np

    import pcx

    autoencoder = pcx.train("autoencoder", "cars", epochs=1, limit=32)
    pcx.save_model(autoencoder, f"{folder}/autoencoder")
    pcx.save_model(pcx.load_model("dgcnn", preset="pytorch", classes=40), f"{folder}/dgcnn")
    for model, count in {(model_of(name), int(count)) for name, count in map(split, cases)}:
        source, points = ("cars", 2048) if model == "autoencoder" else ("shapes", 1024)
        data = pcx.load_data(source, limit=count, points=points, options={source: {"test": count}})
        batch = data.batch(range(count))
        arrays = {"points": batch.points.numpy(), "labels": np.arange(count) % 40}
        if model == "autoencoder":
            boxed = [autoencoder.card.normalization(cloud) for cloud in arrays["points"]]
            arrays |= {"boxed": np.float32(boxed), "parts": batch.parts.short().numpy()}
        np.savez(f"{folder}/{model}-{count}.npz", **arrays, up=data.up)
    return {}


def split(case):
    name, _, count = case.partition(":")
    return name, count or next(c.partition(":")[2] for c in CASES if c.startswith(f"{name}:"))


def ours(folder, case):
    import pcx

    name, count = split(case)
    model = pcx.load_model(model_of(name), weights=f"{folder}/{model_of(name)}")
    data = pcx.load_data(f"{folder}/{model_of(name)}-{count}.npz")
    pcx.interpret(model, data.take(range(min(len(data), 24))), interpreters(name))
    seconds = median_seconds(lambda: pcx.interpret(model, data, interpreters(name)), 1, warm_ups=0)
    return {"seconds": seconds, "megabytes": megabytes()}


def textbook_job(folder, name, count):
    import numpy as np
    import torch

    from textbook import TextbookDgcnn, external_branch
    from textbook_autoencoder import TextbookAutoencoder
    from textbook_interpreters import Job

    arrays = np.load(f"{folder}/{model_of(name)}-{count}.npz")
    labels = torch.from_numpy(arrays["labels"])
    if name in OF_THE_AUTOENCODER:
        clouds, parts = (torch.from_numpy(arrays[key]) for key in ("boxed", "parts"))
        return Job(TextbookAutoencoder().start_from(clouds[0]), clouds, labels, parts=parts)
    network, external = TextbookDgcnn().eval(), external_branch((1024, 512, 256)).eval()
    return Job(network, torch.from_numpy(arrays["points"]), labels, network.features, external)


def peer(folder, case, *how):
    """`how` holds any of `compiled`, `timed` (after a warm-up on a few objects) and `drawn`."""
    from dataclasses import replace

    import torch

    import textbook_interpreters

    name, count = split(case)
    job = textbook_job(folder, name, count)
    work = torch.no_grad()(getattr(textbook_interpreters, name.replace("-", "_")))
    if "compiled" in how:
        job.features, job.external = torch.compile(job.features), torch.compile(job.external)
    if "timed" in how:
        few = 24 if name in OF_THE_AUTOENCODER else textbook_interpreters.BATCH
        work(replace(job, clouds=job.clouds[:few], labels=job.labels[:few]))
    started = time.perf_counter()
    values = work(job)
    figures = {"seconds": time.perf_counter() - started, "megabytes": megabytes()}
    if "drawn" in how:
        textbook_interpreters.draw(job.clouds, values, f"{folder}/page.html")
    return figures


def peer_figures(folder, case):
    """Its best figures through the API, and its seconds as a command."""

    def run(*how):
        command = [sys.executable, __file__, "child", "peer", folder, case, *how]
        seconds, _, output = whole_process(command, **WARM_HEAP)
        return json.loads(output.splitlines()[-1]), seconds

    name, count = split(case)
    if name in WITH_GRADIENTS + OF_THE_AUTOENCODER:
        return run("timed")[0], run("drawn")[1]
    if int(count) >= MANY:
        return run("compiled", "timed", "drawn")
    sides = (run(*how)[0] for how in (["timed"], ["timed", "compiled"]))
    return min(sides, key=lambda side: side["seconds"]), run("drawn")[1]


def compare(folder, case):
    name, count = split(case)
    model, api = model_of(name), in_child(__file__, "child", "ours", folder, case)
    flags = [f"--interpreter={one}" for one in interpreters(name)]
    flags += [f"--model={model}", f"--weights={model}", f"--data={model}-{count}.npz"]
    command, *_ = whole_process([*PCX, "run", *flags], folder)
    best, script = peer_figures(folder, case)
    row(
        f"`{name}`",
        f"{int(count):,}",
        *(f"{api['seconds']:.3g}", f"{best['seconds']:.3g}"),
        f"{best['seconds'] / api['seconds']:.1f}",
        *(f"{command:.1f}", f"{script:.1f}", f"{script / command:.1f}"),
        *(f"{side['megabytes']:,.0f}" for side in (api, best)),
    )


def main(cases):
    with tempfile.TemporaryDirectory() as folder:
        in_child(__file__, "child", "write_inputs", folder, *cases)
        times = ("API, s", "Peer", "Ratio", "Command, s", "Peer", "Ratio")
        table("Interpreter", "Objects", *times, "Peak MB", "Peer")
        for case in cases:
            compare(folder, case)


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        main(sys.argv[1:] or CASES)
