"""Catches a model that sorts the classes well, but under other names or numbers."""

import numpy as np

from pcx.base.errors import listing
from pcx.contracts.dataset import Array
from pcx.run.feed_check.evidence import FEWEST_JUDGED, misfed
from pcx.run.outcomes import Outcomes

_OBJECTS, _SEGMENTED_OBJECTS = 400, 12


def check_class_order(outcomes: Outcomes) -> None:
    model = outcomes.passes.model
    if outcomes.has_truth and model.answer == "segmentation":
        _check_points(outcomes)
    elif model.answer == "scores" and not model.card.training:  # pcx's own know their classes.
        _check_objects(outcomes)


def _check_objects(outcomes: Outcomes) -> None:
    data = outcomes.passes.data
    if data.labels is None or outcomes.of(data.sample(16))["correct"].mean() > 0.7:
        return
    objects = data.sample(_OBJECTS)
    found, labels, names = outcomes.of(objects), data.labels[objects], data.class_names or ()
    present = np.unique(labels)
    if len(present) < max(2, len(names) / 2) or len(objects) < 2 * len(present) + FEWEST_JUDGED:
        return
    if found["correct"].mean() > 0.6 or found["confidence"].mean() < 0.25 + 0.75 / len(names):
        return
    if evidence := _better_order(labels, found["predicted"], names):
        raise misfed(
            f"The model's classes seem to be in another order than those of {data.name}. "
            f"{evidence} List the classes in the model's own order in a file, and give that as "
            "--classes (in Python, the argument `classes`)."
        )


def _check_points(outcomes: Outcomes) -> None:
    passes, objects = outcomes.passes, outcomes.passes.data.sample(_SEGMENTED_OBJECTS)
    if outcomes.of(objects)["correct"].mean() > 0.6:
        return
    pairs = [
        (np.asarray(passes.data.batch(trace.batch.indices).parts), trace.segmentation.argmax(2))
        for trace in passes.traces(objects, {"segmentation"})
    ]
    labels = np.concatenate([parts.ravel() for parts, _ in pairs])
    predicted = np.concatenate([own.numpy(force=True).ravel() for _, own in pairs])[labels >= 0]
    labels = labels[labels >= 0]
    # Where one class has most points, a constant answer would pass for a good one.
    constant = np.bincount(labels).max(initial=0) / max(len(labels), 1)
    if evidence := _better_order(
        labels, predicted, passes.data.part_names or (), (1 + constant) / 2
    ):
        raise misfed(
            f"The labels of {passes.data.name} seem to be numbered otherwise than the model's "
            f"classes. {evidence} Say which class each label is, as in --label-map 2=0,6=1 (in "
            "Python, the argument `label_map` of pcx.load_data)."
        )


def _better_order(
    labels: Array, predicted: Array, names: tuple[str, ...], least: float = 0
) -> str | None:
    """The evidence, if the answers would be good with the classes in another order."""
    from scipy.optimize import linear_sum_assignment  # It takes a third of a second to import.

    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (labels, predicted), 1 / max(len(labels), 1))
    rows, columns = linear_sum_assignment(counts, maximize=True)
    matched, correct = counts[rows, columns].sum(), counts.trace()
    if matched < max(0.7, correct + 0.3, min(least, 0.8)):
        return None
    commonest = (-counts[rows, columns]).argsort(kind="stable")
    moved = [f"{names[rows[n]]} as {names[columns[n]]}" for n in commonest if rows[n] != columns[n]]
    return (
        f"It gets {correct:.0%} right, and would get {matched:.0%} in another order: it answers "
        f"{listing(moved[:3])}."
    )
