"""Points and their fields on the surface of a mesh."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.base.compiling import compiled
from pcx.base.errors import PcxError
from pcx.contracts.reader import Cloud, Floats, Integers


def points_on_mesh(mesh: Cloud, count: int, seed: int, *, normals: bool) -> Cloud:
    """Spread evenly by area. A face with a vertex that is not finite has none."""
    assert mesh.triangles is not None
    areas = _running_areas(mesh.points, mesh.triangles)
    if not areas[-1] > 0:
        raise PcxError("It is a mesh with no area. Mend its faces, or save only its points.")
    place, u, v = np.random.default_rng(seed).random((3, count, 1))
    corners = mesh.triangles[np.searchsorted(areas / areas[-1], place[:, 0], "right")]
    a, b, c = mesh.points[corners.T]
    folded = u + v > 1
    u, v = abs(u - folded), abs(v - folded)
    weights = np.hstack([1 - u - v, u, v])
    fields = {name: _blended(values, corners, weights) for name, values in mesh.fields.items()}
    if normals:
        fields["normal"] = _unit(fields.get("normal", np.cross(b - a, c - a)))
    return replace(mesh, points=a + u * (b - a) + v * (c - a), triangles=None, fields=fields)


def vertex_normals(vertices: Floats, triangles: Integers) -> Floats:
    """The mean of the normals of a vertex's faces, weighted by their areas."""
    a, b, c = vertices[triangles.T]
    of_corners = np.cross(b - a, c - a).repeat(3, axis=0)
    sums = [np.bincount(triangles.ravel(), axis, len(vertices)) for axis in of_corners.T]
    return _unit(np.column_stack(sums))


def _blended(values: NDArray[Any], corners: Integers, weights: Floats) -> NDArray[Any]:
    """Whole numbers, such as labels, come from the nearest corner."""
    if values.dtype.kind != "f":
        return np.asarray(values[corners[np.arange(len(corners)), weights.argmax(1)]])
    return np.asarray(np.einsum("nc,nc...->n...", weights, values[corners]))


def _unit(vectors: NDArray[Any]) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float64)


@compiled
def _running_areas(vertices: Floats, triangles: Integers) -> Floats:
    """Twice the area up to and including each triangle."""
    areas, total = np.empty(len(triangles)), 0.0
    for face in range(len(triangles)):
        a, b, c = triangles[face, 0], triangles[face, 1], triangles[face, 2]
        square = 0.0
        for i, j in ((0, 1), (1, 2), (2, 0)):
            forward = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            backward = (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            square += (forward - backward) ** 2
        total += np.sqrt(square) if np.isfinite(square) else 0.0
        areas[face] = total
    return areas
