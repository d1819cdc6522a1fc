"""The filters whose maps are drawn on each example (Zhao et al., Figs. 3–5)."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

import pcx
from pcx.figures import Clouds, View
from pcx_plugins.interpreters.filters.entropy.formula import FilterStatistics

CAPTION = "caption of "
KINDS = {
    "Fully activated: high mean, low deviation": (1, -1),
    "Partly activated: low mean, high deviation": (-1, 1),
    "High mean, high deviation": (1, 1),
    "Low mean, low deviation": (-1, -1),
}
"""The columns of Fig. 4, with the sign that each gives to the mean and to the deviation."""


def extreme_filters(layer: str, statistics: FilterStatistics) -> dict[str, Tensor]:
    """For each object, its filter of the highest entropy and that of the lowest."""
    return {
        f"{layer}, highest entropy": _best_living(statistics.entropy, statistics),
        f"{layer}, lowest entropy": _best_living(-statistics.entropy, statistics),
    }


def typical_filters(statistics: FilterStatistics) -> dict[str, Tensor]:
    """For each object and kind, a different filter: the one that ranks farthest that way."""
    mean, deviation = (
        values.masked_fill(statistics.dead, -torch.inf).argsort(1).argsort(1).float()
        for values in (statistics.mean, statistics.deviation)
    )
    middle = (statistics.dead.sum(1, keepdim=True) + mean.shape[1] - 1) / 2
    chosen, taken = {}, torch.zeros_like(mean)
    for kind, (of_mean, of_deviation) in KINDS.items():
        merit = torch.minimum(of_mean * (mean - middle), of_deviation * (deviation - middle))
        chosen[kind] = _best_living(merit - taken, statistics)
        taken = taken.scatter(1, chosen[kind][:, None], mean.shape[1])
    return chosen


def _best_living(merit: Tensor, statistics: FilterStatistics) -> Tensor:
    return merit.masked_fill(statistics.dead, -torch.inf).argmax(1)


def captions(chosen: Tensor, statistics: FilterStatistics) -> list[str]:
    columns = (values.gather(1, chosen[:, None])[:, 0].tolist() for values in statistics[:3])
    return [
        f"filter {number}: entropy {entropy:.3f}, mean {mean:.2g}, deviation {deviation:.2g}"
        for number, entropy, mean, deviation in zip(chosen.tolist(), *columns, strict=True)
    ]


def example_figures(
    run: pcx.Run, layers: Sequence[str], maps: Mapping[str, Any]
) -> tuple[Clouds, Clouds]:
    """The typical filters are those of the last of the layers."""
    points = run.points(run.examples)

    def views(layer_of: Mapping[str, str]) -> tuple[View, ...]:
        return tuple(
            View(
                name=name,
                points=points,
                values=maps[name],
                quantity=f"{layer} activation",
                captions=tuple(maps[CAPTION + name]),
            )
            for name, layer in layer_of.items()
        )

    return (
        Clouds(
            title=f"Fully and partly activated filters of {layers[-1]}",
            caption="Each object's clearest filter of each kind, by the mean and the standard "
            "deviation of its map. Zhao et al. find the last kind of least use.",
            objects=run.examples,
            views=views(dict.fromkeys(KINDS, layers[-1])),
            layout="together",
        ),
        Clouds(
            title="Filters with the highest and the lowest entropy",
            caption="Chosen for each object, leaving out filters that are constant on it.",
            objects=run.examples,
            views=views(
                {
                    name: name.rpartition(", ")[0]
                    for name in maps
                    if name not in KINDS and not name.startswith(CAPTION)
                }
            ),
        ),
    )
