"""Statistics over a sample of objects: differences beyond chance, and rank correlations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

import pcx


def margin(values: NDArray[Any]) -> float:
    """Half the width of the mean's 95% confidence interval, by Student's t."""
    if len(values) < 2:
        return np.inf
    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))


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
