"""VTK's legacy and XML files, through pyvista."""

import re
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pyvista
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from pcx import Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import Integers, check_size, read_by_library, unknown_vertices
from pcx_plugins.readers.vtk_legacy import check_cell_lists

_READERS = {
    ".vtk": vtkDataSetReader,
    ".vtp": vtkXMLPolyDataReader,
    ".vtu": vtkXMLUnstructuredGridReader,
}
# VTK has one error log for the whole process.
_ONE_AT_A_TIME = threading.Lock()
_CLAIM = re.compile(rb'(?:^POINTS +|NumberOf[A-Za-z]+=")(\d{1,30})', re.M)


def read(path: Path, request: ReadRequest) -> Cloud:
    """VTK's legacy and XML files, with their point data. A volume gives its outer surface."""
    with path.open("rb") as file:
        check_size(max(map(int, _CLAIM.findall(file.read(1 << 16))), default=0))
    if path.suffix.lower() == ".vtk":
        check_cell_lists(path.read_bytes())
    # pyvista's own readers would write to the host's log.
    reader: Any = _READERS[path.suffix.lower()]()
    reader.SetFileName(str(path))
    with _ONE_AT_A_TIME, read_by_library("a VTK file"), pyvista.vtk_verbosity("off"):
        # VTK only logs that a file is cut, and returns what it has.
        with pyvista.VtkErrorCatcher(send_to_logging=False) as log:
            reader.Update()
        if log.events or reader.GetOutput() is None:
            raise ValueError(" ".join(log.events[0].alert.split()) if log.events else "no data set")
        data = pyvista.wrap(reader.GetOutput())
        points = np.array(data.points, np.float64).reshape(-1, 3)
        stored = {name: np.array(own) for name, own in data.point_data.items() if request.fields}
        fields = {name: own for name, own in stored.items() if own.dtype.kind in "biuf"}
        return Cloud(points, _triangles(data) if len(points) else None, fields)


def _triangles(data: Any) -> Integers | None:
    """Of the polygons, or of the outside of a volume. None if there are only points and lines."""
    if isinstance(data, pyvista.PolyData):
        cells = [data.GetPolys(), data.GetStrips(), data.GetLines(), data.GetVerts()]
    else:
        cells = [data.GetCells()] if isinstance(data, pyvista.UnstructuredGrid) else []
    for array in cells:  # VTK's filters trust these, and would crash.
        corners = pyvista.convert_array(array.GetConnectivityArray())
        if not array.IsValid() or unknown_vertices(corners, data.n_points).any():
            raise PcxError("It is damaged: its cells do not fit its points. Export it again.")
    data.clear_data()
    data.point_data["row"] = np.arange(data.n_points)
    surface = vtkGeometryFilter()
    surface.SetInputData(data)
    surface.Update()
    mesh = pyvista.wrap(surface.GetOutput())
    if mesh.n_cells == mesh.n_verts + mesh.n_lines:
        return None
    mesh = mesh.triangulate()
    return np.asarray(mesh.point_data["row"][mesh.regular_faces.reshape(-1, 3)], np.int64)
