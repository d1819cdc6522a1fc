"""What the bundled plugins tell pcx, besides the parts that their entry points name."""

from collections.abc import Sequence

import pcx
from pcx_plugins.datasets.modelnet_names import MODELNET10


@pcx.hookimpl
def pcx_defaults() -> dict[str, str]:
    return {"model": "dgcnn", "dataset": "shapes"}


@pcx.hookimpl
def pcx_swaps_axes(class_names: Sequence[str]) -> bool:
    """ModelNet's y-up releases are its z-up meshes with y and z swapped.

    Turned instead, its objects face backwards, which costs a published PointNet 13 points.
    """
    return set(class_names) >= set(MODELNET10)
