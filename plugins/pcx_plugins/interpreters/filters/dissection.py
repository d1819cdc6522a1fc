"""Each feature's overlap with each labelled part, after Bau et al.'s network dissection."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import pcx
from pcx.explain import LayerOptions, one_layer
from pcx.figures import Chart, Clouds, Series, Table, View
from pcx_plugins.interpreters.shared.feature_maps import Feature, feature_views
from pcx_plugins.interpreters.shared.parts import part_names

_COORDINATES = ("+x", "+y", "+z", "−x", "−y", "−z", "radius")
_PARTS_DRAWN = 12
_MEANINGS = {
    "iou": "mean over parts of the best feature's intersection over union with the part",
    "coordinate": "the same for the best plain coordinate, which has learned nothing",
    "chance": "the same for points picked at random",
}


def hits(values: NDArray[Any], ordered: NDArray[Any], part: NDArray[np.bool_]) -> NDArray[Any]:
    """For (C, N) features and a part of n points: how many of each one's top n are in it.

    Ties at the threshold count by their expected share, so a constant feature scores at chance.
    """
    size, inside = np.count_nonzero(part), values[:, part]
    threshold = ordered[:, -size, None]
    above, tied = _count(ordered[:, -size:] > threshold), _count(ordered == threshold)
    return np.asarray(
        _count(inside > threshold) + _count(inside == threshold) * (size - above) / tied
    )


def _count(mask: NDArray[np.bool_]) -> NDArray[Any]:
    return np.asarray(mask.view(np.uint8).sum(1, dtype=np.int32))


def iou(shared: Any, size: Any) -> Any:
    """Of two sets of that size."""
    return shared / (2 * size - shared)


class Dissection:
    """Which features pick out which labelled parts, against chance and plain coordinates."""

    title = "Features and labelled parts"
    about = (
        "For each labelled part, the feature whose highest points overlap it most, by "
        "intersection over union (IoU)."
    )
    yardstick = (
        "A feature has learned a part only if it clearly beats both chance and the best plain "
        "coordinate."
    )
    many_objects = True
    needs = frozenset({"features", "parts"})
    merges = ("sums",)
    Options = LayerOptions

    def __init__(self, options: LayerOptions, run: pcx.Run) -> None:
        self.run, self.layer = run, one_layer(run, options)
        # For each part: its points, the hits by chance, each coordinate's, and each feature's.
        self.sums = pcx.Sums()

    def update(self, trace: pcx.Trace) -> None:
        assert trace.batch.parts is not None
        points = trace.batch.points
        radius = (points - points.mean(1, keepdim=True)).norm(dim=2, keepdim=True)
        maps = torch.cat([m.mT for m in (points, -points, radius, trace.features[self.layer])], 1)
        for values, parts in zip(
            maps.numpy(force=True), trace.batch.parts.numpy(force=True), strict=True
        ):
            ordered = np.sort(values, axis=1)
            for part, size in zip(*np.unique(parts[parts >= 0], return_counts=True), strict=True):
                found = hits(values, ordered, parts == part)
                self.sums.add(**{str(part): np.concatenate([[size, size**2 / len(parts)], found])})

    def result(self) -> pcx.Result:
        if not (parts := sorted(map(int, self.sums))):
            raise pcx.PcxError(f"No point of {self.run.data.name} has a part label of 0 or more.")
        sums, names = (
            np.array([self.sums[str(part)] for part in parts]),
            part_names(self.run, parts),
        )
        chance, plain, learned = np.split(
            iou(sums[:, 1:], sums[:, :1]), [1, 1 + len(_COORDINATES)], 1
        )
        best = [Feature(self.layer, channel) for channel in learned.argmax(1).tolist()]
        scores = {"iou": learned.max(1), "coordinate": plain.max(1), "chance": chance[:, 0]}
        chart = Chart(
            title="Overlap with each part",
            kind="bar",
            series=(
                Series(name="best feature", x=names, y=scores["iou"]),
                Series(name="best coordinate", x=names, y=scores["coordinate"]),
                Series(name="chance", x=names, y=scores["chance"], muted=True),
            ),
            y_label="intersection over union",
        )
        by_part = {"part": names, "best feature": list(map(str, best))} | scores
        by_part["best coordinate"] = np.take(_COORDINATES, plain.argmax(1))
        features = [str(Feature(self.layer, channel)) for channel in range(learned.shape[1])]
        by_feature = {"feature": features} | {
            f"iou {n}": v for n, v in zip(names, learned, strict=True)
        }
        wins = np.count_nonzero(scores["iou"] > scores["coordinate"])
        top = int(np.argmax(scores["iou"] - scores["chance"]))
        return pcx.Result(
            metrics={name: values.mean() for name, values in scores.items()},
            meanings=_MEANINGS,
            findings=(
                f"The clearest match is {best[top]} with {names[top]}: an overlap of "
                f"{scores['iou'][top]:.2f}, where chance gives {scores['chance'][top]:.2f}.",
                f"For {wins or 'none'} of the {len(parts)} parts, a feature of {self.layer} "
                "does better than every plain coordinate.",
            ),
            figures=(
                chart,
                self._clouds(best, names, np.argsort(scores["chance"] - scores["iou"])),
                Table(title="Parts", columns=by_part),
                Table(title="Features", columns=by_feature),
            ),
            arrays={"iou": learned.T, "chance": scores["chance"], "parts": names},
        )

    def _clouds(self, best: list[Feature], names: list[str], order: NDArray[Any]) -> Clouds:
        shown, drawn = self.run.examples, order[:_PARTS_DRAWN]
        batch = self.run.data.batch(shown)
        present, positions = np.unique(np.asarray(batch.parts), return_inverse=True)
        parts = View(
            name="Parts",
            points=batch.points,
            values=positions.astype(np.int16),
            quantity="part",
            scale="categorical",
            categories=tuple(part_names(self.run, present)),
        )
        titles = [f"{best[part]}: {names[part]}" for part in drawn]
        views = feature_views(self.run, shown, [best[part] for part in drawn], titles)
        return Clouds(
            title="Each part's best feature",
            caption="Every one is drawn on every object, whether or not that has the part.",
            objects=shown,
            views=(parts, *views),
        )
