"""Whether an explanation changes when it should, and stays when it should."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from pcx_plugins.interpreters.evaluation.faithfulness.curves import radius


@contextmanager
def randomized(model: nn.Module, seed: int) -> Iterator[None]:
    """Adebayo et al. 2018: every matrix and filter bank is drawn anew, with its own spread.

    The trained tensors are set aside and never written to.
    """
    generator = torch.Generator().manual_seed(seed)
    trained = [(weight, weight.data) for weight in model.parameters() if weight.ndim >= 2]
    try:
        for weight, values in trained:
            noise = torch.randn(values.shape, generator=generator).to(values)
            weight.data = noise * values.square().mean().sqrt()
        yield
    finally:
        for weight, values in trained:
            weight.data = values


def jittered(inputs: Tensor, share: float, seed: int) -> Tensor:
    """With Gaussian noise on the coordinates, whose deviation is that share of a cloud's radius."""
    noise = torch.randn(*inputs.shape[:2], 3, generator=torch.Generator().manual_seed(seed))
    moved = inputs.clone()
    moved[..., :3] += noise.to(inputs) * share * radius(inputs).amax(1)[:, None, None]
    return moved
