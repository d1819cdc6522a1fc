"""Further passes through the model: batched, on parts of clouds, and with gradients."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from pcx.base.devices import clouds_per_pass
from pcx.base.errors import PcxError
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array
from pcx.contracts.fields import PADDING, columns_of
from pcx.contracts.interpreter import Positions, Run
from pcx.contracts.layer import nearest_rows
from pcx.explain.target import Form, Target


def pass_size(inputs: Tensor) -> int:
    """How many such (B, N, C) clouds to give the model at once."""
    return clouds_per_pass(inputs.shape[1], inputs.device)


def outputs(run: Run, inputs: Tensor, signal: str) -> Tensor:
    """One signal, for any number of clouds of any size.

    A cloud that is too small for the model is filled up with copies of its own points. That adds
    no new place, and a max-pooled network cannot tell the difference.
    """
    count, fewest = inputs.shape[1], run.model.fewest_points
    if count < fewest:
        inputs = inputs[:, torch.arange(fewest) % count]
    batches = inputs.split(pass_size(inputs))
    return torch.cat([run.signals(some, {signal})[signal] for some in batches])


def measure(run: Run, inputs: Tensor, target: Target, form: Form = "score") -> Tensor:
    """(M,): the target's number for each cloud. Inside `differentiating` it keeps the graph."""
    return target.value(outputs(run, inputs, target.signal), form)


def selected(inputs: Tensor, rows: Tensor) -> Tensor:
    """These (M, n) rows of each cloud. They keep their order, on which some networks depend."""
    return inputs.take_along_dim(rows.sort(1).values[..., None], dim=1)


def without_padding(run: Run, objects: Positions, values: Array) -> Array:
    """For drawing: each copy that fills a cloud up gets the value of the point that it hides."""
    if PADDING not in run.model.card.input_columns:
        return values
    points = run.points(objects)
    return np.take_along_axis(values, nearest_rows(points, points).numpy(force=True), 1)


def neutral_inputs(inputs: Tensor, card: ModelCard) -> Tensor:
    """The clouds collapsed onto their centroids, in mid grey, and with other fields at zero.

    A field with a range goes to the middle of it. Labels stay as they are.
    """
    neutral = inputs.clone()
    neutral[..., :3] = inputs[..., :3].mean(1, keepdim=True)
    for field, columns in columns_of(card.fields):
        if field.kind != "label":
            neutral[..., columns] = sum(field.range or (0, 0)) / 2
    return neutral


@contextmanager
def differentiating(inputs: Tensor) -> Iterator[Tensor]:
    """Gives a copy of `inputs` whose passes keep their graph, even if the weights are frozen."""
    with torch.inference_mode(False), torch.enable_grad():
        yield inputs.detach().clone().requires_grad_()


def gradient(
    output: Tensor, source: Tensor, what: str = "the points", *, again: bool = False
) -> Tensor:
    """∂ Σ output / ∂ source. No parameter's `grad` is touched. `again` keeps the graph."""
    found = None
    if output.requires_grad and source.requires_grad:
        (found,) = torch.autograd.grad(output.sum(), source, retain_graph=again, allow_unused=True)
    if found is None:
        raise PcxError(
            f"No gradient leads from the model's output back to {what}. Methods that remove "
            "points need none."
        )
    return found
