"""Averages the maps of a network that is random, until they stand clear of its noise."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from pcx.base.errors import PcxError
from pcx.base.seeding import mixed
from pcx.contracts.interpreter import Run

CLEAR = 0.3
"""The noise at which averaging stops."""
REFUSED = 0.5
MOST_DRAWS = 128
_FEWEST_DRAWS = 4


def averaged(
    run: Run,
    compute: Callable[[], Mapping[str, Tensor]],
    most_draws: int = MOST_DRAWS,
    *,
    strict: bool = True,
) -> dict[str, Tensor]:
    """Compute maps once, or for a random model so often that their mean stands clear of the noise.

    An object's noise is the standard error of its `values`, as a share of their deviation over its
    points.

    Args:
        run: The run.
        compute: Makes the passes, and returns columns that include the (B, N) `values`.
        most_draws: How often `compute` may be called.
        strict: Whether to refuse maps that stay buried in noise.

    Returns:
        The columns. For a random model they are means, with `noise` and `draws` added. Columns of
        whole numbers are those of the first draw.

    Examples:
        >>> run = pcx.testing.example_run()
        >>> list(pcx.explain.averaged(run, lambda: {"values": run.points([0])[..., 1]}))
        ['values']
    """
    if not run.model.is_random:
        return dict(compute())
    draws: list[Mapping[str, Tensor]] = []
    while True:
        with run.model.drawing(mixed(run.seed, len(draws))):
            draws.append(compute())
        count = len(draws)
        is_last = count >= max(2, most_draws)
        if not is_last and (count < _FEWEST_DRAWS or count & (count - 1)):
            continue
        noise = _noise(torch.stack([own["values"] for own in draws]).float())
        if is_last or noise.max() <= CLEAR:
            break
    if strict and noise.mean() > REFUSED:
        raise PcxError(
            f"The network is random even in evaluation mode, and after {count} draws its noise is "
            f"still {noise.mean():.0%} of the map. Switch off its dropout or fix its sampling in "
            "evaluation mode, or raise the interpreter's option `draws`."
        )
    means = {
        name: torch.stack([own[name] for own in draws]).mean(0)
        if first.is_floating_point()
        else first
        for name, first in draws[0].items()
    }
    return means | {"noise": noise, "draws": torch.full_like(noise, count)}


def _noise(maps: Tensor) -> Tensor:
    """(draws, B, N) → (B,)."""
    error = (maps.var(0).mean(1) / len(maps)).sqrt()
    return (error / maps.mean(0).std(1, correction=0)).nan_to_num(0, posinf=1)
