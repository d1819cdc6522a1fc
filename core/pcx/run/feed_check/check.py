"""The whole check, and what a reader must be told before any result."""

import numpy as np

from pcx.base.errors import listing
from pcx.contracts.dataset import Dataset
from pcx.data.seen import seen_objects
from pcx.run.feed_check.evidence import misfed
from pcx.run.feed_check.scale import check_scale
from pcx.run.feed_check.up_axis import check_up_axis
from pcx.run.outcomes import Outcomes

_FEWEST_JUDGED = 8
_CLASS_SAMPLE = 400


def check_feed(outcomes: Outcomes, source: Dataset) -> None:
    """Raise, with the evidence and the remedy, if the model is fed wrongly."""
    check_scale(outcomes)
    check_up_axis(outcomes, source)
    _check_class_order(outcomes)


def _check_class_order(outcomes: Outcomes) -> None:
    """A model that sorts the classes well, but under other names, has them in another order."""
    data, card = outcomes.passes.data, outcomes.passes.model.card
    if outcomes.passes.model.answer != "scores" or data.labels is None or card.training:
        return  # pcx's own checkpoints know their classes.
    if outcomes.of(data.sample(16))["correct"].mean() > 0.7:
        return
    objects = data.sample(_CLASS_SAMPLE)
    found, labels, names = outcomes.of(objects), data.labels[objects], data.class_names or ()
    present = np.unique(labels)
    if len(present) < max(2, len(names) / 2) or len(objects) < 2 * len(present) + _FEWEST_JUDGED:
        return
    if found["correct"].mean() > 0.6 or found["confidence"].mean() < 0.25 + 0.75 / len(names):
        return
    from scipy.optimize import linear_sum_assignment  # It takes a third of a second to import.

    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (labels, found["predicted"]), 1)
    rows, columns = linear_sum_assignment(counts, maximize=True)
    matched = counts[rows, columns].sum() / len(objects)
    if matched >= 0.7 and matched >= found["correct"].mean() + 0.3:
        moved = [f"{names[r]} as {names[c]}" for r, c in zip(rows, columns, strict=True) if r != c]
        raise misfed(
            f"The model's classes seem to be in another order than those of {data.name}. It gets "
            f"{found['correct'].mean():.0%} right, and would get {matched:.0%} in another order: "
            f"it answers {listing(moved, 3)}. List the classes in the model's own order in a file, "
            "and give that as --classes (in Python, the argument `classes`)."
        )


def warnings_about(outcomes: Outcomes, source: Dataset) -> list[str]:
    """Sentences that lead every result's findings."""
    found, card, sentences = dict(outcomes.known or {}), outcomes.passes.model.card, []
    if "correct" not in found or not card.classes:
        return []
    correct, chance = found["correct"], 1 / card.classes
    if len(correct) >= _FEWEST_JUDGED and correct.mean() <= chance + 0.1 * (1 - chance):
        sentences.append(
            f"The model's accuracy is {correct.mean():.1%}, and guessing gives {chance:.1%}. It is "
            "untrained, weak or fed wrongly, so these results say little about the task."
        )
    if (seen := seen_objects(source, card)).mean() > 0.05:
        others = (
            f" On the others its accuracy is {correct[~seen].mean():.1%}." if not seen.all() else ""
        )
        sentences.append(
            f"The model was trained on {seen.sum():,} of these {len(seen):,} objects, so their "
            f"scores are no test of it.{others}"
        )
    return sentences
