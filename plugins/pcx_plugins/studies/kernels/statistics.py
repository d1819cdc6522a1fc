"""Intervals over seeds, and whether two kernels differ by more than chance."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike

from pcx_plugins.interpreters.shared.significance import CONFIDENCE


@dataclass(frozen=True)
class Difference:
    mean: float
    margin: float | None
    """None if there is only one seed."""

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return "undecided"
        if abs(self.mean) <= self.margin:
            return "no measurable difference"
        return "higher" if self.mean > 0 else "lower"


def difference(ours: ArrayLike, theirs: ArrayLike, comparisons: int = 1) -> Difference:
    """Compare two (seeds, objects) tables of scores on the same objects.

    It is Welch's interval with a third source of variance, the choice of test objects: else one
    object that a kernel always misses would count as proof. The interval is widened for the number
    of kernels compared (Bonferroni).
    """
    a, b = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    by_object = a.mean(0) - b.mean(0)
    if min(len(a), len(b)) < 2:
        return Difference(float(by_object.mean()), None)
    sources = [samples for samples in (a.mean(1), b.mean(1), by_object) if len(samples) > 1]
    variances = np.array([samples.var(ddof=1) / len(samples) for samples in sources])
    if not variances.any():
        return Difference(float(by_object.mean()), 0.0)
    freedom = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in sources]).sum()
    quantile = scipy.stats.t.ppf(1 - (1 - CONFIDENCE) / 2 / comparisons, freedom)
    return Difference(float(by_object.mean()), float(quantile * math.sqrt(variances.sum())))


def entropy_rise(entropy: ArrayLike) -> Difference:
    """How far the least-squares line through (seeds, layers, objects) entropies rises over them."""
    values = np.asarray(entropy, np.float64)
    places = np.arange(values.shape[1]) - (values.shape[1] - 1) / 2
    rises = np.einsum("l,slo->so", places, values) * np.ptp(places) / (places @ places or 1)
    return difference(rises, np.zeros_like(rises))
