"""Finds and replaces tensors in whatever a module or an operator returns."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from pcx.base.torch_internals import pytree


def tensors_in(value: Any) -> dict[str, Tensor]:
    """By position or key, such as `0` or `logits`. A lone tensor's is empty."""
    if isinstance(value, Tensor):
        return {"": value}
    return {
        ".".join(str(step).strip("[].'") for step in path): leaf
        for path, leaf in pytree.tree_leaves_with_path(value)
        if isinstance(leaf, Tensor)
    }


def operator_name(func: Callable[..., Any]) -> str:
    return getattr(func, "__name__", "")


def replaced(value: Any, old: Tensor, new: Tensor) -> Any:
    if new is old:
        return value
    return pytree.tree_map(lambda leaf: new if leaf is old else leaf, value)
