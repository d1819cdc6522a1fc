"""The linear map that all points share."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

# In multiply-adds. Below this, setting one up costs more than it saves.
_SMALLEST_CONVOLUTION = 1 << 22
# With AVX2, MKL is as fast as oneDNN, and three times as fast for the gradient of the weights,
# unless the inputs have fewer channels than this.
_NARROWEST_FOR_MKL = 16 if torch.backends.cpu.get_cpu_capability() == "AVX2" else math.inf


def pointwise(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply a linear map to every point, as `F.linear` does, by the fastest route.

    Args:
        values: They are shaped (..., C).
        weight: The map, shaped (D, C).
        bias: Is added, and shaped (D,).

    Returns:
        The mapped values, shaped (..., D).

    Examples:
        >>> pcx.ops.pointwise(torch.ones(1, 3), torch.ones(2, 3))
        tensor([[3., 3.]])
    """
    if not isinstance(values, Tensor):  # A kernel's stand-in for its edges.
        return F.linear(values, weight, bias)
    large = values.numel() * len(weight) >= _SMALLEST_CONVOLUTION
    suited = large and values.shape[-1] < _NARROWEST_FOR_MKL
    if not (suited and values.is_cpu and torch.backends.mkldnn.is_available()):
        return F.linear(values, weight, bias)
    # As a channels-last convolution the product goes to oneDNN, which uses the widest vectors on
    # every processor. `F.linear` calls MKL, which does not: on AMD's AVX-512 it is half as fast.
    image = values.reshape(1, -1, 1, values.shape[-1]).permute(0, 3, 1, 2)
    # Dilating a 1×1 kernel changes nothing, but keeps torch from choosing MKL on a single thread.
    mapped = F.conv2d(image, weight[:, :, None, None], bias, dilation=(1, 2))
    return mapped.permute(0, 2, 3, 1).reshape(*values.shape[:-1], len(weight))
