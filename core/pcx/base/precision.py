"""Shields pcx's arithmetic from the precision that a host or a model has been set to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

plain_gradients = ContextVar("plain_gradients", default=False)
"""Whether differentiable work must use torch's own operators, so that it can be watched."""


@contextmanager
def default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    if before == dtype:
        yield
        return
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


@contextmanager
def plain_float32() -> Iterator[None]:
    """No autocast, no inference mode, and float32 as the default type."""
    with ExitStack() as stack:
        stack.enter_context(default_dtype(torch.float32))
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def plain_weights(model: nn.Module, *, keep_float64: bool) -> Iterator[None]:
    """Inside, float32 copies stand in for weights of other types and for inference tensors.

    Half precision would drown the small differences that explanations measure, and no gradient
    can pass an inference tensor.
    """
    usable = (torch.float32, torch.float64) if keep_float64 else (torch.float32,)
    originals = [
        (module, name, tensor)
        for module in model.modules()
        for named in (module.named_parameters, module.named_buffers)
        for name, tensor in named(recurse=False)
        if tensor.is_inference() or (tensor.is_floating_point() and tensor.dtype not in usable)
    ]
    try:
        for module, name, tensor in originals:
            setattr(module, name, _plain_copy(tensor, usable))
        yield
    finally:
        for module, name, tensor in originals:
            setattr(module, name, tensor)


def _plain_copy(tensor: Tensor, usable: tuple[torch.dtype, ...]) -> Tensor:
    converts = tensor.is_floating_point() and tensor.dtype not in usable
    copy = tensor.detach().to(torch.float32 if converts else tensor.dtype, copy=True)
    return nn.Parameter(copy, requires_grad=False) if isinstance(tensor, nn.Parameter) else copy
