"""Short timings: to estimate a study's length, and to report each kernel's cost."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from pcx import Model, Trainable, device_of, evaluating, seeded
from pcx.training import Objective, Plan

_CLOUDS_TIMED = 8
_PASSES_TO_INTERPRET = 2


def seconds_per_cloud(network: Model, plan: Plan) -> float:
    """Of a forward pass."""
    device = device_of(network)
    size = min(len(plan.train), plan.train.pass_size(device))
    points = plan.train.batch(range(size), device).inputs
    with evaluating(network):
        return _fastest(lambda: network(points), repeats=3) / size


def seconds_per_run(network: Trainable, plan: Plan) -> float:
    """An estimate for training and interpreting. It spoils the network's statistics."""
    batch = plan.train.batch(range(min(len(plan.train), _CLOUDS_TIMED)), device_of(network))

    def step(share: float) -> torch.Tensor:
        loss = Objective(network, plan.recipe).forward(batch, share)
        loss.backward()
        return loss

    shares = plan.recipe.point_shares
    ends = sorted({min(shares), max(shares)})
    with seeded(0, device=device_of(network)), torch.enable_grad():
        seconds = [_fastest(partial(step, share), repeats=1) for share in ends]
    batches = plan.recipe.epochs * len(plan.train) / len(batch.points)
    training = batches * float(np.interp(shares, ends, seconds).mean())
    return training + _PASSES_TO_INTERPRET * len(plan.test or ()) * seconds_per_cloud(network, plan)


def _fastest(work: Callable[[], torch.Tensor], repeats: int) -> float:
    """The first call may compile, so there is one more than asked for."""
    times = []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        work().detach().cpu()  # Copying waits for the device.
        times.append(time.perf_counter() - started)
    return min(times)
