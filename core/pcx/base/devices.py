"""Where a model runs."""

import torch
from torch import nn

from pcx.base.errors import PcxError

POINTS_PER_PASS = 4096


def resolve_device(name: str | torch.device) -> torch.device:
    """The device of that name, checked. `auto` is CUDA if there is one, and else the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.ones(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise PcxError(f"Cannot use the device {name!r}: {cause}. Try --device cpu.") from error


def device_of(model: nn.Module) -> torch.device:
    return next((weight.device for weight in model.parameters()), torch.device("cpu"))


def clouds_per_pass(points: int, device: torch.device) -> int:
    """On a CPU, few enough that their features stay in the cache and their memory is reused."""
    return max(1, POINTS_PER_PASS * (1 if device.type == "cpu" else 16) // points)
