"""Deletion and insertion (Petsiuk et al. 2018), with points that really leave and arrive."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import pcx
from pcx import ops
from pcx.explain import Subsets, Target, measure, selected, shortcut_layer


def radius(inputs: Tensor) -> Tensor:
    """The baseline that never looks at the model: each point's distance from the centroid."""
    points = inputs[..., :3]
    return (points - points.mean(1, keepdim=True)).square().sum(2).sqrt()


def ranking(values: Tensor, generator: torch.Generator) -> Tensor:
    """Each cloud's rows from the highest value down. Chance settles ties, not the file's order."""
    shuffle = torch.rand(values.shape, generator=generator).argsort(1).to(values.device)
    order = values.take_along_dim(shuffle, dim=1).argsort(dim=1, descending=True, stable=True)
    return shuffle.take_along_dim(order, dim=1)


def nearness_to_region(inputs: Tensor, region: Tensor) -> Tensor:
    """In place of `radius` for a target with a region: minus the distance from that region."""
    points = inputs[..., :3]
    gaps = [
        ops.squared_gaps(own[None], own[None, inside])[0]
        for own, inside in zip(points, region, strict=True)
    ]
    return -torch.stack(gaps).sqrt()


def step_sizes(points: int, steps: int, staying: int = 0) -> list[int]:
    """How many points each step has. A model takes no empty cloud, so one point stands for none."""
    return [max(1, staying + round((points - staying) * step / steps)) for step in range(steps)]


def insertion_curves(
    run: pcx.Run, inputs: Tensor, target: Target, order: Tensor, steps: int
) -> NDArray[Any]:
    """(M, steps): the target on the first 0, 1/steps, ... of the points in `order`.

    A region's points are always there. The whole cloud, with which every curve ends, is left to
    the caller.
    """
    if target.region is not None and len(inputs) > 1:
        each = zip(inputs.split(1), target.each(len(inputs)), order.split(1), strict=True)
        return np.vstack([insertion_curves(run, *one, steps) for one in each])
    staying = 0
    if target.region is not None:
        inside = target.region.take_along_dim(order, dim=1)
        order, staying = torch.cat([order[inside], order[~inside]])[None], int(inside.sum())
    subsets = (order[:, :size] for size in step_sizes(inputs.shape[1], steps, staying))
    curves = [
        measure(run, selected(inputs, rows), target.on_rows(rows), "probability")
        for rows in subsets
    ]
    return torch.stack(curves, dim=1).numpy(force=True)


def curves_in_orders(
    run: pcx.Run, inputs: Tensor, target: Target, orders: Sequence[Tensor], steps: int
) -> NDArray[Any]:
    """(orders, M, steps): `insertion_curves` for each order."""
    curves, task = list[Any](), "Deletion and insertion"
    if not shortcut_layer(run, target.signal):
        for order in orders:
            curves.append(insertion_curves(run, inputs, target, order, steps))
            run.progress(task, len(curves), len(orders))
        return np.array(curves)
    ends = torch.tensor(step_sizes(inputs.shape[1], steps), device=inputs.device)[:, None]
    places = torch.stack(list(orders), 1).argsort(2)
    for cloud, own, ranks in zip(inputs, target.each(len(inputs)), places, strict=True):
        subsets = Subsets(run, cloud, own)
        curves.append(
            [subsets.values(one < ends, "probability").numpy(force=True) for one in ranks]
        )
        run.progress(task, len(curves), len(inputs))
    return np.array(curves).swapaxes(0, 1)


def patch_order(values: Tensor, labels: Tensor, generator: torch.Generator) -> Tensor:
    """Each cloud's rows, patch by patch, from the patch with the highest mean value down."""
    members = torch.nn.functional.one_hot(labels).to(values)
    means = (members * values[..., None]).sum(1) / members.sum(1)
    places = ranking(means, generator).argsort(1).take_along_dim(labels, dim=1)
    return places.argsort(dim=1, stable=True)


def areas(curves: NDArray[Any]) -> NDArray[np.float64]:
    """Under each curve, over the shares from 0 to 1."""
    return np.asarray(np.trapezoid(curves, dx=1 / (curves.shape[1] - 1), axis=1), np.float64)
