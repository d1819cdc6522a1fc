"""What the concepts come to: their examples, the classes that rest on them, and their parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Clouds, Figure, Table, View
from pcx_plugins.interpreters.shared.parts import part_names
from pcx_plugins.interpreters.shared.significance import sample_statement

_CLEAREST, _LEADING, _CLASSES_TOLD = 4, 4, 3
_MEANINGS = {
    "stability": "mean IoU of a concept with its match under another seed and other points",
    "explained": "R² with which an object's concepts foretell the model's output",
    "part_iou": "mean IoU over the labelled parts, when each concept is given its commonest part",
}


@dataclass(frozen=True)
class Found:
    objects: NDArray[np.int64]
    rows: pcx.Rows
    """For each object: its points' `concepts`, and each concept's `shares` and `clarity`."""
    stability: NDArray[np.float64]
    explained: float | None
    falls: NDArray[np.float64]
    """(tested objects, concepts)."""
    groups: NDArray[np.str_]
    """Each tested object's class."""
    quantity: str


def part_overlap(shared: NDArray[Any]) -> NDArray[np.float64]:
    """Each part's IoU with the concepts that lie mostly in it, from (concepts, parts) counts."""
    given = shared.argmax(1)[:, None] == np.arange(shared.shape[1])
    hits = (shared * given).sum(0)
    return np.asarray(hits / (shared.sum(1) @ given + shared.sum(0) - hits))


def concept_result(run: pcx.Run, layer: str, found: Found) -> pcx.Result:
    objects, concepts = found.objects, found.rows["concepts"]
    names = tuple(f"concept {number}" for number in range(len(found.stability)))
    clearest = np.argsort(-found.rows["clarity"], axis=0, kind="stable").T
    metrics: dict[str, float] = {"stability": found.stability.mean()}
    columns: dict[str, Any] = {
        "concept": names,
        "share of the points": found.rows["shares"].mean(0),
    }
    arrays = {"stability": found.stability, "shares": found.rows["shares"]}
    findings = [
        f"Of the {len(names)} concepts in {layer}, {(found.stability > 0.5).sum()} return under "
        "another seed."
    ]
    figures: list[Figure] = [
        _examples(run, objects, concepts, clearest[:, :_CLEAREST], names),
        _on_objects(run, objects, concepts, names),
    ]
    if found.explained is not None:
        metrics["explained"] = found.explained
        findings[0] += (
            f" Together they explain {max(found.explained, 0):.0%} of the output's variance."
        )
    if len(found.falls):
        classes = np.unique(found.groups)
        importance = np.array([found.falls[found.groups == name].mean(0) for name in classes])
        arrays |= {"importance": importance, "classes": classes}
        columns["importance"] = found.falls.mean(0)
        table = _by_class(found, classes, importance)
        leaders = np.argsort(-importance.max(1), kind="stable")[:_CLASSES_TOLD]
        findings += [f"{classes[n]} = {table.columns['rests on'][n]}." for n in leaders]
        figures.append(table)
    if run.data.parts is not None and (parts := run.data.batch(objects).parts) is not None:
        known = parts.numpy() >= 0
        present, labels = np.unique(parts.numpy()[known], return_inverse=True)
        if len(present):
            shared = np.zeros((len(names), len(present)), np.int64)
            np.add.at(shared, (concepts[known], labels), 1)
            arrays["part_iou"] = ious = part_overlap(shared)
            metrics["part_iou"] = ious.mean()
            columns["commonest part"] = part_names(run, present[shared.argmax(1)])
            columns["its share"] = shared.max(1) / shared.sum(1).clip(min=1)
            findings.append(f"They match the labelled parts with a mean IoU of {ious.mean():.2f}.")
    figures.append(
        Table(
            title="Concepts",
            caption="A row opens the objects that show the concept most clearly.",
            columns=columns | {"stability": found.stability},
            members=tuple(objects[clearest[:, :20]]),
        )
    )
    findings.append(
        f"They are found on {sample_statement(run, len(objects), 'concepts.objects')}, and removed "
        f"from {len(found.falls):,} objects (concepts.tested)."
    )
    return pcx.Result(
        metrics=metrics,
        meanings={name: _MEANINGS[name] for name in metrics},
        findings=tuple(findings),
        figures=tuple(figures),
        maps={"point_concepts": pcx.PointMap(values=concepts, objects=objects)},
        arrays=arrays,
    )


def _by_class(found: Found, classes: NDArray[np.str_], importance: NDArray[Any]) -> Table:
    def leading(falls: NDArray[Any]) -> str:
        best = [n for n in np.argsort(-falls)[:_LEADING] if falls[n] > max(falls.max(), 0) / 10]
        return " + ".join(f"concept {n} ({falls[n]:.2g})" for n in best) or "no single concept"

    return Table(
        title="What each class rests on",
        caption=f"In brackets: the mean fall in {found.quantity} without the concept's points.",
        columns={
            "class": classes,
            "rests on": list(map(leading, importance)),
            "objects tested": [(found.groups == name).sum() for name in classes],
        },
    )


def _examples(
    run: pcx.Run,
    objects: NDArray[np.int64],
    concepts: NDArray[Any],
    clearest: NDArray[Any],
    names: tuple[str, ...],
) -> Clouds:
    own = np.arange(len(names))[:, None]
    views = tuple(
        View(
            name=f"Example {rank}",
            points=run.points(objects[rows]),
            values=np.where(concepts[rows] == own, own, len(names)),
            quantity="concept",
            scale="categorical",
            categories=(*names, "other points"),
            muted=("other points",),
            captions=tuple(run.data.ids[position] for position in objects[rows]),
        )
        for rank, rows in enumerate(clearest.T, 1)
    )
    return Clouds(
        title="Each concept's clearest examples", names=names, views=views, layout="together"
    )


def _on_objects(
    run: pcx.Run, objects: NDArray[np.int64], concepts: NDArray[Any], names: tuple[str, ...]
) -> Clouds:
    view = View(
        name="Concepts",
        points=run.points(run.examples),
        values=concepts[objects.searchsorted(run.examples)],
        quantity="concept",
        scale="categorical",
        categories=names,
    )
    return Clouds(title="Each point's concept", objects=run.examples, views=(view,))
