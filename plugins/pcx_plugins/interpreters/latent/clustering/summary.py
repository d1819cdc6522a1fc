"""What the clusters are like: their latent statistics, typical shapes and separating variables."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

import pcx
from pcx.figures import Chart, Clouds, Figure, Series, Table, View
from pcx_plugins.interpreters.latent.clustering.hierarchy import NOISE
from pcx_plugins.interpreters.latent.clustering.partition import Partition
from pcx_plugins.interpreters.shared.codes import Codes, decoded, nearest_first, variable_name
from pcx_plugins.interpreters.shared.feature_maps import feature_views, pooled_features

FILTERED = -2
_TYPICAL = 3
_SEPARATING = 3
_VARIABLES_SHOWN = 10
_CLUSTERS_DRAWN = 20


def cluster_name(label: int) -> str:
    return {NOISE: "noise", FILTERED: "filtered out"}.get(label, f"cluster {label}")


class Summary:
    """Of a partition of all the run's objects into at least two clusters."""

    def __init__(self, run: pcx.Run, codes: Codes, found: Partition) -> None:
        self.run, self.silhouettes = run, found.silhouettes
        self.members = [np.flatnonzero(found.labels == c) for c in range(found.labels.max() + 1)]
        self.names = tuple(map(cluster_name, range(len(self.members))))
        self.sizes = np.array(list(map(len, self.members)))
        self.means = np.array([codes[rows].mean(0, dtype=np.float64) for rows in self.members])
        self.deviations = np.array([codes[rows].std(0, dtype=np.float64) for rows in self.members])
        self.typical = np.array(
            [
                np.resize(rows[nearest_first(codes[rows], mean)], _TYPICAL)
                for rows, mean in zip(self.members, self.means, strict=True)
            ]
        )
        between = self.sizes @ (self.means - self.sizes @ self.means / self.sizes.sum()) ** 2
        self.separation = between / (between + self.sizes @ self.deviations**2 + 1e-20)
        """Each variable's η²: the share of its variance that lies between the clusters."""
        self.order = np.argsort(-self.separation, kind="stable")
        self.classes = None
        """(clusters, classes) counts, if the objects are of several classes."""
        if (labels := run.data.labels) is not None and np.ptp(labels):
            self.classes = np.array(
                [np.bincount(labels[rows], minlength=labels.max() + 1) for rows in self.members]
            )

    def finding(self) -> str:
        leaders = (
            f"{variable_name(v)} ({self.separation[v]:.0%})" for v in self.order[:_SEPARATING]
        )
        return (
            "These variables separate the clusters most, by the share of their variance that lies "
            f"between clusters: {pcx.listing(leaders)}."
        )

    def figures(self) -> list[Figure]:
        drawn: list[Figure] = [self._typical(), *self._projections(), *self._charts()]
        if len(self.names) > _CLUSTERS_DRAWN:
            note = (
                f" Only the first {_CLUSTERS_DRAWN} of the {len(self.names)} clusters are drawn "
                "here. The table Clusters opens any of them."
            )
            drawn = [own.model_copy(update={"caption": own.caption + note}) for own in drawn]
        return [*drawn, *self._tables()]

    def _distinctions(self) -> list[str]:
        """For each cluster, the variables in which its mean is farthest from that of all."""
        middle = self.sizes @ self.means / self.sizes.sum()
        variance = self.sizes @ ((self.means - middle) ** 2 + self.deviations**2) / self.sizes.sum()
        return [
            ", ".join(
                f"{'high' if own[v] > 0 else 'low'} {variable_name(v)}"
                for v in np.argsort(-abs(own), kind="stable")[:_SEPARATING]
            )
            for own in (self.means - middle) / np.sqrt(variance + 1e-20)
        ]

    def _typical(self) -> Clouds:
        ids, views = np.array(self.run.data.ids), []
        for rank, objects in enumerate(self.typical[:_CLUSTERS_DRAWN].T, 1):
            views.append(self._by_height(f"Typical {rank}", self.run.points(objects), ids[objects]))
        if "decoder" in self.run.model.offers:
            points = decoded(self.run, self.means[:_CLUSTERS_DRAWN])
            views.append(self._by_height("The mean code, decoded", points))
        return Clouds(
            title="Typical shapes",
            caption="The members whose codes are nearest to their cluster's mean.",
            names=self.names[:_CLUSTERS_DRAWN],
            views=tuple(views),
            layout="together",
        )

    def _by_height(self, name: str, points: Tensor, captions: Iterable[str] = ()) -> View:
        up = self.run.data.up or "z"
        heights = points[..., "xyz".index(up)]
        return View(name=name, points=points, values=heights, quantity=up, captions=tuple(captions))

    def _projections(self) -> list[Clouds]:
        pooled, objects = pooled_features(self.run), self.typical[:_CLUSTERS_DRAWN, 0]
        if not (variables := [v for v in self.order[:_SEPARATING].tolist() if v in pooled]):
            return []
        names = [f"{variable_name(v)}, from {pooled[v]}" for v in variables]
        figure = Clouds(
            title="The separating variables",
            caption="The feature that each is pooled from, on each cluster's most typical shape.",
            objects=objects,
            names=self.names[:_CLUSTERS_DRAWN],
            views=tuple(feature_views(self.run, objects, [pooled[v] for v in variables], names)),
            layout="together",
        )
        return [figure]

    def _charts(self) -> list[Chart]:
        shown = self.order[:_VARIABLES_SHOWN]
        names, drawn = list(map(variable_name, shown)), range(min(len(self.names), _CLUSTERS_DRAWN))
        means = (
            Series(
                name=self.names[c], x=names, y=self.means[c, shown], error=self.deviations[c, shown]
            )
            for c in drawn
        )
        silhouettes = (
            Series(name=self.names[c], y=self.silhouettes[self.members[c]], objects=self.members[c])
            for c in drawn
        )
        return [
            Chart(
                title="The clusters' codes",
                caption="Mean and deviation. The variables that separate most come first.",
                kind="bar",
                series=tuple(means),
                y_label="value",
            ),
            Chart(
                title="Silhouettes",
                caption="1 is far closer to its own cluster than to the next, and 0 is in between.",
                kind="box",
                series=tuple(silhouettes),
                y_label="silhouette",
            ),
        ]

    def _tables(self) -> list[Table]:
        data = self.run.data
        clusters = {
            "cluster": self.names,
            "objects": self.sizes,
            "silhouette": [self.silhouettes[rows].mean() for rows in self.members],
            "set apart by": self._distinctions(),
            "most typical": [data.ids[row] for row in self.typical[:, 0]],
        }
        if self.classes is not None:
            common = self.classes.argmax(1)
            clusters["commonest class"] = (
                np.take(data.class_names, common) if data.class_names else common
            )
            clusters["its share"] = self.classes.max(1) / self.sizes
        members = (
            np.r_[first, rows[rows != first]]
            for first, rows in zip(self.typical[:, 0], self.members, strict=True)
        )
        variables = {
            "variable": list(map(variable_name, self.order)),
            "separation": self.separation[self.order],
            "highest in": np.take(self.names, self.means.argmax(0)[self.order]),
            "lowest in": np.take(self.names, self.means.argmin(0)[self.order]),
        }
        return [
            Table(title="Clusters", columns=clusters, members=tuple(members)),
            Table(title="Variables", columns=variables),
        ]
