"""What each tensor that a network returns is: a row for each cloud, for each point, or a cloud."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from pcx.models.wrapping.feed import PROBE_CLOUDS, Feed
from pcx.models.wrapping.placement import is_shuffled_alike
from pcx.models.wrapping.recording import Recording, is_flat
from pcx.models.wrapping.sites import Site
from pcx.models.wrapping.tensors import tensors_in

Extent = Literal["object", "points", "cloud"]
Form = Literal["raw", "log-probabilities", "probabilities", "sigmoids"]

_FEWEST_IN_A_CLOUD = 16
_EXTENTS = {"object": "for each cloud", "points": "for each point", "cloud": "for new points"}


@dataclass(frozen=True)
class Output:
    key: str
    """Among the network's outputs."""
    extent: Extent
    shape: tuple[int, ...]
    """In the probe."""
    point_axis: int | None
    form: Form = "raw"
    site: Site | None = None
    """Where its values are before a final softmax or sigmoid, if that place was found."""

    @property
    def width(self) -> int:
        """The numbers for each cloud or point."""
        rows = PROBE_CLOUDS * (1 if self.point_axis is None else self.shape[self.point_axis])
        return torch.Size(self.shape).numel() // rows

    @property
    def has_softmax(self) -> bool:
        return self.form in ("log-probabilities", "probabilities")

    def read(self, tensor: Tensor, clouds: int) -> Tensor:
        """(B, width) or (B, points, width), from the output or from the tensor at its site."""
        if self.point_axis is None:
            return tensor.reshape(clouds, -1)
        if self.point_axis == 1:
            return tensor.reshape(clouds, -1, self.width)
        return tensor.reshape(clouds, self.width, -1).mT

    def as_scores(self, values: Tensor) -> Tensor:
        """Log-odds, from what was read. A lone one is that of the second of two classes."""
        if self.site is None and self.form == "probabilities":
            values = values.clamp(min=torch.finfo(values.dtype).tiny).log()
        elif self.site is None and self.form == "sigmoids":
            values = values.logit(eps=torch.finfo(values.dtype).eps)
        return values if self.width > 1 else torch.cat([0 * values, values], dim=-1)

    def __str__(self) -> str:
        name = f"output {self.key}" if self.key else "the output"
        kind = "" if self.form == "raw" else f", as {self.form}"
        return f"{name} ({self.width} wide {_EXTENTS[self.extent]}{kind})"


def find_outputs(feed: Feed, recording: Recording, shuffled: Recording) -> list[Output]:
    """Those of the network's outputs that could be its answer."""
    found = (_placed(key, feed, recording, shuffled) for key in recording.outputs)
    return [_with_form(output, recording) for output in found if output]


def _placed(key: str, feed: Feed, recording: Recording, shuffled: Recording) -> Output | None:
    tensor, shape = recording.outputs[key], tuple(recording.outputs[key].shape)
    long_axes = [axis for axis in range(1, len(shape)) if shape[axis] > 1]
    if shape[:1] != (PROBE_CLOUDS,) or not tensor.is_floating_point() or len(long_axes) > 2:
        return None
    as_long = [axis for axis in long_axes if shape[axis] == feed.points]
    for axis in as_long:
        first, second = (
            own.movedim(axis, 1).reshape(PROBE_CLOUDS, feed.points, -1)
            for own in (tensor, shuffled.outputs.get(key, tensor))
        )
        varies = bool((first != first[:, :1]).any())
        if varies and is_shuffled_alike(first, second, feed.shuffle()):
            return Output(key, "points", shape, 1 if axis == long_axes[0] else axis)
    if is_flat(tensor):
        follows_count = bool(as_long) and _shape_at_another_count(key, feed) not in (None, shape)
        return None if follows_count else Output(key, "object", shape, None)
    for axis, other in (long_axes, long_axes[::-1]):
        if shape[other] == 3 and shape[axis] >= _FEWEST_IN_A_CLOUD and len(shape) == 3:
            return Output(key, "cloud", shape, axis)
    return None


def _shape_at_another_count(key: str, feed: Feed) -> tuple[int, ...] | None:
    other = replace(feed, points=2 * feed.points)
    return None if other.failure() else tuple(tensors_in(other(other.probe()))[key].shape)


def _with_form(output: Output, recording: Recording) -> Output:
    if output.extent == "cloud":
        return output
    output = replace(output, shape=_squeezed(output))
    values = output.read(recording.outputs[output.key].float(), PROBE_CLOUDS)
    squash: Callable[[Tensor], Tensor]
    form: Form
    if output.width > 1 and values.logsumexp(-1).abs().max() < 1e-4:
        form, squash = "log-probabilities", lambda scores: scores.log_softmax(-1)
    elif output.width > 1 and values.min() >= 0 and (values.sum(-1) - 1).abs().max() < 1e-4:
        form, squash = "probabilities", lambda scores: scores.softmax(-1)
    elif any(torch.isin(values, own.float()).all() for own in recording.sigmoids):
        form, squash = "sigmoids", torch.sigmoid
    else:
        return output
    return replace(output, form=form, site=_before(recording, output, values, squash))


def _squeezed(output: Output) -> tuple[int, ...]:
    """So that a first long axis of points is axis 1, as in (B, 1, N)."""
    if output.point_axis != 1:
        return output.shape
    return (PROBE_CLOUDS, *(size for size in output.shape[1:] if size > 1))


def _before(
    recording: Recording, output: Output, values: Tensor, squash: Callable[[Tensor], Tensor]
) -> Site | None:
    """The place of a tensor that `squash` turns into the values."""
    for call in recording.calls:
        for key, first in call.outputs.items():
            chain = list(first.chain())
            for length, node in enumerate(chain, 1):
                if node.overwritten or node.tensor.numel() != values.numel():
                    continue
                squashed = squash(output.read(node.tensor.float(), PROBE_CLOUDS))
                if torch.allclose(squashed, values, rtol=1e-5, atol=1e-6):
                    return Site.along(call, key, chain[:length])
    return None
