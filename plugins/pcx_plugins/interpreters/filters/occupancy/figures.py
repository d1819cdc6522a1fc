"""Two fields on a lattice, drawn so that one can see inside."""

from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt

from pcx.figures import Chart, Clouds, Series, View
from pcx_plugins.interpreters.filters.occupancy.lattice import Grid, Lattice

_NODES_DRAWN = 6000


def lattice_clouds(nodes: Any, density: Grid, features: Grid, occupied: Any) -> list[Clouds]:
    def view(quantity: str, values: Grid, chosen: Any) -> View:
        return View(
            name=quantity.capitalize(),
            points=nodes[chosen].reshape(1, -1, 3),
            values=values[chosen].reshape(1, -1).astype(np.float32),
            quantity=quantity,
            emphasis=True,
        )

    grids = {"density": density, "combined features": features}
    dense = tuple(np.argwhere(occupied)[:: 1 + occupied.sum() // (3 * _NODES_DRAWN)].T)
    thinned = (slice(None, None, round(len(nodes) / _NODES_DRAWN ** (1 / 3)) or 1),) * 3
    middle = [round(np.average(axis, weights=density)) for axis in np.indices(density.shape)]
    return [
        Clouds(
            title="Density and combined features",
            caption="The occupied nodes, and an even selection of all the lattice's nodes.",
            names=("lattice",),
            views=(view("density", density, dense), view("combined features", features, thinned)),
            layout="together",
        ),
        Clouds(
            title="Cuts through the middle",
            caption="Three planes of the lattice that meet at the mean of the points.",
            names=("across x", "across y", "across z"),
            views=tuple(_cuts(name, nodes, grid, middle) for name, grid in grids.items()),
            layout="together",
        ),
    ]


def _cuts(quantity: str, nodes: Any, values: Grid, middle: list[int]) -> View:
    points, colors = (
        np.stack([grid.take(place, axis) for axis, place in enumerate(middle)])
        for grid in (nodes, values.astype(np.float32))
    )
    return View(
        name=quantity.capitalize(),
        points=points.reshape(3, -1, 3),
        values=colors.reshape(3, -1),
        quantity=quantity,
    )


def distance_profile(lattice: Lattice, features: Grid, occupied: Any) -> Chart:
    steps = distance_transform_edt(~occupied).round().astype(np.int64).ravel()
    present, sizes = np.unique(steps, return_counts=True)
    means = np.bincount(steps, features.ravel())[present] / sizes
    return Chart(
        title="Combined features away from the objects",
        kind="line",
        series=(Series(name="mean", x=present * lattice.step, y=means),),
        x_label="distance from the nearest occupied node",
        y_label="combined features",
    )
