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
    """Tell how many clouds of some size to give the model at once.

    Args:
        inputs: Such clouds, shaped (B, N, C).

    Returns:
        The batch size.

    Examples:
        >>> pcx.explain.pass_size(torch.zeros(1, 512, 3))
        8
    """
    return clouds_per_pass(inputs.shape[1], inputs.device)


def outputs(run: Run, inputs: Tensor, signal: str) -> Tensor:
    """Run the model on any number of clouds of any size, a batch at a time.

    A cloud that is too small for the model is filled up with copies of its own points. That adds no
    new place, and a max-pooled network cannot tell the difference.

    Args:
        run: The run.
        inputs: The clouds, shaped (M, n, C).
        signal: The name of the signal that is wanted.

    Returns:
        That signal, with a row for each cloud.

    Examples:
        >>> run = pcx.testing.example_run()
        >>> pcx.explain.outputs(run, run.inputs([0, 1])[:, :5], "scores").shape
        torch.Size([2, 10])
    """
    count, fewest = inputs.shape[1], run.model.fewest_points
    if count < fewest:
        inputs = inputs[:, torch.arange(fewest) % count]
    batches = inputs.split(pass_size(inputs))
    return torch.cat([run.signals(some, {signal})[signal] for some in batches])


def measure(run: Run, inputs: Tensor, target: Target, form: Form = "score") -> Tensor:
    """Run the model, and read the target's number. Inside `differentiating` it keeps the graph.

    Args:
        run: The run.
        inputs: The clouds, shaped (M, n, C).
        target: The target of each cloud, or one for all.
        form: For a class, whether its `score`, `log-odds` or `probability` is wanted.

    Returns:
        The number for each cloud, shaped (M,).

    Examples:
        >>> run = pcx.testing.example_run()
        >>> target = pcx.explain.Target(signal="scores", output=torch.tensor([3]))
        >>> pcx.explain.measure(run, run.inputs([0, 1]), target).shape
        torch.Size([2])
    """
    return target.value(outputs(run, inputs, target.signal), form)


def selected(inputs: Tensor, rows: Tensor) -> Tensor:
    """Keep some points of each cloud. They keep their order, on which some networks depend.

    Args:
        inputs: The clouds, shaped (M, N, C).
        rows: The points to keep of each, shaped (M, n).

    Returns:
        The smaller clouds, shaped (M, n, C).

    Examples:
        >>> pcx.explain.selected(torch.arange(4).view(1, 4, 1), torch.tensor([[3, 1]])).flatten()
        tensor([1, 3])
    """
    return inputs.take_along_dim(rows.sort(1).values[..., None], dim=1)


def without_padding(run: Run, objects: Positions, values: Array) -> Array:
    """For drawing: each copy that fills a cloud up gets the value of the point that it hides."""
    if PADDING not in run.model.card.input_columns:
        return values
    points = run.points(objects)
    return np.take_along_axis(values, nearest_rows(points, points).numpy(force=True), 1)


def neutral_inputs(inputs: Tensor, card: ModelCard) -> Tensor:
    """Make the inputs that carry no information, as a baseline.

    Args:
        inputs: The clouds, shaped (B, N, C).
        card: The model's card, which says what its fields are.

    Returns:
        The clouds collapsed onto their centroids. A field with a range, such as a colour, is in the
        middle of it. Labels stay as they are, and other fields are zero.

    Examples:
        >>> inputs = torch.tensor([[[0.0, 0, 0], [2, 4, 6]]])
        >>> pcx.explain.neutral_inputs(inputs, pcx.ModelCard(model="any"))[0, 0]
        tensor([1., 2., 3.])
    """
    neutral = inputs.clone()
    neutral[..., :3] = inputs[..., :3].mean(1, keepdim=True)
    for field, columns in columns_of(card.fields):
        if field.kind != "label":
            neutral[..., columns] = sum(field.range or (0, 0)) / 2
    return neutral


@contextmanager
def differentiating(inputs: Tensor) -> Iterator[Tensor]:
    """Make passes keep their graph inside a `with` block, even if the weights are frozen.

    Args:
        inputs: The tensor to differentiate by.

    Returns:
        A context manager that gives a copy of `inputs` to pass to the model.

    Examples:
        >>> with torch.no_grad(), pcx.explain.differentiating(torch.ones(2)) as live:
        ...     (3 * live).requires_grad
        True
    """
    with torch.inference_mode(False), torch.enable_grad():
        yield inputs.detach().clone().requires_grad_()


def gradient(
    output: Tensor, source: Tensor, what: str = "the points", *, again: bool = False
) -> Tensor:
    """Differentiate the sum of an output, without touching any parameter's `grad`.

    Args:
        output: What to differentiate.
        source: What to differentiate it by.
        what: What the error calls the source, if no gradient leads to it.
        again: Whether to keep the graph for another gradient.

    Returns:
        The gradient, shaped like `source`.

    Examples:
        >>> with pcx.explain.differentiating(torch.ones(2)) as live:
        ...     pcx.explain.gradient(3 * live, live)
        tensor([3., 3.])
    """
    found = None
    if output.requires_grad and source.requires_grad:
        (found,) = torch.autograd.grad(output.sum(), source, retain_graph=again, allow_unused=True)
    if found is None:
        raise PcxError(
            f"No gradient leads from the model's output back to {what}. Methods that remove "
            "points need none."
        )
    return found
