"""Random numbers that follow a seed, and leave the host's own stream where it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch inside, on the CPU and on `device`."""
    gpus = [device.index or 0] if device and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


def mixed(*numbers: int) -> int:
    """A seed that is unrelated to that of any other numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
