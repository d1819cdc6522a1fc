"""glTF and GLB, through trimesh."""

from pathlib import Path
from typing import Any

import numpy as np

from pcx import Cloud, PcxError, ReadRequest
from pcx_plugins.readers.common import concatenated, optional, read_by_library


def read(path: Path, request: ReadRequest) -> Cloud:
    """A glTF scene's meshes or points, each where the scene puts it. It needs the extra `gltf`."""
    trimesh = optional("trimesh", "gltf")
    with read_by_library("a glTF file"):
        parts = trimesh.load_scene(path, process=False, skip_materials=True).dump()
        meshes = [part for part in parts if isinstance(part, trimesh.Trimesh)]
        clouds = [part for part in parts if isinstance(part, trimesh.PointCloud)]
        pieces = [_piece(mesh, mesh.faces) for mesh in meshes] or [_piece(c, None) for c in clouds]
    if not pieces:
        raise PcxError("It holds no mesh and no points.")
    return concatenated(pieces)


def _piece(part: Any, faces: Any) -> Cloud:
    has_colors = part.visual.kind == "vertex" and len(part.visual.vertex_colors)
    return Cloud(
        np.array(part.vertices, np.float64),
        None if faces is None else np.array(faces, np.int64),
        {"color": np.array(part.visual.vertex_colors)} if has_colors else {},
    )
