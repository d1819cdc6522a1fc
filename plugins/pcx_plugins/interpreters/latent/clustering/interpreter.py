"""The workflow of Rios et al., Fig. 3: filter by loss, cluster the codes, describe the clusters."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

import pcx
from pcx.figures import Chart, Figure, Series, Table
from pcx.ops import chamfer
from pcx_plugins.interpreters.latent.clustering.hierarchy import NOISE, Integers
from pcx_plugins.interpreters.latent.clustering.loss_filter import LossFilter
from pcx_plugins.interpreters.latent.clustering.partition import (
    FEWEST_MEMBERS,
    MOST_DIMENSIONS,
    Partition,
    excess_of_mass,
    partition,
    principal_components,
)
from pcx_plugins.interpreters.latent.clustering.summary import FILTERED, Summary, cluster_name

_MOST_OBJECTS = 1_000_000
_OBJECTS_IN_MAP = 5000
_WEAK = 0.25
_MEANINGS = {
    "clusters": "clusters found",
    "kept": "share of objects whose reconstruction error is usual",
    "noise": "share of those that are in no cluster",
    "silhouette": "mean over clustered objects: above 0.5 is distinct, below 0.25 is weak",
    "purity": "share of clustered objects that are of their cluster's commonest class",
}


class Clustering:
    """Clusters the latent codes with HDBSCAN, and shows what sets the clusters apart."""

    title = "Clusters of the codes"
    about = (
        "Objects whose latent codes lie close together are grouped. The silhouette says how much "
        "nearer an object is to its own cluster than to the next."
    )
    yardstick = "A silhouette above 0.5 means distinct clusters, and one below 0.25 weak ones."
    many_objects = True
    needs = frozenset({"latent"})
    merges = ("rows",)

    class Options(pcx.Options):
        clusters: int | None = Field(default=None, ge=2)
        """How many clusters to find. By default the number that scores best."""
        min_cluster_size: int | None = Field(default=None, ge=2)
        """The fewest objects that a cluster may have. Give it in place of `clusters`."""
        selection: Literal["leaf", "eom"] = "leaf"
        """How clusters are picked from HDBSCAN's tree. `eom`, for excess of mass, is the hdbscan
        library's default, and chooses the number of clusters by itself."""
        min_samples: int = Field(default=2, ge=1, le=200)
        """How many neighbours measure a code's density. More leave more codes as noise."""
        threshold: float = Field(default=0.1, ge=0, lt=1)
        """An object is left out if its reconstruction loss is this rare, as a share of how common
        the commonest loss is. With 0, every object is kept."""

        @model_validator(mode="after")
        def _check(self) -> Self:
            if self.clusters and self.min_cluster_size:
                raise ValueError("give clusters or min_cluster_size, not both")
            if self.clusters and self.selection == "eom":
                raise ValueError("eom chooses the number of clusters itself")
            return self

    def __init__(self, options: Options, run: pcx.Run) -> None:
        if len(run.data) > _MOST_OBJECTS:
            raise pcx.PcxError(f"Clustering takes up to {_MOST_OBJECTS:,} objects. Use --limit.")
        self.run, self.options, self.rows = run, options, pcx.Rows()
        if options.threshold and "reconstruction" in run.model.offers:
            self.needs |= {"reconstruction"}

    def update(self, trace: pcx.Trace) -> None:
        if not trace.latent.isfinite().all():
            raise pcx.PcxError("The model's codes are NaN or infinite. Check its weights.")
        self.rows.add(codes=trace.latent.float())
        if "reconstruction" in self.needs:
            self.rows.add(chamfer=chamfer(trace.reconstruction, trace.batch.points))

    def result(self) -> pcx.Result:
        codes, losses = self.rows["codes"], self.rows.get("chamfer")
        chosen = None
        if losses is not None and np.ptp(losses):
            chosen = LossFilter.of(losses.astype(np.float64), self.options.threshold)
        found = self._partition(chosen)
        kept = found.labels != FILTERED
        metrics = {"clusters": found.labels.max() + 1, "kept": kept.mean()}
        metrics["noise"] = np.mean(found.labels[kept] == NOISE)
        arrays = {**self.rows, "labels": found.labels, "silhouettes": found.silhouettes}
        findings = self._findings(found)
        figures: list[Figure] = [self._map(found.labels)]
        if found.smallest:
            summary = Summary(self.run, codes, found)
            metrics["silhouette"] = np.nanmean(found.silhouettes)
            if summary.classes is not None:
                metrics["purity"] = summary.classes.max(1).sum() / summary.sizes.sum()
            findings.insert(1, summary.finding())
            figures += summary.figures()
            described = ("means", "deviations", "typical", "separation")
            arrays |= {name: getattr(summary, name) for name in described}
        return pcx.Result(
            metrics=metrics,
            meanings={name: _MEANINGS[name] for name in metrics},
            findings=tuple(findings),
            figures=(*figures, *([chosen.chart] if chosen else []), self._objects(found)),
            arrays=arrays,
        )

    def _partition(self, chosen: LossFilter | None) -> Partition:
        """Of all the objects, with those that the filter leaves out as `FILTERED`."""
        codes, options = self.rows["codes"], self.options
        kept = chosen.kept if chosen else slice(None)
        neighbors, smallest, seed = options.min_samples, options.min_cluster_size, self.run.seed
        if options.selection == "eom":
            found = excess_of_mass(codes[kept], neighbors, smallest or FEWEST_MEMBERS, seed)
        else:
            found = partition(codes[kept], neighbors, options.clusters, smallest, seed)
        labels, silhouettes = np.full(len(codes), FILTERED), np.full(len(codes), np.nan)
        labels[kept], silhouettes[kept] = found.labels, found.silhouettes
        return Partition(labels, silhouettes, found.smallest)

    def _findings(self, found: Partition) -> list[str]:
        codes, labels, asked = self.rows["codes"], found.labels, self.options.clusters
        count, kept = labels.max() + 1, np.count_nonzero(labels != FILTERED)
        findings = [self._why_none(int(kept))]
        if count:
            findings = [
                f"{np.count_nonzero(labels > NOISE):,} of the {len(labels):,} objects fall into "
                f"{count} clusters, at a minimum cluster size of {found.smallest}."
            ]
            if noise := np.count_nonzero(labels == NOISE):
                findings[0] += f" Another {noise:,} lie between or outside them, as noise."
            if np.nanmean(found.silhouettes) < _WEAK:
                findings.append("The clusters are weak: read them as regions of one continuum.")
            if asked and asked > count:
                findings.append(
                    f"{asked} clusters were asked for, but the codes hold only {count}."
                )
        if kept < len(labels):
            findings.append(
                f"Objects left out for an unusual reconstruction error: {len(labels) - kept:,}."
            )
        if codes.shape[1] > MOST_DIMENSIONS:
            findings.append(
                f"Distances are measured on the first {MOST_DIMENSIONS} principal components of "
                f"the {codes.shape[1]:,} variables."
            )
        return findings

    def _why_none(self, kept: int) -> str:
        options = self.options
        if kept < (4 if options.clusters else 2 * (options.min_cluster_size or FEWEST_MEMBERS)):
            return f"There are too few objects ({kept}) for two clusters. Give it more."
        if not np.ptp(self.rows["codes"], axis=0).any():
            return "All the codes are equal: the objects are, or the model has collapsed."
        remedy = "Lower clustering.min_samples" if options.clusters else "Set clustering.clusters"
        return (
            "The codes form one group with no distinct dense parts, so all count as noise. "
            f"{remedy} to look for weaker ones."
        )

    def _map(self, labels: Integers) -> Chart:
        shown = np.sort(
            np.random.default_rng(self.run.seed).permutation(len(labels))[:_OBJECTS_IN_MAP]
        )
        places, axes = self.rows["codes"][shown], ["z0", "z1"]
        if places.shape[1] > 2:
            places, shares = principal_components(places, 2)
            axes = [f"component {n + 1}, {s:.0%} of the variance" for n, s in enumerate(shares)]
        places, series = np.pad(places, [(0, 0), (0, 2 - places.shape[1])]), []
        for label in sorted(np.unique(labels[shown]).tolist(), key=lambda c: (c < 0, abs(c))):
            x, y = places[rows := labels[shown] == label].T
            name = cluster_name(label)
            series.append(Series(name=name, x=x, y=y, objects=shown[rows], muted=label < 0))
        return Chart(
            title="Map of the codes",
            caption=f"A point for each of {len(shown):,} objects. Clusters that overlap here may "
            "differ along other axes.",
            kind="scatter",
            series=tuple(series),
            x_label=axes[0],
            y_label=axes[-1],
        )

    def _objects(self, found: Partition) -> Table:
        columns = {"object": self.run.data.ids, "cluster": list(map(cluster_name, found.labels))}
        return Table(
            title="Objects",
            columns=columns | {"silhouette": found.silhouettes},
            objects=np.arange(len(found.labels)),
            grouped_by="cluster",
        )
