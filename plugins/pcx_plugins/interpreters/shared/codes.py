"""Latent codes: whose they are, and what they decode to."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

import pcx

Codes = NDArray[np.floating[Any]]
"""(objects, L)."""


def decoded(run: pcx.Run, codes: ArrayLike) -> Tensor:
    """(..., L) codes → (..., M, 3) points."""
    latent = torch.as_tensor(np.asarray(codes), dtype=torch.float32, device=run.device)
    points = run.model.decode(latent.reshape(-1, latent.shape[-1]))
    return points.reshape(*latent.shape[:-1], -1, 3)


def nearest_first(codes: Codes, code: Codes) -> NDArray[np.int64]:
    return np.argsort(np.linalg.norm(codes - code, axis=1), kind="stable")


def most_typical(codes: Codes) -> int:
    return int(nearest_first(codes, codes.mean(0))[0])


def position_of(run: pcx.Run, object_id: str) -> int:
    if object_id not in (ids := list(run.data.ids)):
        raise pcx.unknown("object", object_id, ids)
    return ids.index(object_id)


def require_several(run: pcx.Run, who: str) -> None:
    if len(run.data) < 2:
        raise pcx.PcxError(f"{who} compares objects, and is given one. Give --data several.")


def variable_name(variable: int) -> str:
    return f"z{variable}"
