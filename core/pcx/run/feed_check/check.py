"""The whole check, and what a reader must be told before any result."""

import numpy as np
from numpy.typing import NDArray

from pcx.contracts.dataset import Dataset
from pcx.run.feed_check.class_order import check_class_order
from pcx.run.feed_check.evidence import FEWEST_JUDGED
from pcx.run.feed_check.scale import check_scale
from pcx.run.feed_check.up_axis import check_up_axis, check_up_axis_of_scenes
from pcx.run.outcomes import Outcomes


def check_feed(outcomes: Outcomes, loaded: Dataset) -> None:
    """Raise, with the evidence and the remedy, if the model is fed wrongly."""
    check_scale(outcomes)
    if outcomes.passes.model.card.blocks:
        check_up_axis_of_scenes(outcomes, loaded)
    else:
        check_up_axis(outcomes, loaded)
    check_class_order(outcomes)


def warnings_about(outcomes: Outcomes, seen: NDArray[np.bool_]) -> list[str]:
    """Sentences that lead every result's findings. The model was trained on the `seen` objects."""
    found, sentences = dict(outcomes.known or {}), []
    if not (outcomes.has_truth and "error" in found):
        return []
    if weakness := _weakness(outcomes, found):
        sentences.append(
            f"{weakness} It is untrained, weak or fed wrongly, so these results say little about "
            "the task."
        )
    if seen.mean() > 0.05:
        sentences.append(
            f"The model was trained on {seen.sum():,} of these {len(seen):,} objects, so their "
            "scores are no test of it."
        )
        if "correct" in found and not seen.all():
            sentences[-1] += f" On the others its accuracy is {found['correct'][~seen].mean():.1%}."
    return sentences


def _weakness(outcomes: Outcomes, found: dict[str, NDArray[np.float64]]) -> str | None:
    targets, classes = outcomes.passes.data.targets, outcomes.passes.model.card.classes
    if (known := np.isfinite(found["error"])).sum() < FEWEST_JUDGED:
        return None
    if classes:
        correct, chance = found["correct"].mean(), 1 / classes
        if correct > chance + 0.1 * (1 - chance):
            return None
        return f"The model's accuracy is {correct:.1%}, and guessing gives {chance:.1%}."
    assert targets is not None
    deviations = np.abs(np.ma.masked_invalid(targets[known]).anom(0)).mean(1).mean()
    error = found["error"][known].mean()
    if not error > deviations:
        return None
    return (
        f"The model's mean error is {error:.3g}, and answering with the targets' mean gives "
        f"{deviations:.3g}."
    )
