"""Checks and times pcx on a GPU, or else on the CPU: python benchmarks/device.py [--brief]

It runs the device tests, which compare every interpreter and kernel with the CPU's numbers. Then it
times the DGCNN, two kernels and two explanations beside the better of the eager and the compiled
peer. The goal is 4×. `--brief` only shows that the script works, on tiny inputs and uncompiled.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from captum.attr import IntegratedGradients

import pcx
from kernels import make_work
from measure import median_seconds, row, table
from textbook import TextbookDgcnn

DEVICE, BRIEF = pcx.resolve_device("auto"), "--brief" in sys.argv
OBJECTS = 2 if BRIEF else 32 if DEVICE.type == "cuda" else 4
POINTS = 64 if BRIEF else 1024


def milliseconds(work):
    def finished():
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    return 1000 * median_seconds(finished, *((1, 0) if BRIEF else (3, 1))) / OBJECTS


def report(name, ours, peers):
    own, best = milliseconds(ours), min(map(milliseconds, peers))
    row(name, f"{own:.2f}", f"{best:.2f}", f"{best / own:.1f}")


def kernels(clouds):
    sides = ("pcx", "eager") if BRIEF else ("pcx", "eager", "compiled")
    for kernel in ("edge", "distance", "normed"):
        torch.compiler.reset()
        ours, *peers = (make_work(side, kernel, DEVICE) for side in sides)
        for train, mode in ((False, "inference"), (True, "training")):
            calls = [partial(peer, clouds, train) for peer in peers]
            report(f"`{kernel}`, {mode}", partial(ours, clouds, train), calls)


def explanations(clouds):
    model = pcx.load_model(preset="pytorch", classes=40, device=DEVICE)
    peer = TextbookDgcnn().to(DEVICE).eval().requires_grad_(False)
    run = partial(pcx.interpret, model, clouds.cpu().numpy(), allow_unusual_input=True)

    @torch.no_grad()
    def occlusion(network):
        for some in clouds[:, POINTS // 32 :].repeat(32, 1, 1).split(OBJECTS):
            network(some)

    def integrated_gradients():
        for cloud in clouds[:, None]:
            start = cloud.mean(1, keepdim=True).expand_as(cloud)
            IntegratedGradients(peer).attribute(cloud, start, 0, internal_batch_size=OBJECTS)

    networks = [peer] if BRIEF else [peer, torch.compile(peer)]
    report("`occlusion`", partial(run, "occlusion"), [partial(occlusion, own) for own in networks])
    report("`integrated-gradients`", partial(run, "integrated-gradients"), [integrated_gradients])


def main():
    if not BRIEF:
        tests = Path(__file__).parents[1] / "tests"
        environment = os.environ | {"PYTHONPATH": str(tests)}
        subprocess.run([sys.executable, tests / "core/test_device.py"], check=True, env=environment)
        print("The device gives the CPU's numbers.\n")
    name = torch.cuda.get_device_name(DEVICE) if DEVICE.type == "cuda" else "the CPU"
    table(f"On {name}", "pcx, ms a cloud", "Best peer", "Ratio")
    clouds = torch.randn(OBJECTS, POINTS, 3, device=DEVICE)
    kernels(clouds)
    explanations(clouds)


if __name__ == "__main__":
    main()
