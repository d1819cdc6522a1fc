"""The `similar` interpreter."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, field_serializer

import pcx
from pcx.figures import Clouds, Figure, Table, View
from pcx_plugins.interpreters.learned.similar.duplicates import (
    COPY,
    SAME_SHAPE,
    likeness,
    signature,
)
from pcx_plugins.interpreters.shared.by_class import probabilities

Positions = NDArray[np.int64]
_DRAWN, _PAIRS_DRAWN, _CANDIDATES, _AT_ONCE = 4, 12, 2, 256
DOUBTFUL = 0.9


def nearest(queries: NDArray[Any], pool: NDArray[Any], count: int, own: int | None) -> Positions:
    """(Q, count) rows of the pool, the nearest first. Query i is the pool's row `own` + i."""
    found, keys = [], torch.from_numpy(pool)
    for start in range(0, len(queries), _AT_ONCE):
        gaps = torch.cdist(torch.from_numpy(queries[start : start + _AT_ONCE]), keys)
        if own is not None:
            gaps.diagonal(own + start).fill_(torch.inf)
        found.append(gaps.topk(min(count, len(pool) - (own is not None)), largest=False).indices)
    return torch.cat(found).numpy()


class Similar:
    """Each object's nearest training objects, likely wrong labels, duplicates and leaks."""

    title = "Similar objects"
    about = (
        "The training objects whose global features are nearest to an object's. A label is "
        "doubtful if both the model and those neighbours contradict it. Duplicates are found by "
        "shape alone."
    )
    yardstick = (
        "A test object that is also in the training data makes the accuracy look better than it "
        "is. A doubtful label may be right: look at the object."
    )
    many_objects = True
    needs = frozenset({"latent"})
    merges = ("rows",)

    class Options(pcx.Options):
        training: Any = None
        """The training data: a path or, in Python, any data. By default the data's train split.
        If there is none, the objects are compared with each other."""
        objects: PositiveInt = 3000
        """How many training objects go through the model. Leaks are sought among all."""
        neighbors: int = Field(default=10, ge=1, le=1000)
        """How many of the nearest objects are listed, and judge a label."""

        @field_serializer("training")
        def _name(self, training: Any) -> str | None:
            is_path = isinstance(training, str | Path)
            return None if training is None else Path(training).name if is_path else "in memory"

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.rows = options, run, pcx.Rows()
        self.needs |= {"scores"} & run.model.offers
        self.training = run.training_data(options.training)
        if self.training is None and len(run.data) < 2:
            raise pcx.PcxError("There is nothing to compare the object with. Set similar.training.")

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(**self._read(trace, trace.batch), signatures=signature(trace.batch.points))

    def _read(self, signals: pcx.Signals, batch: pcx.Batch) -> dict[str, Any]:
        columns = {"codes": F.normalize(signals.latent.float())}
        if "scores" in self.needs and batch.labels is not None:
            beliefs = probabilities(self.run, signals.scores)
            columns["belief"] = beliefs.gather(1, batch.labels[:, None])[:, 0]
        return columns

    def result(self) -> pcx.Result:
        data, count = self.run.data, self.options.neighbors
        pool, rows = (data, self.rows) if self.training is None else self._training_sample()
        neighbors = nearest(self.rows["codes"], rows["codes"], count, 0 if pool is data else None)
        arrays = {"neighbors": np.array(pool.ids)[neighbors]}
        where = "the other objects" if pool is data else f"{len(pool):,} training objects"
        if self.training is not None and len(pool) < len(self.training):
            where += f", a seeded sample of all {len(self.training):,} (similar.objects)"
        findings, figures = (
            [f"The neighbours are sought among {where}."],
            [self._pictures(pool, neighbors)],
        )
        metrics, meanings = dict[str, float](), dict[str, str]()
        if data.labels is not None and pool.labels is not None:
            judged = [("", data, self.rows, neighbors)]
            if pool is not data and len(pool) > 1:
                judged.append(
                    ("training_", pool, rows, nearest(rows["codes"], rows["codes"], count, 0))
                )
            for prefix, own, columns, near in judged:
                doubt, table = _doubts(own, columns, pool.labels[near], is_of_run=own is data)
                arrays |= {f"{prefix}doubt": doubt, f"{prefix}doubted": table.columns["object"]}
                metrics[f"{prefix}doubtful"] = (doubt >= DOUBTFUL).mean()
                meanings[f"{prefix}doubtful"] = (
                    f"share of the labels with a doubt of {DOUBTFUL} or more"
                )
                findings.append(
                    f"{(doubt >= DOUBTFUL).sum():,} of {len(own):,} "
                    f"{prefix.replace('_', ' ')}labels "
                    f"are doubtful. The most doubtful is that of {table.columns['object'][0]}."
                )
                figures.append(table)
        searches = [("duplicates", "another of these objects", data, self.rows["signatures"])]
        if self.training is not None:
            searches.append(
                ("leaks", "a training object", self.training, self._signatures(self.training))
            )
        for name, what, others, signatures in searches:
            ours, theirs, ratios = self._twins(others, signatures)
            metrics[name], meanings[name] = (
                len(ours) / len(data),
                f"share of objects with nearly the shape of {what}",
            )
            arrays[name] = np.c_[np.array(data.ids)[ours], np.array(others.ids)[theirs]]
            findings.append(
                f"{len(ours):,} objects have nearly the shape of {what}. "
                f"{(ratios < COPY).sum():,} of them are so close that they must be copies."
            )
            figures += self._pairs(name, others, ours, theirs, ratios) if len(ours) else []
        return pcx.Result(
            metrics=metrics,
            meanings=meanings,
            findings=tuple(findings),
            figures=tuple(figures),
            arrays=arrays,
        )

    def _training_sample(self) -> tuple[pcx.Dataset, pcx.Rows]:
        assert self.training is not None
        run, rows = self.run, pcx.Rows()
        sample = self.training.take(self.training.sample(self.options.objects, run.seed))
        for batch in sample.batches(run.batch_size, run.device):
            rows.add(**self._read(run.signals(batch.inputs, self.needs), batch))
            run.progress("Training objects", int(batch.indices[-1]) + 1, len(sample))
        return sample, rows

    def _signatures(self, data: pcx.Dataset) -> NDArray[Any]:
        return torch.cat([signature(batch.points) for batch in data.batches(16)]).numpy()

    def _twins(
        self, others: pcx.Dataset, signatures: NDArray[Any]
    ) -> tuple[Positions, Positions, NDArray[Any]]:
        """The objects that have a twin among the others, those twins, and how alike they are."""
        data = self.run.data
        candidates = nearest(
            self.rows["signatures"], signatures, _CANDIDATES, 0 if others is data else None
        )
        ratios = np.full((len(data), max(1, candidates.shape[1])), np.inf)
        for batch in data.batches(32):
            for column, rows in enumerate(candidates[batch.indices].T):
                ratios[batch.indices, column] = likeness(batch.points, others.batch(rows).points)
        best = ratios.min(1)
        ours = np.argsort(best, kind="stable")[: (best < SAME_SHAPE).sum()]
        return ours, candidates[ours, ratios.argmin(1)[ours]], best[ours]

    def _pictures(self, pool: pcx.Dataset, neighbors: Positions) -> Figure:
        shown = self.run.examples
        views = [_view("The object", self.run.data, shown)]
        views += [
            _view(f"Neighbour {n}", pool, own)
            for n, own in enumerate(neighbors[shown].T[:_DRAWN], 1)
        ]
        return Clouds(
            title="The nearest objects", objects=shown, views=tuple(views), layout="together"
        )

    def _pairs(
        self,
        name: str,
        others: pcx.Dataset,
        ours: Positions,
        theirs: Positions,
        ratios: NDArray[Any],
    ) -> list[Figure]:
        data, shown = self.run.data, slice(_PAIRS_DRAWN)
        views = _view("The object", data, ours[shown]), _view("Its twin", others, theirs[shown])
        columns = {
            "object": np.array(data.ids)[ours],
            "twin": np.array(others.ids)[theirs],
            "gap": ratios,
        }
        if data.labels is not None and others.labels is not None:
            columns["labels"] = np.where(
                data.labels[ours] == others.labels[theirs], "same", "differ"
            )
        caption = "The gap is 0 for the same points, and about 1 for two samples of one surface."
        return [
            Clouds(
                title=f"The closest {name}", objects=ours[shown], views=views, layout="together"
            ),
            Table(title=name.capitalize(), caption=caption, columns=columns, objects=ours),
        ]


def _view(name: str, data: pcx.Dataset, rows: Positions) -> View:
    classes = [""] * len(rows) if data.labels is None else _names(data, data.labels[rows])
    captions = (
        f"{data.ids[row]} {own and f'({own})'}" for row, own in zip(rows, classes, strict=True)
    )
    return View(name=name, points=data.batch(rows).points, captions=tuple(captions))


def _names(data: pcx.Dataset, labels: Any) -> NDArray[np.str_]:
    return np.asarray(np.array(data.class_names)[labels] if data.class_names else labels, str)


def _doubts(
    data: pcx.Dataset, rows: pcx.Rows, votes: Positions, *, is_of_run: bool
) -> tuple[NDArray[Any], Table]:
    """The mean of the neighbours' and the model's disbelief in each label, and a table by that."""
    labels = np.asarray(data.labels)
    support = (votes == labels[:, None]).mean(1)
    doubt = 1 - (support + rows["belief"]) / 2 if "belief" in rows else 1 - support
    rival = np.array([np.bincount(own).argmax() for own in votes])
    order = np.lexsort((-(votes == rival[:, None]).mean(1), -doubt))
    columns = {"object": np.array(data.ids), "label": _names(data, labels)}
    columns |= {"its neighbours are": _names(data, rival), "doubt": doubt}
    return doubt, Table(
        title="Likely wrong labels" + ("" if is_of_run else " in the training data"),
        caption=(
            "The doubt is 1 if no neighbour has the label, and the model gives it no probability."
        ),
        columns={name: values[order] for name, values in columns.items()},
        objects=order if is_of_run else None,
        worst_first="doubt" if is_of_run else "",
    )
