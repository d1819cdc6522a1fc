"""Recurring local shapes in a layer, found by clustering its rows without labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from scipy.optimize import linear_sum_assignment
from torch import Tensor

import pcx
from pcx.explain import LayerOptions, Subsets, TargetChoice, TargetOptions, one_layer
from pcx_plugins.interpreters.learned.concept_figures import Found, concept_result

_ROWS_FITTED, _COMPONENTS = 20_000, 32
_SMALLEST_SHARE = 0.02
"""A concept with less of an object's points than this is not tried on it."""


def _flattened(rows: Tensor) -> Tensor:
    """Square roots at length 1, so that neither a few strong filters nor strong rows dominate."""
    return F.normalize(rows.sign() * rows.abs().sqrt(), dim=-1)


class Dictionary:
    """The concepts' centres, from k-means on the rows' half-whitened principal components."""

    def __init__(self, rows: Tensor, count: int, seed: int) -> None:
        from sklearn.cluster import KMeans  # It takes a second to import.

        self._mean = (flattened := _flattened(rows)).mean(0)
        centered = (flattened - self._mean).cpu()
        variances, axes = torch.linalg.eigh(centered.T @ centered / len(rows))
        variances = variances[-_COMPONENTS:].clamp(min=1e-4 * float(variances[-1]) + 1e-30)
        self._basis = (axes[:, -_COMPONENTS:] / variances**0.25).to(rows)
        directions = self._directions(rows).numpy(force=True)
        if len(np.unique(directions[:2000], axis=0)) < count:
            raise pcx.PcxError(
                f"The layer has fewer than {count} distinct rows on this data. Give more objects, "
                "or choose an earlier concepts.layer or a smaller concepts.count."
            )
        fit = KMeans(count, n_init=4, max_iter=50, random_state=seed % 2**32).fit(directions)
        largest_first = np.argsort(-np.bincount(fit.labels_, minlength=count), kind="stable")
        self._centers = torch.from_numpy(fit.cluster_centers_[largest_first]).to(rows)

    def _directions(self, rows: Tensor) -> Tensor:
        return F.normalize((_flattened(rows) - self._mean) @ self._basis, dim=-1)

    def nearness(self, rows: Tensor) -> Tensor:
        """(..., concepts): 1 − half the squared distance from each centre."""
        return self._directions(rows) @ self._centers.T + (1 - self._centers.square().sum(1)) / 2


def matched_overlap(one: NDArray[Any], other: NDArray[Any], count: int) -> NDArray[np.float64]:
    """Each concept's IoU with its partner in another clustering of the same rows."""
    shared = np.bincount(one * count + other, minlength=count**2).reshape(count, count)
    ious = shared / (shared.sum(1)[:, None] + shared.sum(0) - shared).clip(min=1)
    return np.asarray(ious[linear_sum_assignment(-ious)])


def explained_share(summaries: NDArray[Any], answers: NDArray[Any]) -> float | None:
    """The R² of a ridge regression on objects that it was not fitted to."""
    from sklearn.linear_model import RidgeCV

    if len(answers) < 8 or not (variance := answers.var(0).mean()):
        return None
    scaled = (summaries - summaries.mean(0)) / (summaries.std(0) + 1e-6)
    return float(
        1 + RidgeCV(np.geomspace(0.1, 1e4, 11)).fit(scaled, answers).best_score_ / variance
    )


class Concepts:
    """Recurring local shapes in a layer, and how much each class rests on each of them."""

    title = "Concepts"
    about = (
        "Points whose features are alike, across all objects, form a concept. No labels are used. "
        "A concept's importance is how far the answer falls when its points are removed."
    )
    yardstick = (
        "Trust a concept if it returns under another seed, with a stability above 0.5. Name it by "
        "its clearest examples."
    )
    many_objects = True
    needs = frozenset({"features"})
    merges = ("stream", "answers")

    class Options(LayerOptions, TargetOptions):
        count: int = Field(default=16, ge=2, le=256)
        """How many concepts to find."""
        objects: PositiveInt = 400
        """How many objects are sampled to find the concepts on."""
        tested: int = Field(default=200, ge=0)
        """On how many of those objects each concept is removed, to measure its importance."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.layer = options, run, one_layer(run, options)
        self.choice = TargetChoice(options, run) if run.model.answer else None
        self.needs = frozenset([self.choice.signal] if self.choice else [])
        self.stream, self.answers = pcx.Rows(), pcx.Rows()

    def update(self, trace: pcx.Trace) -> None:
        if self.choice:
            answer = trace[self.choice.signal]
            self.stream.add(**self.choice.resolve(answer, trace.batch))
            if answer.ndim == 2:
                is_relative = self.choice.is_class and not self.run.model.card.multilabel
                self.answers.add(answer=answer - answer.mean(1, keepdim=True) * is_relative)

    def result(self) -> pcx.Result:
        run, count = self.run, self.options.count
        objects = np.union1d(run.data.sample(self.options.objects, run.seed), run.examples)
        first, second = self._sampled_rows(objects).unbind(0)
        dictionary, again = (
            Dictionary(first, count, run.seed),
            Dictionary(second, count, run.seed + 1),
        )
        both = (own.nearness(first).argmax(1).numpy(force=True) for own in (dictionary, again))
        stability, rows = matched_overlap(next(both), next(both), count), pcx.Rows()
        for layer in self._layers(objects, "Assigning concepts"):
            nearness = layer.on_points(dictionary.nearness(layer.rows))
            present = F.one_hot(concepts := nearness.argmax(2), count).float()
            rows.add(concepts=concepts.short(), shares=present.mean(1), peaks=nearness.amax(1))
            rows.add(
                clarity=(nearness * present).sum(1) / (present.sum(1) + 0.02 * len(concepts.T))
            )
        explained = None
        if self.answers:
            summaries = np.hstack([np.sqrt(rows["shares"]), rows["peaks"]]).astype(np.float64)
            explained = explained_share(
                summaries, self.answers["answer"][objects].astype(np.float64)
            )
        tested, falls = self._removals(objects, rows)
        groups, quantity = np.full(len(tested), "all objects"), ""
        if self.choice:
            quantity = self.choice.quantity("log-odds")
            if self.choice.is_class:
                groups = np.array(self.choice.names)[self.stream["output"][objects[tested]]]
        found = Found(objects, rows, stability, explained, falls, groups, quantity)
        return concept_result(run, self.layer, found)

    def _layers(self, objects: NDArray[np.int64], task: str) -> Iterator[pcx.Layer]:
        done = 0
        for trace in self.run.traces(objects, {f"layers:{self.layer}"}):
            yield trace.layers[self.layer]
            self.run.progress(task, done := done + len(trace.batch.ids), len(objects))

    def _sampled_rows(self, objects: NDArray[np.int64]) -> Tensor:
        """(2, rows, C): two independent samples of the objects' rows."""
        random, each = np.random.default_rng(self.run.seed), -(-_ROWS_FITTED // len(objects))
        samples = [
            rows[random.integers(len(rows), size=(2, min(each, len(rows)))).tolist(), :]
            for layer in self._layers(objects, "Finding concepts")
            for rows in layer.rows
        ]
        return torch.cat(samples, dim=1)

    def _removals(
        self, objects: NDArray[np.int64], rows: pcx.Rows
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Some rows of the objects, and the fall of each one's target without each concept."""
        run, count, tested = self.run, self.options.count, np.zeros(0, np.int64)
        if self.choice and len(usable := np.flatnonzero(self.stream["usable"][objects])):
            in_turn = run.data.take(objects[usable]).classes_in_turn(run.seed)
            tested = np.sort(usable[in_turn[: self.options.tested]])
        falls = np.zeros((len(tested), count))
        for done, row in enumerate(tested):
            assert self.choice is not None
            one, shares = objects[[row]], rows["shares"][row]
            present = np.flatnonzero((shares >= _SMALLEST_SHARE) & (shares < 1))
            kept = torch.from_numpy(rows["concepts"][row] != np.r_[-1, present][:, None])
            subsets = Subsets(
                run, run.inputs(one)[0], target := self.choice.target(self.stream, one)
            )
            values = subsets.values(kept.to(run.device)).numpy(force=True)
            size = 1 if target.region is None else int(target.region.sum())
            falls[done, present] = (values[0] - values[1:]) / size
            run.progress("Removing concepts", done + 1, len(tested))
        return tested, falls
