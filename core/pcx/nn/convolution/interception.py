"""The torch functions that pcx runs differently inside a kernel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pcx import ops


@dataclass
class Tracking:
    """Where one batch norm keeps its running statistics."""

    mean: Tensor | None
    variance: Tensor | None
    momentum: float

    def update(self, moments: Tensor, count: int) -> None:
        if self.mean is not None and self.variance is not None:
            mean, variance = moments.detach().to(self.mean)
            self.mean.lerp_(mean, self.momentum)
            self.variance.lerp_(variance * count / (count - 1), self.momentum)


class UnknownMoments(BaseException):
    """Stops a kernel at a batch norm whose statistics no pass has gathered yet."""

    def __init__(self, values: Tensor, tracking: Tracking) -> None:
        self.values, self.tracking = values, tracking


class Interception(TorchFunctionMode):
    """Linear layers take the fastest route, and batch norms the whole batch's `moments` in turn.

    Without `moments` the kernel sees the whole batch, and its norms are left alone.
    """

    def __init__(self, moments: Iterable[Tensor] | None) -> None:
        super().__init__()
        self._moments = None if moments is None else iter(moments)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is F.linear and not kwargs and args[1].ndim == 2:
            return ops.pointwise(*args)
        if func is F.batch_norm and kwargs["training"] and self._moments is not None:
            values, running_mean, running_variance = args
            if (moments := next(self._moments, None)) is None:
                tracking = Tracking(running_mean, running_variance, kwargs["momentum"])
                raise UnknownMoments(values, tracking)
            return _normalized(values, moments, kwargs["weight"], kwargs["bias"], kwargs["eps"])
        return func(*args, **kwargs or {})


def _normalized(
    values: Tensor, moments: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """torch's own norm holds given moments fixed, so their gradient goes through its affine map."""
    mean, variance = moments
    fixed_mean, fixed_variance = moments.detach()
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - (mean - fixed_mean) * scale
    weight = scale * (fixed_variance + eps).sqrt()
    return F.batch_norm(values, fixed_mean, fixed_variance, weight, shift, eps=eps)
