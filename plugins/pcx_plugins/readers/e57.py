"""ASTM's E57, through pye57."""

from pathlib import Path

from pcx import Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import check_size, concatenated, optional, read_by_library, stacked


def read(path: Path, request: ReadRequest) -> Cloud:
    """All the scans of an E57 file, each moved by its pose. It needs the extra `e57`."""
    pye57, scans = optional("pye57", "e57"), []
    with read_by_library("an E57 file"), pye57.E57(str(path)) as file:
        check_size(sum(file.get_header(index).point_count for index in range(file.scan_count)))
        for index in range(file.scan_count):
            columns = file.read_scan(
                index, intensity=request.fields, colors=request.fields, ignore_missing_fields=True
            )
            points = stacked([columns.pop(f"cartesian{axis}") for axis in "XYZ"])
            scans.append(Cloud(points, fields=columns))
    if not scans:
        raise PcxError("It holds no points.")
    return concatenated(scans)
