"""The model's answers on many subsets of one cloud.

Where points do not meet before a max pool, as in PointNet, their features are the same in every
subset. They are then computed once, and a subset costs only the head.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import torch
from torch import Tensor

from pcx.base.devices import clouds_per_pass
from pcx.base.errors import PcxError
from pcx.contracts.interpreter import Run
from pcx.contracts.model import HeldFilters
from pcx.contracts.signals import PER_POINT_ANSWERS
from pcx.explain.passes import measure, outputs
from pcx.explain.target import Form, Target

_LEAST_SAVING = 8
_TOLERANCE = 1e-4


class Subsets:
    """Asks the model about many subsets of one cloud's points. A target's region always stays.

    Where it gives the same answer, the points' features are computed only once.

    Args:
        run: The run.
        cloud: One object's inputs, shaped (N, C).
        target: That object's target.

    Examples:
        >>> run = pcx.testing.example_run()
        >>> target = pcx.explain.Target(signal="scores", output=torch.tensor([3]))
        >>> cloud = run.inputs([0])[0]
        >>> halves = torch.stack([cloud[:, 1] > 0, cloud[:, 1] <= 0])
        >>> pcx.explain.Subsets(run, cloud, target).values(halves).shape
        torch.Size([2])
    """

    def __init__(self, run: Run, cloud: Tensor, target: Target) -> None:
        self._run, self._cloud, self._target = run, cloud, target
        self._layer = shortcut_layer(run, target.signal)

    def values(self, kept: Tensor, form: Form = "log-odds") -> Tensor:
        """Read the target's number for each subset.

        Args:
            kept: For each of S subsets, a mask of the points that stay, shaped (S, N).
            form: For a class, whether its `score`, `log-odds` or `probability` is wanted.

        Returns:
            The numbers, shaped (S,).
        """
        target, cloud = self._target, self._cloud
        if target.region is None:
            return target.value(self.answers(kept), form)
        return _in_groups_by_size(
            kept | target.region,
            lambda rows: measure(self._run, cloud[rows], target.on_rows(rows), form),
        )

    def answers(self, kept: Tensor) -> Tensor:
        """Get the whole answer for each subset, from a model that answers for the object.

        Args:
            kept: For each of S subsets, a mask of the points that stay, shaped (S, N).

        Returns:
            The answers, with a row for each subset.
        """
        run, signal = self._run, self._target.signal
        if self._layer:
            return _through_head(run, self._cloud, self._layer, self._features, kept, signal)
        return _plain(run, self._cloud, kept, signal)

    @cached_property
    def _features(self) -> Tensor:
        return _rows(self._run, self._cloud, str(self._layer))


def shortcut_layer(run: Run, signal: str) -> str | None:
    """Tell whether subsets are cheap for a model, because its points do not meet before its pool.

    Args:
        run: The run, which remembers the outcome.
        signal: The model's answer.

    Returns:
        The layer whose maxima alone give the answer, or None if subsets need whole passes.

    Examples:
        >>> pcx.explain.shortcut_layer(pcx.testing.example_run(), "scores") is None
        True
    """
    if (key := f"shortcut layer for {signal}") not in run.memory:
        model, cloud = run.model, run.inputs([0])[0]
        can_be = signal not in PER_POINT_ANSWERS and not model.is_random
        can_be &= model.fewest_points * _LEAST_SAVING <= len(cloud)
        layers = list(model.pooled_layers or ())[-1:] if can_be else []
        run.memory[key] = next((own for own in layers if _holds(run, cloud, own, signal)), None)
    layer: str | None = run.memory[key]
    return layer


def _holds(run: Run, cloud: Tensor, layer: str, signal: str) -> bool:
    """Tried on a random half of the cloud, and on one side of it."""
    half = torch.rand(len(cloud), generator=torch.Generator().manual_seed(0)).to(cloud) < 0.5
    along = cloud[:, :3].sum(1)
    kept = torch.stack([half, along >= along.sort().values[3 * len(along) // 4]])
    with suppress(PcxError):
        features = _rows(run, cloud, layer)
        if len(features) != len(cloud) or not half.any():
            return False
        return _agree(_rows(run, cloud[half], layer), features[half]) and _agree(
            _through_head(run, cloud, layer, features, kept, signal),
            _plain(run, cloud, kept, signal),
        )
    return False


def _agree(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and bool(
        (one - other).abs().max() <= _TOLERANCE * other.abs().max()
    )


def _rows(run: Run, cloud: Tensor, layer: str) -> Tensor:
    return run.signals(cloud[None], {f"layers:{layer}"}).layers[layer].rows[0].contiguous()


def _through_head(
    run: Run, cloud: Tensor, layer: str, features: Tensor, kept: Tensor, signal: str
) -> Tensor:
    """The model runs on the smallest clouds that it takes, with the maxima put into its layer."""
    import pcx.ops as ops  # It loads numba.

    every, smallest = torch.ones_like(features[0], dtype=torch.bool), run.model.fewest_points
    answers, at_once = [], max(2, clouds_per_pass(smallest, cloud.device))
    for maxima in ops.subset_maxima(features, kept).split(at_once):
        with run.model.pruned({layer: HeldFilters(every, maxima[:, None])}):
            stand_ins = cloud[:smallest].repeat(len(maxima), 1, 1)
            answers.append(run.signals(stand_ins, {signal})[signal])
    return torch.cat(answers)


def _plain(run: Run, cloud: Tensor, kept: Tensor, signal: str) -> Tensor:
    return _in_groups_by_size(kept, lambda rows: outputs(run, cloud[rows], signal))


def _in_groups_by_size(kept: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """`compute` gets the (M, n) points of all masks that keep n, so that they can share a pass."""
    sizes = kept.sum(1)
    groups = [(sizes == size).nonzero()[:, 0] for size in sizes.unique()]
    values = [compute(kept[group].nonzero()[:, 1].view(len(group), -1)) for group in groups]
    return torch.cat(values)[torch.cat(groups).argsort()]
