"""Whether a model does better on inputs that were changed, as far as labels can tell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.base.errors import PcxError
from pcx.run.outcomes import Change, Outcomes

SAMPLE = 48
FEWEST_JUDGED = 8
_FIRST_LOOK = 8
_GOOD = 0.9
_LEAST_GAIN = 0.15
_FEWEST_MENDED = 6
"""No gain on fewer objects than this is clear of chance."""


@dataclass(frozen=True)
class Gain:
    """Each sampled object's merit, from 0 to 1, as it is and after the change."""

    before: NDArray[Any]
    after: NDArray[Any]

    @property
    def is_large(self) -> bool:
        return bool(self.after.mean() >= max(0.5, self.before.mean() + _LEAST_GAIN))

    @property
    def is_clear(self) -> bool:
        """A sign test: by chance, gains and losses differ by about the root of their number."""
        gains = self.after - self.before
        is_total = gains.sum() >= _FEWEST_MENDED and self.after.min() >= _GOOD
        return self.is_large and bool(gains.sum() > 3 * np.linalg.norm(gains) or is_total)

    def sentence(self, change: str) -> str:
        return (
            f"On {len(self.before)} of the objects it scores {self.before.mean():.0%} as they are, "
            f"and {self.after.mean():.0%} {change}."
        )


def gain_from(change: Change, outcomes: Outcomes, *, only_if_clear: bool = True) -> Gain | None:
    """None if there is none to speak of. A few mistakes come first, so that is found cheaply."""
    objects = outcomes.passes.data.sample(SAMPLE)
    before = _merit(outcomes.of(objects), outcomes)
    objects, before = objects[np.isfinite(before)], before[np.isfinite(before)]
    if not len(objects) or before.mean() > 1 - _LEAST_GAIN:
        return None
    if only_if_clear and (before < 1).sum() < _FEWEST_MENDED:
        return None
    worst = np.random.default_rng(0).permutation(np.flatnonzero(before < _GOOD))[:_FIRST_LOOK]
    mended = _merit(dict(outcomes.measure(objects[worst], change)), outcomes) - before[worst]
    if mended.mean() < _LEAST_GAIN:
        return None
    gain = Gain(before, _merit(dict(outcomes.measure(objects, change)), outcomes))
    return gain if (gain.is_clear if only_if_clear else gain.is_large) else None


def _merit(found: dict[str, Any], outcomes: Outcomes) -> NDArray[Any]:
    """Accuracy. For a regressor it falls from 1 to 0 as the error nears the targets' deviation."""
    if "correct" in found:
        return np.asarray(found["correct"])
    targets = np.asarray(outcomes.passes.data.targets)
    spread = np.mean(
        [own[known].std() for own in targets.T if (known := np.isfinite(own)).any()] or 0
    )
    return np.asarray(1 - np.minimum(found["error"] / (spread or np.nan), 1))


def misfed(text: str) -> PcxError:
    return PcxError(
        f"{text} To study such input on purpose, give --allow-unusual-input (in Python, "
        "allow_unusual_input=True)."
    )
