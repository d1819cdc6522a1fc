"""The pictures, charts and tables of a segmentation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.explain import scene_figures
from pcx.figures import Chart, Clouds, Figure, Series, Table, View
from pcx_plugins.interpreters.evaluation.segmentation.scores import iou, overlaps

_UNLABELLED = "no label"

_MOST_MEMBERS = 50


def pictures(run: pcx.Run, rows: pcx.Rows) -> list[Figure]:
    """The prediction, the truth, the mistakes and the confidence, side by side."""
    shown, names, classes = run.examples, tuple(run.data.part_names or ()), rows["classes"]
    points, views = run.points(shown), []

    def add(name: str, values: NDArray[Any], **style: Any) -> None:
        views.append((View(name=name, points=points, values=values[shown], **style), values))

    as_classes = {"quantity": "class", "scale": "categorical", "muted": (_UNLABELLED,)}
    add("Predicted", classes, categories=(*names, _UNLABELLED), **as_classes)
    if "true" in rows:
        true = rows["true"]
        add(
            "True",
            np.where(true < 0, len(names), true),
            categories=(*names, _UNLABELLED),
            **as_classes,
        )
        add(
            "Mistakes",
            ((true != classes) & (true >= 0)).view(np.int8),
            quantity="mistakes",
            scale="categorical",
            categories=("right", "wrong"),
            muted=("right",),
        )
    add("Confidence", rows["confidence"], quantity="probability")
    examples = Clouds(
        title="Classes of the blocks" if run.scenes else "Classes",
        objects=shown,
        views=tuple(view for view, _ in views),
        layout="together",
    )
    return [*scene_figures(run, "Classes", np.arange(len(run.data)), views), examples]


def by_class(counts: NDArray[Any], names: Sequence[str], rows: pcx.Rows) -> list[Figure]:
    right, true, predicted = tally = overlaps(counts)
    ious, labels = iou(tally), np.array(names)
    order = np.argsort(-ious, kind="stable")[: np.isfinite(ious).sum()]
    wrong = counts - np.diag(right)
    pairs = np.argsort(-wrong, axis=None, kind="stable")[: np.count_nonzero(wrong)]
    own, taken = np.unravel_index(pairs, wrong.shape)
    figures: list[Figure] = [
        Chart(
            title="IoU by class",
            caption="The points that are truly of a class and are given it, as a share of those "
            "that are either.",
            kind="bar",
            series=(Series(name="IoU", x=labels[order], y=ious[order]),),
            y_label="intersection over union",
            levels={"mean": float(np.nanmean(ious))},
        ),
        Table(
            title="Scores by class",
            caption="Recall is the share of a class's points that are found. Precision is the "
            "share of the points given a class that truly have it.",
            columns={
                "class": labels[order],
                "IoU": ious[order],
                "recall": (right / true.clip(min=1))[order],
                "precision": (right / predicted.clip(min=1))[order],
                "points": true[order],
            },
        ),
    ]
    columns = {"class": labels[own], "taken for": labels[taken], "points": wrong[own, taken]}
    columns["share of the class"] = wrong[own, taken] / true[own]
    members = _objects_with(pairs, rows, len(names))
    return figures + [Table(title="Confusions", columns=columns, members=members)] * bool(members)


def _objects_with(pairs: NDArray[Any], rows: pcx.Rows, classes: int) -> tuple[NDArray[Any], ...]:
    """For each cell of the confusion matrix, the objects that have most points in it."""
    found: dict[int, list[tuple[int, int]]] = {pair: [] for pair in pairs.tolist()}
    for position, (true, taken) in enumerate(zip(rows["true"], rows["classes"], strict=True)):
        wrong = (true >= 0) & (true != taken)
        cells = np.unique(true[wrong].astype(int) * classes + taken[wrong], return_counts=True)
        for cell, count in zip(*(own.tolist() for own in cells), strict=True):
            found.get(cell, []).append((-count, position))
    return tuple(
        np.array([n for _, n in sorted(own)[:_MOST_MEMBERS]], int) for own in found.values()
    )


def objects(run: pcx.Run, accuracies: NDArray[Any], ious: NDArray[Any]) -> Table:
    """Or the scenes, the worst first."""
    order = np.argsort(accuracies, kind="stable")[: np.isfinite(accuracies).sum()]
    columns = {"accuracy": accuracies[order], "mean IoU": ious[order]}
    if run.scenes and len(run.scenes) < len(run.data):
        ids = np.array([scene.id for scene in run.scenes])
        return Table(title="Scenes", columns={"scene": ids[order], **columns})
    columns = {"object": np.array(run.data.ids)[order], **columns}
    return Table(title="Objects", columns=columns, objects=order, worst_first="accuracy")


def predicted_shares(classes: Sequence[NDArray[Any]], names: Sequence[str]) -> Chart:
    counts = np.sum([np.bincount(own[own >= 0], minlength=len(names)) for own in classes], axis=0)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    series = Series(name="share", x=np.array(names)[order], y=counts[order] / counts.sum())
    return Chart(title="Points by predicted class", kind="bar", series=(series,), y_label="share")
