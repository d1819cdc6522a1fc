"""Fast operators on point clouds, and the tools that they are built with.

Each operator runs compiled loops for float32 on the CPU and plain torch operators otherwise.
"""

from pcx.base.compiling import compiled
from pcx.ops import simd
from pcx.ops.activation import edge_activation, point_activation
from pcx.ops.chamfer_distance import chamfer, squared_gaps
from pcx.ops.cpu import Floats, Integers, on_cpu_path, run_tiles
from pcx.ops.edge_layers import two_edge_layers
from pcx.ops.nearest import nearest_rows
from pcx.ops.neighbors import gather_neighbors, nearest_neighbors
from pcx.ops.ordering import by_cell
from pcx.ops.pointwise import pointwise
from pcx.ops.pooling import max_and_mean
from pcx.ops.subset_maxima import subset_maxima

__all__ = [
    "Floats",
    "Integers",
    "by_cell",
    "chamfer",
    "compiled",
    "edge_activation",
    "gather_neighbors",
    "max_and_mean",
    "nearest_neighbors",
    "nearest_rows",
    "on_cpu_path",
    "point_activation",
    "pointwise",
    "run_tiles",
    "simd",
    "squared_gaps",
    "subset_maxima",
    "two_edge_layers",
]
