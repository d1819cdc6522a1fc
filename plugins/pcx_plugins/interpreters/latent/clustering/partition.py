"""From codes to clusters: which cut of the hierarchy is taken, and how good it is."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcx_plugins.interpreters.latent.clustering.hierarchy import NOISE, Hierarchy, Integers
from pcx_plugins.interpreters.latent.clustering.spanning_tree import Floats

MOST_DIMENSIONS = 32
FEWEST_MEMBERS = 5
_SMALLEST_SHARE = 0.005
_MOST_CLUSTERS = 60
_WEAKEST = 0.06
_SCORED = 1500
_REFERENCES = 8000
_SMALLEST_DEALT = 100
"""A smaller cluster is whole in every block."""


@dataclass(frozen=True)
class Partition:
    labels: Integers
    silhouettes: NDArray[np.float64]
    """NaN for noise."""
    smallest: int
    """The minimum cluster size, or 0 if there are no clusters."""


def partition(
    codes: Floats, neighbors: int, clusters: int | None, smallest: int | None, seed: int
) -> Partition:
    """Into that many clusters, or at that minimum size, or else as `_best_count` chooses."""
    labels, random = np.full(len(codes), NOISE), np.random.default_rng(seed)
    if len(codes) > 3:
        codes = _reduced(codes)
        tree = Hierarchy(codes, neighbors)
        wanted = clusters or (
            tree.count(smallest) if smallest else _best_count(tree, codes, random)
        )
        if (count := min(wanted, tree.count(2))) > 1:
            labels = tree.labels(count)
            return Partition(labels, silhouettes(codes, labels, random), tree.smallest(count))
    return Partition(labels, np.full(len(codes), np.nan), 0)


def excess_of_mass(codes: Floats, neighbors: int, smallest: int, seed: int) -> Partition:
    """The hdbscan library's own choice of clusters."""
    from hdbscan import HDBSCAN  # It takes a second to import.

    labels = np.full(len(codes), NOISE)
    if len(codes) >= 2 * smallest:
        codes = _reduced(codes)
        labels = HDBSCAN(smallest, neighbors, core_dist_n_jobs=1).fit_predict(codes.astype(float))
    scores = silhouettes(codes, labels, np.random.default_rng(seed))
    return Partition(labels, scores, smallest if labels.max() > 0 else 0)


def _reduced(codes: Floats) -> Floats:
    wide = codes.shape[1] > MOST_DIMENSIONS
    return principal_components(codes, MOST_DIMENSIONS)[0] if wide else codes - codes.mean(0)


def _best_count(tree: Hierarchy, codes: Floats, random: np.random.Generator) -> int:
    """The cut with the highest entropy of its cluster sizes × silhouette × share clustered².

    The silhouette alone would favour one huge cluster and a tiny one, or a few specks amid noise.
    """
    most = tree.count(max(FEWEST_MEMBERS, round(_SMALLEST_SHARE * len(codes))))
    sample, scores = random.permutation(len(codes))[:_SCORED], {1: 0.0}
    counts = range(2, min(most, _MOST_CLUSTERS) + 1)
    for count in {tree.count(tree.smallest(k)) for k in counts} & set(counts):
        labels = tree.labels(count)
        quality = np.nan_to_num(silhouettes(codes[sample], labels[sample], random)).mean()
        sizes = np.bincount(labels[labels != NOISE])
        shares, clustered = sizes / sizes.sum(), sizes.sum() / len(codes)
        scores[count] = -(shares @ np.log(shares)) * quality * clustered * (quality > _WEAKEST)
    return max(scores, key=scores.__getitem__)


def silhouettes(
    codes: Floats, labels: Integers, random: np.random.Generator
) -> NDArray[np.float64]:
    """Rousseeuw's (b − a) / max(a, b). A large set is dealt into blocks that are scored apart."""
    members, values = np.flatnonzero(labels != NOISE), np.full(len(codes), np.nan)
    _, groups, sizes = np.unique(labels[members], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return values
    from sklearn.metrics import silhouette_samples  # It takes a second to import.

    shuffled = random.permutation(len(members))
    dealt = members[shuffled[np.argsort(groups[shuffled], kind="stable")]]
    blocks = math.ceil(len(members) / _REFERENCES)
    few = members[sizes[groups] < _SMALLEST_DEALT]
    for block in (np.union1d(dealt[start::blocks], few) for start in range(blocks)):
        is_defined = 1 < len(np.unique(labels[block])) < len(block)
        values[block] = silhouette_samples(codes[block], labels[block]) if is_defined else 0
    return values


def principal_components(codes: Floats, count: int) -> tuple[Floats, NDArray[np.float64]]:
    """The codes along their first axes, and each axis's share of the variance."""
    from sklearn.decomposition import PCA

    fitted = codes[:: 1 + len(codes) // _REFERENCES]
    with np.errstate(all="ignore"):  # Equal codes have no variance to share out.
        analysis = PCA(min(count, *fitted.shape), random_state=0).fit(fitted.astype(np.float64))
    along = analysis.transform(codes).astype(np.float32)
    return along, np.nan_to_num(analysis.explained_variance_ratio_)
