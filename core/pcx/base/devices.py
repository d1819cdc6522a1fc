"""Where a model runs."""

import torch
from torch import nn

from pcx.base.errors import PcxError

POINTS_PER_PASS = 4096


def resolve_device(name: str | torch.device) -> torch.device:
    """The device of that name, checked. `auto` is CUDA if there is one, and else the CPU.

    Args:
        name: Such as `cpu`, `cuda:1` or `auto`.

    Returns:
        The device.

    Examples:
        >>> pcx.resolve_device("cpu")
        device(type='cpu')
    """
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.ones(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise PcxError(f"Cannot use the device {name!r}: {cause}. Try --device cpu.") from error


def device_of(model: nn.Module) -> torch.device:
    """Tell where a module's weights are.

    Args:
        model: Any torch module.

    Returns:
        The device of its first parameter, or the CPU if it has none.

    Examples:
        >>> pcx.device_of(torch.nn.Linear(3, 8))
        device(type='cpu')
    """

    return next((weight.device for weight in model.parameters()), torch.device("cpu"))


def clouds_per_pass(points: int, device: torch.device) -> int:
    """Tell how many clouds to give a model at once.

    On a CPU, they are few enough that their features stay in the cache.

    Args:
        points: The points in each cloud.
        device: Where the model runs.

    Returns:
        The batch size.

    Examples:
        >>> pcx.clouds_per_pass(1024, torch.device("cpu"))
        4
    """
    return max(1, POINTS_PER_PASS * (1 if device.type == "cpu" else 16) // points)
