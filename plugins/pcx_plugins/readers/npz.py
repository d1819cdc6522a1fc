"""NumPy's archives."""

from pathlib import Path

import numpy as np

from pcx import Cloud, ReadRequest
from pcx_plugins.readers.arrays import from_named_arrays
from pcx_plugins.readers.common import read_by_library


def read(path: Path, request: ReadRequest) -> Cloud:
    """One cloud or mesh in a NumPy archive."""
    with (
        read_by_library("an .npz file of plain arrays"),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
    ):
        return from_named_arrays(archive, request.fields)
