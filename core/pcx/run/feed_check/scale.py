"""Catches clouds in other units, in another place, or with stray points far from the rest."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pcx.base.torch_internals import BatchNorm
from pcx.contracts.interpreter import Passes
from pcx.run.feed_check.evidence import gain_from, misfed
from pcx.run.outcomes import Outcomes

_OBJECTS = 4
_NORMS = 3
"""Only the first few are read. Deeper ones tell classes apart, and so find one class unusual."""
_WILD_SPREAD = 20
_WILD_DISTANCE = 1000
_WILD_SCORES = 500
_STRAY_SHARE, _STRAY_DISTANCE = 0.01, 5


@dataclass(frozen=True)
class NormFit:
    """How the input of a network's first batch norms compares with what they saw in training."""

    distance: float
    """The mean squared distance from their running means, in deviations."""
    spread: float
    """The first one's deviation, as a multiple of its running one."""

    @property
    def is_wild(self) -> bool:
        return self.distance > _WILD_DISTANCE or not 1 / _WILD_SPREAD < self.spread < _WILD_SPREAD


def check_scale(outcomes: Outcomes) -> None:
    passes = outcomes.passes
    if passes.model.card.normalization.kind == "unit_sphere":
        _check_strays(passes)
    if passes.model.card.normalization.kind != "none":
        return
    inputs = passes.inputs(passes.data.sample(min(_OBJECTS, 2 * passes.batch_size)))
    centered = inputs[..., :3] - inputs[..., :3].mean(1, keepdim=True)
    radius = float(centered.norm(dim=2).amax(1).mean())
    offset = float(inputs[..., :3].mean(1).norm(dim=1).mean())
    place = (
        f"The clouds of {passes.data.name} reach {radius:.3g} from their centres, which lie "
        f"{offset:.3g} from the origin."
    )
    is_unit = torch.allclose(inputs, in_unit_sphere(inputs), atol=0.15)
    given = norm_fit(passes, inputs)
    if not (is_unit or passes.model.card.training or passes.model.card.blocks) and (
        evidence := _for_unit_sphere(outcomes, inputs, given)
    ):
        raise misfed(
            f"The model seems to have been trained on clouds in the unit sphere. {place} "
            f"{evidence} Give --set wrap.normalization=unit_sphere (in Python, the argument "
            "`normalization` of pcx.wrap)."
        )
    if given and given.is_wild:
        raise misfed(
            f"The model seems to have been trained in other units. {place} Its first batch norm "
            f"sees values that spread {given.spread:.2g} times as far as in training, and lie "
            f"{given.distance**0.5:.2g} deviations off. Scale and centre the data and its fields "
            "as they were for training."
        )


def _for_unit_sphere(outcomes: Outcomes, inputs: Tensor, given: NormFit | None) -> str | None:
    passes = outcomes.passes
    if outcomes.has_truth and (gain := gain_from(in_unit_sphere, outcomes)):
        return gain.sentence("in the unit sphere")
    if given and given.distance > 0.1 and (unit := norm_fit(passes, in_unit_sphere(inputs))):
        is_off = given.distance > 1 or not 0.6 < given.spread < 1 / 0.6
        if is_off and unit.distance < min(given.distance / 5, 1):
            return (
                f"Its batch norms see values that lie {given.distance**0.5:.2g} deviations from "
                f"those of its training, and {unit.distance**0.5:.2g} in the unit sphere."
            )
    if passes.model.answer in ("scores", "segmentation") and not given:
        before, after = (_score_range(passes, own) for own in (inputs, in_unit_sphere(inputs)))
        if before > _WILD_SCORES and after < before / 20:
            return f"Its class scores lie {before:,.0f} apart, and {after:.3g} in the unit sphere."
    return None


def _score_range(passes: Passes, inputs: Tensor) -> float:
    """How far the highest class score lies above the lowest, on average."""
    scores = passes.signals(inputs, {"answer"})[str(passes.model.answer)]
    return float((scores.amax(-1) - scores.amin(-1)).mean())


def in_unit_sphere(inputs: Tensor) -> Tensor:
    centered = inputs[..., :3] - inputs[..., :3].mean(1, keepdim=True)
    radius = centered.norm(dim=2).amax(1)[:, None, None]
    return torch.cat([centered / radius, inputs[..., 3:]], dim=2)


class _Enough(BaseException):
    """Ends a pass early. A model's own handlers of errors must not catch it."""


def norm_fit(passes: Passes, inputs: Tensor) -> NormFit | None:
    """None if the model has no trained batch norm on its points."""
    fits: list[NormFit] = []

    def note(mean: Tensor, variance: Tensor, _: nn.Module, args: tuple[Tensor, ...]) -> None:
        values = args[0].transpose(0, 1).flatten(1).float()
        if values.shape[1] > len(inputs):
            deviation = (variance + 1e-3 * variance.mean() + 1e-12).sqrt()
            distances = ((values.mean(1) - mean) / deviation).square()
            fits.append(
                NormFit(float(distances.mean()), float((values.std(1) / deviation).median()))
            )
        if len(fits) == _NORMS:
            raise _Enough

    with ExitStack() as hooks, suppress(_Enough):
        norms = [
            (norm, partial(note, norm.running_mean, norm.running_var))
            for norm in passes.model.modules()
            if isinstance(norm, BatchNorm) and norm.running_mean is not None
            if norm.running_var is not None and bool((norm.running_var != 1).any())
        ]
        for norm, hook in norms:
            hooks.enter_context(norm.register_forward_pre_hook(hook))
        if norms:
            passes.signals(inputs, {"answer" if passes.model.answer else "features"})
    return NormFit(max(fit.distance for fit in fits), fits[0].spread) if fits else None


def _check_strays(passes: Passes) -> None:
    """The farthest point sets the scale, so a stray one shrinks the object to a speck."""
    objects, spoilt = passes.data.sample(16), []
    for row in objects.tolist():
        cloud = passes.data.clouds[row]
        radii = np.sort(np.linalg.norm(cloud - np.median(cloud, axis=0), axis=1))
        if radii[-1] > _STRAY_DISTANCE * radii[-2 - int(_STRAY_SHARE * len(radii))] > 0:
            spoilt.append(passes.data.ids[row])
    if spoilt:
        raise misfed(
            f"In {len(spoilt)} of {len(objects)} objects of {passes.data.name}, such as "
            f"{spoilt[0]!r}, a few points lie over {_STRAY_DISTANCE} times as far out as all the "
            "others. Scaled to fit them, the object shrinks to a speck. Remove those points."
        )
