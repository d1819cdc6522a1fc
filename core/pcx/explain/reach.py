"""Gradients that show which inputs can reach an output, and not only which now do.

A maximum passes a gradient to its winner alone, and a ReLU to none that it has cut off. Here both
keep their values, but pass gradients as a mean and as the identity would.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pcx.base.precision import plain_gradients

_CUTTING = {"relu", "relu6", "hardtanh", "hardswish", "gelu", "clamp_min"}
_AVERAGES = {"max_pool1d": F.avg_pool1d, "max_pool2d": F.avg_pool2d}
_ADAPTIVE = {
    "adaptive_max_pool1d": F.adaptive_avg_pool1d,
    "adaptive_max_pool2d": F.adaptive_avg_pool2d,
}


@contextmanager
def passing_all_gradients() -> Iterator[None]:
    """Inside a `with` block, let maxima and ReLUs keep their values but pass every gradient on.

    A gradient then shows which inputs can reach an output, and not only which now do.

    Returns:
        A context manager.

    Examples:
        >>> values = torch.tensor([1.0, 2.0], requires_grad=True)
        >>> with pcx.explain.passing_all_gradients():
        ...     pcx.explain.gradient(values.amax(0), values)
        tensor([0.5000, 0.5000])
    """
    token = plain_gradients.set(True)
    try:
        with _Passing():
            yield
    finally:
        plain_gradients.reset(token)


class _Passing(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if not any(isinstance(arg, Tensor) and arg.requires_grad for arg in args):
            return func(*args, **kwargs)
        if name.rstrip("_") in _CUTTING:
            given = args[0]
            values = func(given.detach().clone(), *args[1:], **kwargs)
            if kwargs.get("inplace") or name.endswith("_"):
                return given.copy_(_with_gradient(values, given))
            return _with_gradient(values, given)
        smooth = _smooth_twin(name, args, kwargs)
        result = func(*args, **kwargs)
        if smooth is None:
            return result
        if isinstance(result, tuple):
            return type(result)([_with_gradient(result[0], smooth), *result[1:]])
        values = _with_gradient(result, smooth)
        return result.copy_(values) if name.endswith("_") else values


def _with_gradient(values: Tensor, source: Tensor) -> Tensor:
    """Exactly `values`, with the gradient of `source`. Masked entries may be infinite."""
    source = _finite(source)
    return values.detach() + (source - source.detach())


def _finite(values: Tensor) -> Tensor:
    return values.where(values.isfinite(), 0)


def _smooth_twin(name: str, args: Any, kwargs: dict[str, Any]) -> Tensor | None:
    """What the operator would give with a mean in place of its maximum. None if it takes none."""
    if name in ("max", "min", "maximum", "minimum") and isinstance(args[-1], Tensor) and args[1:]:
        return torch.add(*args)
    if name in ("max", "min", "amax", "amin"):
        return torch.mean(_finite(args[0]), *args[1:], **kwargs)
    name = name.removesuffix("_with_indices")
    if name in _AVERAGES:
        window = dict(zip(("kernel_size", "stride", "padding"), args[1:], strict=False))
        window |= {
            key: kwargs[key]
            for key in ("kernel_size", "stride", "padding", "ceil_mode")
            if key in kwargs
        }
        return _AVERAGES[name](args[0], **window)
    if name in _ADAPTIVE:
        return _ADAPTIVE[name](args[0], args[1] if args[1:] else kwargs["output_size"])
    if name == "embedding_bag" and kwargs.get("mode") == "max":
        averaging: dict[str, Any] = {**kwargs, "mode": "mean"}
        return F.embedding_bag(*args, **averaging)
    if name.rstrip("_") in ("scatter_reduce", "index_reduce"):
        given = dict(zip(("input", "dim", "index", "src", "reduce"), args, strict=False)) | kwargs
        if given["reduce"] in ("amax", "amin"):
            add = torch.scatter_add if name.startswith("scatter") else torch.index_add
            source = given["src"] if "src" in given else given["source"]
            return add(torch.zeros_like(given["input"]), given["dim"], given["index"], source)
    return None
