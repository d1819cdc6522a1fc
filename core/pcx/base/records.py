"""The base of everything that a result holds: immutable, validated, and numpy only."""

import hashlib
from typing import Annotated, Any

import numpy as np
import pydantic
from numpy.typing import NDArray


class Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )


def _validate(value: Any, info: pydantic.ValidationInfo) -> NDArray[Any]:
    if isinstance(value, dict) and info.context is not None:
        value = info.context[value["array"]]
    array: NDArray[Any] = value.numpy(force=True) if hasattr(value, "numpy") else np.asarray(value)
    if array.dtype.kind not in "biufU":
        raise ValueError(f"an array must hold only numbers or only text, not {array.dtype}")
    return array


def _serialize(array: NDArray[Any], info: pydantic.SerializationInfo) -> Any:
    """Given a dict as context, put the array there under its hash, so equal ones are shared."""
    if info.context is None:
        return array.tolist() if info.mode_is_json() else array
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    key = digest.hexdigest()[:20]
    info.context[key] = array
    return {"array": key}


Array = Annotated[Any, pydantic.PlainValidator(_validate), pydantic.PlainSerializer(_serialize)]
"""Takes a tensor, a list or an array, and holds a numpy array."""
