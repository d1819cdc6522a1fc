"""Adds up the run's maps by labelled part, and by class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Chart, Figure, Series, Table
from pcx_plugins.interpreters.shared.parts import part_names
from pcx_plugins.interpreters.shared.significance import margin


def amounts(result: pcx.Result, name: str) -> NDArray[Any]:
    """A map in a form that adds up. All the points of a patch carry the whole patch's value."""
    values = result.maps[name].values.astype(np.float64)
    if name != "values" or "patches" not in result.arrays:
        return np.asarray(values)
    patches = result.arrays["patches"].astype(np.int64) + 1
    return np.asarray(values / [np.bincount(own)[own] for own in patches])


class Regions:
    """Which labelled parts the run's other maps point to, overall and in each class."""

    title = "Maps by part"
    about = "The other maps of this run, summed over each labelled part."
    yardstick = "A part stands out if its share of a map is larger than its share of the points."
    many_objects = True
    needs = frozenset({"parts"})
    merges = ()
    last = True

    class Options(pcx.Options):
        maps: tuple[str, ...] = ()
        """The maps to add up, such as occlusion or segmentation.point_confidence. By default
        they are those of all the run's explanations."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run = options, run

    def update(self, trace: pcx.Trace) -> None:
        pass

    def result(self) -> pcx.Result:
        metrics, arrays, findings, figures = dict[str, float](), dict[str, Any](), [], []
        chosen = self._chosen()
        labels = {
            title: np.asarray(self.run.data.batch(result.maps[name].objects).parts)
            for title, (result, name) in chosen.items()
        }
        parts = np.unique(np.concatenate([own[own >= 0] for own in labels.values()]))
        if not len(parts):
            raise pcx.PcxError("None of the explained points has a part label.")
        arrays["parts"] = names = np.array(part_names(self.run, parts))
        for title, (result, name) in chosen.items():
            objects, values = result.maps[name].objects, amounts(result, name)
            masks = (labels[title] == part for part in parts)
            by_part = np.array([[(values * mask).sum(1), mask.mean(1)] for mask in masks])
            sums, sizes = by_part.transpose(1, 2, 0)
            metrics |= {
                f"{title}.{part}": mean for part, mean in zip(names, sums.mean(0), strict=True)
            }
            arrays |= {title: sums, f"{title}.objects": objects}
            findings.append(_finding(title, names, sums, sizes.mean(0)))
            figures += self._figures(title, names, objects, sums, sizes.mean(0))
        return pcx.Result(
            metrics=metrics,
            meanings=dict.fromkeys(metrics, "the map's sum over that part, in the mean object"),
            findings=tuple(findings),
            figures=tuple(figures),
            arrays=arrays,
        )

    def _chosen(self) -> dict[str, tuple[pcx.Result, str]]:
        every = {
            f"{interpreter}.{name}".removesuffix(".values"): (result, name)
            for interpreter, result in self.run.results.items()
            for name in result.maps
        }
        wanted = [title.removesuffix(".values") for title in self.options.maps]
        for title in set(wanted) - every.keys():
            raise pcx.unknown("map", title, every)
        wanted = wanted or [t for t, (result, n) in every.items() if result.maps[n].is_attribution]
        if not wanted:
            raise pcx.PcxError(
                "`regions` adds up the maps of other interpreters, and this run has none. Add one, "
                "such as --interpreter integrated-gradients or --interpreter occlusion."
            )
        return {title: every[title] for title in wanted}

    def _figures(
        self,
        title: str,
        names: NDArray[Any],
        objects: NDArray[Any],
        sums: NDArray[Any],
        sizes: NDArray[Any],
    ) -> list[Figure]:
        margins = margin(sums) if len(sums) > 1 else None
        of_parts = dict(zip(names.tolist(), sums.T, strict=True))
        figures: list[Figure] = [
            Chart(
                title=f"{title} by part",
                caption=f"Means over {len(sums):,} objects, with 95% intervals.",
                kind="bar",
                series=(Series(name=title, x=names, y=sums.mean(0), error=margins),),
                y_label="sum over the part",
            ),
            Table(
                title=f"Parts in {title}",
                caption="A large part has a large sum by its size alone. Compare the two shares.",
                columns={
                    "part": names,
                    "mean sum": sums.mean(0),
                    "share of the map": _shares(sums),
                    "share of the points": sizes,
                    "share of objects where it is positive": (sums > 0).mean(0),
                },
            ),
        ]
        data = self.run.data
        if data.labels is not None and len(classes := np.unique(data.labels[objects])) > 1:
            members = data.labels[objects] == classes[:, None]
            columns = {"class": np.take(data.class_names or range(classes.max() + 1), classes)}
            columns["objects"] = members.sum(1)
            columns |= {
                f"sum over {n}": members @ own / members.sum(1) for n, own in of_parts.items()
            }
            figures.append(Table(title=f"{title} by class", columns=columns))
        columns = {"object": np.array(data.ids)[objects]}
        columns |= {f"sum over {name}": own for name, own in of_parts.items()}
        return [*figures, Table(title=f"{title} by object", columns=columns, objects=objects)]


def _shares(sums: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.abs(sums).sum(0) / (np.abs(sums).sum() or 1))


def _finding(title: str, names: NDArray[Any], sums: NDArray[Any], sizes: NDArray[Any]) -> str:
    means = sums.mean(0)
    high, low, dense = means.argmax(), means.argmin(), (_shares(sums) / sizes.clip(1e-9)).argmax()
    return (
        f"In {title}, the highest sum is that of {names[high]} ({means[high]:+.3g} an object), and "
        f"the lowest that of {names[low]} ({means[low]:+.3g}). For its size, {names[dense]} counts "
        f"most: it has {sizes[dense]:.0%} of the points and {_shares(sums)[dense]:.0%} of the map."
    )
