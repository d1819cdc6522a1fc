"""Splits the class scores of a pooled network among its points, exactly.

Where the head is piecewise linear, score = J z + bias around the pooled feature z. Each entry of z
is a weighted sum over points (the weight is 1 for a maximum's holder, or 1/N for a mean), and so
the score is a sum over points of activation times gradient, plus the bias.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

import pcx
from pcx.explain import Target, gradient

Steps = list[tuple[Tensor, Tensor]]
_AFFINE = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm)


@dataclass(frozen=True)
class Contributions:
    points: Tensor
    """(B, N, classes)."""
    bias: Tensor
    """(B, classes). From the head's own biases: as a remainder, it could not test the sum."""
    scores: Tensor

    def errors(self) -> Tensor:
        """(B,): how far the sum is from the scores, as a share of the size of its terms."""
        size = (self.points.abs().sum(1) + self.bias.abs()).amax(1)
        missing = (self.points.sum(1) + self.bias - self.scores).abs().amax(1)
        return missing / size.clamp(min=torch.finfo(size.dtype).tiny)


def decompose(signals: pcx.Signals, steps: Steps, layer: str) -> Contributions:
    """From a pass that has its graph, and whose `affine_steps` were collected."""
    own, pooled, scores = signals.layers[layer], signals.latent, signals.scores
    features = own.rows
    # Only what lies between the pooled feature and the scores is the head.
    head = _after(pooled, steps)
    jacobian, *slopes = _jacobians(scores, [pooled, *(output for _, output in head)])
    if jacobian is None or pooled.shape[1] % features.shape[2]:
        raise pcx.PcxError(
            f"`decomposition` needs class scores that come from pooling the layer {layer} "
            "alone. Name the pooled layer as decomposition.layer. For a per-point branch, "
            "use `cam`."
        )
    blocks = pooled.split(features.shape[2], dim=1)  # such as all maxima, then all means
    shares = [gradient(block, features, layer, again=True) for block in blocks]
    features, scores = features.detach(), scores.detach()
    by_block = jacobian.permute(1, 2, 0).split(features.shape[2], dim=1)
    terms = [(features * share) @ rows for share, rows in zip(shares, by_block, strict=True)]
    bias = torch.zeros_like(scores)
    for (offset, _), slope in zip(head, slopes, strict=True):
        if slope is not None:
            bias += (slope * offset).flatten(2).sum(2).T[: len(bias)]
    return Contributions(_on_points(own, torch.stack(terms).sum(0)), bias, scores)


def decompose_target(
    signals: pcx.Signals, steps: Steps, layer: str, target: Target
) -> Contributions:
    """The same split for any one target, which takes the place of the classes."""
    own, value = signals.layers[layer], target.value(signals[target.signal])
    terms = (own.rows * gradient(value, own.rows, layer, again=True)).sum(2, keepdim=True)
    bias = torch.zeros_like(value)
    for offset, output in _after(own.rows, steps):
        (slope,) = torch.autograd.grad(
            value.sum(), output, retain_graph=True, materialize_grads=True
        )
        bias += (slope * offset).reshape(len(bias), -1).sum(1)
    return Contributions(
        _on_points(own, terms.detach()), bias.detach()[:, None], value.detach()[:, None]
    )


def _on_points(layer: pcx.Layer, terms: Tensor) -> Tensor:
    if layer.centers is None:
        return terms
    return torch.stack([layer.shared_among_points(own) for own in terms.unbind(2)], dim=2)


@contextmanager
def affine_steps(model: nn.Module, steps: Steps, *, flat_only: bool) -> Iterator[None]:
    """Collects what each affine module adds and gives; if asked, only after the pooling."""
    steps.clear()

    def note(module: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not output.requires_grad or (flat_only and sum(n > 1 for n in output.shape[1:]) > 1):
            return output
        with torch.no_grad():
            steps.append((module.forward(torch.zeros_like(args[0][:1])), output))
        return output.clone()  # An activation may overwrite it.

    with ExitStack() as stack:
        for module in model.modules():
            if isinstance(module, _AFFINE):
                stack.enter_context(module.register_forward_hook(note))
        yield


def _after(pooled: Tensor, steps: Steps) -> Steps:
    """The steps that read `pooled`, and not those of an input transform before it."""
    if not pooled.requires_grad:
        return []
    return [
        (offset, output)
        for offset, output in steps
        if torch.autograd.grad(output.sum(), pooled, retain_graph=True, allow_unused=True)[0]
        is not None
    ]


def _jacobians(scores: Tensor, sources: list[Tensor]) -> tuple[Tensor | None, ...]:
    """∂scores/∂source for each source, with a first axis of classes."""
    if not (scores.requires_grad and sources[0].requires_grad):
        return (None,)
    rows = torch.eye(scores.shape[1], device=scores.device)[:, None].expand(-1, *scores.shape)
    return torch.autograd.grad(
        scores, sources, rows, retain_graph=True, allow_unused=True, is_grads_batched=True
    )
