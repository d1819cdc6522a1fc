"""Statistics over a sample of objects: differences beyond chance, and rank correlations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

import pcx

CONFIDENCE = 0.95


def margin(samples: ArrayLike) -> NDArray[np.float64]:
    """Half the width of Student's interval for the mean over the first axis."""
    values = np.asarray(samples, np.float64)
    if len(values) < 2:
        return np.full(values.shape[1:], np.inf)
    quantile = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)
    return np.asarray(quantile * values.std(0, ddof=1) / np.sqrt(len(values)))


def clearly_below(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """A paired test: both have one value for each of the same objects."""
    return bool((other - one).mean() > margin(other - one))


def rank_correlation(one: NDArray[Any], other: NDArray[Any]) -> float:
    """Spearman's ρ. It is 0 if either side is constant."""
    from scipy.stats import spearmanr  # It takes half a second to import.

    return float(spearmanr(one, other).statistic) if np.ptp(one) and np.ptp(other) else 0.0


def sample_statement(run: pcx.Run, count: int, option: str) -> str:
    if count == len(run.data):
        return f"all {count:,} objects" if count > 1 else "the object"
    return f"a seeded sample of {count:,} of the {len(run.data):,} objects ({option})"
