"""Every name that pcx takes from torch and that torch does not promise to keep."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakTensorKeyDictionary

__all__ = [
    "BatchNorm",
    "WeakTensorKeyDictionary",
    "changes_in_place",
    "compiled_original",
    "hook_count",
    "pytree",
    "unwatched",
]

BatchNorm = nn.modules.batchnorm._BatchNorm
"""The base of the batch norms of every dimension."""


def changes_in_place(tensor: Tensor) -> int:
    """How often it has been written to. An inference tensor keeps no count."""
    return 0 if tensor.is_inference() else int(tensor._version)


def unwatched() -> AbstractContextManager[Any]:
    """Inside, no `TorchFunctionMode` sees the operators."""
    return torch._C.DisableTorchFunction()  # type: ignore[no-any-return, unused-ignore]


def compiled_original(module: nn.Module) -> nn.Module | None:
    """The module that `torch.compile` made this one from, if it did."""
    return dict(module.named_children()).get("_orig_mod")


def hook_count(module: nn.Module) -> int:
    return len(module._forward_hooks) + len(module._forward_pre_hooks)


def is_view(tensor: Tensor) -> bool:
    return bool(tensor._is_view())
