"""Sees a network's attention weights, however it computes them."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_PRODUCTS = {"matmul", "__matmul__", "bmm", "einsum"}


class AttentionWatcher:
    """Is shown each operator of a pass, and tells which ones apply square attention."""

    def __init__(self, clouds: int) -> None:
        self._clouds = clouds
        self._pending: Tensor | None = None
        """What a softmax gave, followed through dropout and the like up to its use."""

    def weights(
        self, name: str, func: Callable[..., Any], args: Any, kwargs: dict[str, Any], result: Any
    ) -> Tensor | None:
        """(B, heads, queries, keys), if this operator mixed tokens by them."""
        if name == "scaled_dot_product_attention":
            return self._by_head(_of_dot_products(*args, **kwargs))
        if name == "multi_head_attention_forward":
            asked = kwargs | {"need_weights": True, "average_attn_weights": False}
            return self._by_head(func(*args, **asked)[1])
        if name == "softmax" and _is_square(result):
            self._pending = result
        elif (pending := self._pending) is not None and any(arg is pending for arg in args):
            if name in _PRODUCTS:
                self._pending = None
                return self._by_head(pending if _sums_over_last(pending, args) else pending.mT)
            if _is_square(result) and result.numel() == pending.numel():
                self._pending = result
        return None

    def _by_head(self, weights: Tensor) -> Tensor | None:
        """Attention within windows has more than the batch along its first of four axes."""
        if not _is_square(weights) or len(weights) % self._clouds:
            return None
        if weights.ndim == 4 and len(weights) != self._clouds:
            return None
        return weights.detach().float().reshape(self._clouds, -1, *weights.shape[-2:])


def _is_square(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim in (3, 4) and value.shape[-1] == value.shape[-2]


def _sums_over_last(weights: Tensor, args: Any) -> bool:
    if not isinstance(args[0], str):
        return args[0] is weights
    given, _, made = args[0].replace(" ", "").partition("->")
    own = next(term for term, arg in zip(given.split(","), args[1:], strict=True) if arg is weights)
    return own[-1] not in made


def _of_dot_products(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The weights that torch's fused operator, whose arguments these are, keeps to itself."""
    if enable_gqa:
        key = key.repeat_interleave(query.shape[-3] // key.shape[-3], dim=-3)
    scores = query @ key.mT * (1 / math.sqrt(query.shape[-1]) if scale is None else scale)
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if attn_mask is not None:
        is_choice = attn_mask.dtype == torch.bool
        scores = scores.where(attn_mask, -math.inf) if is_choice else scores + attn_mask
    return F.softmax(scores, dim=-1)
