"""Random numbers that follow a seed, and leave the host's own stream where it was."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch inside a `with` block, and put its random state back afterwards.

    Args:
        seed: The seed.
        device: A GPU to seed as well as the CPU.

    Returns:
        A context manager.

    Examples:
        >>> with pcx.seeded(0):
        ...     weights = torch.rand(3)
    """
    gpus = [device.index or 0] if device and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


@contextmanager
def seeded_everywhere(seed: int, device: torch.device) -> Iterator[None]:
    """Also NumPy's and Python's global streams, from which other people's networks may draw."""
    of_numpy, of_python = np.random.get_state(), random.getstate()
    np.random.seed(seed % 2**32)
    random.seed(seed)
    try:
        with seeded(seed, device):
            yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)


def mixed(*numbers: int) -> int:
    """A seed that is unrelated to that of any other numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])
