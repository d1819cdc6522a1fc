"""HDF5, through h5py."""

from pathlib import Path
from typing import Any

import h5py

from pcx import Cloud, ReadRequest
from pcx_plugins.readers.arrays import from_named_arrays
from pcx_plugins.readers.common import read_by_library


def read(path: Path, request: ReadRequest) -> Cloud:
    """One cloud or mesh in an HDF5 file."""
    arrays: dict[str, Any] = {}

    def collect(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            arrays[name] = item

    with read_by_library("an HDF5 file"), h5py.File(path, "r") as file:
        file.visititems(collect)
        return from_named_arrays(arrays, request.fields)
