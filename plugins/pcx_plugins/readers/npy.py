"""NumPy's single arrays."""

from pathlib import Path

import numpy as np

from pcx import Cloud, PcxError, ReadRequest
from pcx_plugins.readers.arrays import from_array, from_named_arrays
from pcx_plugins.readers.common import given_names, read_by_library
from pcx_plugins.readers.labelled_scans import array_companions, with_array_labels


def read(path: Path, request: ReadRequest) -> Cloud:
    """A NumPy array with x, y and z as its first channels or as fields."""
    with read_by_library("a .npy file of plain numbers"):
        # Mapping it checks the header's shape against the size, and never unpickles.
        array = np.lib.format.open_memmap(path, mode="r")
        if names := given_names(request):
            if array.shape[1:] != (len(names),):
                raise PcxError(f"It is shaped {array.shape}, and {len(names)} columns are named.")
            return from_named_arrays(dict(zip(names, array.T, strict=True)), request.fields)
        cloud = from_array(array, request.fields)
    return with_array_labels(cloud, path) if request.fields else cloud


read.companions = array_companions  # type: ignore[attr-defined]
