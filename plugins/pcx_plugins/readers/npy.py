"""NumPy's single arrays."""

from pathlib import Path

import numpy as np

from pcx import Cloud, ReadRequest
from pcx_plugins.readers.arrays import from_array
from pcx_plugins.readers.common import read_by_library


def read(path: Path, request: ReadRequest) -> Cloud:
    """A NumPy array with x, y and z as its first channels or as fields."""
    with read_by_library("a .npy file of plain numbers"):
        # Mapping it checks the header's shape against the size, and never unpickles.
        return from_array(np.lib.format.open_memmap(path, mode="r"), request.fields)
