"""Lets code that names CUDA run on another device."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from pcx.models.wrapping.tensors import operator_name

_TYPES = ("Float", "Double", "Half", "Long", "Int", "Short", "Byte", "Bool")
_ONE_AT_A_TIME = threading.RLock()


def is_about_cuda(failure: str) -> bool:
    """Each build of torch has its own words for a missing GPU."""
    return bool(re.search(r"cuda|nvidia|hip gpus", failure, re.IGNORECASE))


@contextmanager
def cuda_as(device: torch.device) -> Iterator[None]:
    """Inside, what is sent to CUDA goes to `device`. Afterwards torch is as it was."""
    from unittest.mock import patch  # Slow to import, and few networks need it.

    # These are no operators, so a mode does not see them.
    stand_ins: dict[str, Any] = {
        f"{name}Tensor": getattr(torch, f"{name}Tensor") for name in _TYPES
    }
    stand_ins |= {name: lambda *_, **__: None for name in ("synchronize", "set_device")}
    with ExitStack() as stack:
        if not torch.cuda.is_available():
            stack.enter_context(_ONE_AT_A_TIME)
            stack.enter_context(patch.multiple(torch.cuda, **stand_ins))
        if device.type != "cuda":
            stack.enter_context(_Redirection(device))
        yield


class _Redirection(TorchFunctionMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = operator_name(func), dict(kwargs or {})
        if name == "cuda":
            return args[0].to(self._device)
        if name == "to" and args[1:] and _is_cuda(args[1]):
            args = (args[0], self._device, *args[2:])
        if name == "type" and args[1:] and isinstance(args[1], str):
            args = (args[0], args[1].replace("torch.cuda.", "torch."), *args[2:])
        if _is_cuda(kwargs.get("device")):
            kwargs["device"] = self._device
        return func(*args, **kwargs)


def _is_cuda(device: Any) -> bool:
    """A bare number is a GPU's."""
    is_named = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    return is_named or type(device) is int
