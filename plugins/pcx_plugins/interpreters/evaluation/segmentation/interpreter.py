"""The `segmentation` interpreter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import pcx
from pcx_plugins.interpreters.evaluation.segmentation import figures, scores
from pcx_plugins.interpreters.evaluation.segmentation.voting import voted
from pcx_plugins.interpreters.shared.by_class import probabilities

_MEANINGS = {
    "accuracy": "share of labelled points that get their true class",
    "mean_class_accuracy": "the same, with every class weighted equally",
    "miou": "mean over classes of intersection over union, over all points together",
    "instance_miou": "the same within each object, averaged over objects, as for ShapeNet-Part",
    "boundary_accuracy": "accuracy of the points with another class among their "
    f"{scores.BOUNDARY_NEIGHBORS} nearest",
    "confidence": "mean probability of the class that a point is given",
}
_COLUMNS = ("classes", "confidence", "true", "boundary")


class Segmentation:
    """Each point's class and confidence, with accuracy, IoU and confusion if it has labels."""

    title = "Segmentation"
    about = (
        "A class's intersection over union (IoU) is the number of points that have it and are "
        "given it, divided by the number that have it or are given it."
    )
    yardstick = (
        "An IoU of 1 is perfect. The mean IoU counts rare classes as much as common ones, so it "
        "is lower than the accuracy."
    )
    needs = frozenset({"segmentation"})
    merges = ("rows",)
    task = "segmentation"

    def __init__(self, options: pcx.Options, run: pcx.Run) -> None:
        self.run, self.rows, self.names = run, pcx.Rows(), tuple(run.data.part_names or ())
        self.whole_numbers = torch.int8 if len(self.names) < 128 else torch.int16

    def update(self, trace: pcx.Trace) -> None:
        answer, batch = trace.segmentation, trace.batch
        beliefs = probabilities(self.run, answer)
        classes = answer.argmax(2).to(self.whole_numbers)
        self.rows.add(classes=classes, confidence=beliefs.amax(2).half())
        if batch.parts is not None:
            boundary = torch.zeros_like(batch.parts, dtype=torch.bool)
            for row, position in enumerate(batch.indices):
                # Copies that fill up a block would be their own nearest neighbours.
                own = row, slice(self.run.scenes.distinct[position] if self.run.scenes else None)
                boundary[own] = scores.near_boundaries(batch.points[own], batch.parts[own])
            self.rows.add(true=batch.parts.to(self.whole_numbers), boundary=boundary)

    def result(self) -> pcx.Result:
        run, rows, classes = self.run, self.rows, len(self.names)
        counts, at_boundary = np.zeros((2, classes, classes), np.int64)
        tallies, stitched, confidence, points = [], [], 0.0, 0
        for own in self._wholes():
            stitched.append(own["classes"])
            confidence += float(np.nansum(own["confidence"], dtype=np.float64))
            points += int(np.count_nonzero(own["classes"] >= 0))
            if "true" in own:
                counts += (found := scores.confusion(own["true"], own["classes"], classes))
                tallies.append(scores.overlaps(found))
                near = own["boundary"] > 0
                at_boundary += scores.confusion(own["true"][near], own["classes"][near], classes)
        objects = np.arange(len(run.data))
        maps = {"point_classes": rows["classes"], "point_confidence": rows["confidence"]}
        arrays: dict[str, Any] = {"class_names": self.names}
        if run.scenes:
            arrays |= {"point_classes": _padded(stitched), "objects": np.arange(len(stitched))}
        metrics, drawn = {"confidence": confidence / points}, figures.pictures(run, rows)
        if counts.any():
            by_object = np.array(tallies)
            ious = scores.instance_ious(by_object, self._own_parts(by_object))
            with np.errstate(invalid="ignore"):
                accuracies = by_object[:, 0].sum(1) / by_object[:, 1].sum(1)
            metrics = _metrics(counts, at_boundary, ious) | metrics
            arrays |= {"confusion": counts, "iou": scores.iou(scores.overlaps(counts))}
            arrays |= {"accuracy": accuracies, "instance_iou": ious}
            findings = self._findings(counts, at_boundary, metrics, points)
            drawn += [
                *figures.by_class(counts, self.names, rows),
                figures.objects(run, accuracies, ious),
            ]
        else:
            findings = [
                f"{points:,} points are given a class. None has a label, so none is scored."
            ]
            drawn.append(figures.predicted_shares(stitched, self.names))
        return pcx.Result(
            metrics=metrics,
            meanings={name: _MEANINGS[name] for name in metrics},
            findings=tuple(findings),
            figures=tuple(drawn),
            maps={name: pcx.PointMap(values=own, objects=objects) for name, own in maps.items()},
            arrays=arrays,
        )

    def _wholes(self) -> Iterator[dict[str, NDArray[Any]]]:
        """Each object's columns, or each scene's. The blocks then get their scene's verdict."""
        rows = {name: self.rows[name] for name in _COLUMNS if name in self.rows}
        scenes = self.run.scenes
        for row in range(0 if scenes else len(self.run.data)):
            yield {name: values[row] for name, values in rows.items()}
        for scene in scenes or ():
            assert scenes is not None
            own = {
                name: values[scene.first_block :][: len(scene.rows)]
                for name, values in rows.items()
            }
            classes, confidence = voted(
                scene, own["classes"], own["confidence"], scenes.distinct[scene.blocks]
            )
            whole = {"classes": classes, "confidence": confidence}
            if "true" in own:
                whole["true"] = scene.stitched(rows["true"])
                whole["boundary"] = np.zeros(len(classes), bool)
                whole["boundary"][scene.rows[own["boundary"]]] = True
            own["classes"][:], own["confidence"][:] = classes[scene.rows], confidence[scene.rows]
            yield whole

    def _own_parts(self, tallies: NDArray[Any]) -> NDArray[np.bool_]:
        """(objects, classes): the parts that each object's category can have."""
        labels, named = self.run.data.labels, self.run.source.part_names
        if labels is not None and len(self.run.data.class_names or np.unique(labels)) > 1:
            seen = np.zeros((labels.max() + 1, len(self.names)), bool)
            np.logical_or.at(seen, labels, tallies[:, 1] > 0)
            return np.asarray(seen[labels])
        own = np.isin(self.names, named or self.names) | tallies[:, 1].any(0)
        return np.broadcast_to(own, tallies[:, 1].shape)

    def _findings(
        self,
        counts: NDArray[Any],
        at_boundary: NDArray[Any],
        metrics: dict[str, float],
        points: int,
    ) -> list[str]:
        total, ious = counts.sum(), scores.iou(scores.overlaps(counts))
        findings = [
            f"{metrics['accuracy']:.1%} of {total:,} points get their true class, where always "
            f"answering {self.names[counts.sum(1).argmax()]} would give "
            f"{counts.sum(1).max() / total:.1%}. The mean IoU is {metrics['miou']:.1%}."
        ]
        if (wrong := counts - np.diag(counts.diagonal())).any():
            true, taken = np.unravel_index(wrong.argmax(), wrong.shape)
            findings.append(
                f"The weakest class is {self.names[np.nanargmin(ious)]}, with an IoU of "
                f"{np.nanmin(ious):.1%}. The commonest mistake is {self.names[true]} taken for "
                f"{self.names[taken]}, at {wrong.max():,} points."
            )
        if len(absent := np.flatnonzero(np.isfinite(ious) & ~counts.any(1))):
            findings.append(
                f"No point truly is {pcx.listing(np.take(self.names, absent), 4)}, but "
                f"{counts[:, absent].sum():,} are taken for that. Over only the classes that are "
                f"there, the mean IoU is {ious[counts.any(1)].mean():.1%}."
            )
        if wrong.any() and at_boundary.any():
            findings.append(
                f"{at_boundary.sum() / total:.0%} of the points lie at a boundary between classes, "
                f"and {(at_boundary.sum() - at_boundary.trace()) / wrong.sum():.0%} of the errors."
            )
        if ignored := points - total:
            findings.append(
                f"{ignored:,} points have no label or an ignored one, and are not scored."
            )
        return findings


def _metrics(
    counts: NDArray[Any], at_boundary: NDArray[Any], ious: NDArray[Any]
) -> dict[str, float]:
    right, true, _ = tally = scores.overlaps(counts)
    metrics = {
        "accuracy": right.sum() / true.sum(),
        "mean_class_accuracy": np.mean(right[true > 0] / true[true > 0]),
        "miou": np.nanmean(scores.iou(tally)),
        "instance_miou": np.nanmean(ious),
    }
    if at_boundary.any():
        metrics["boundary_accuracy"] = at_boundary.trace() / at_boundary.sum()
    return metrics


def _padded(rows: list[NDArray[Any]]) -> NDArray[Any]:
    longest = max(map(len, rows))
    return np.stack([np.pad(row, (0, longest - len(row)), constant_values=-1) for row in rows])
