"""The `counterfactual` interpreter."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

import pcx
from pcx.explain import (
    Subsets,
    Target,
    TargetChoice,
    TargetOptions,
    outputs,
    removable_patches,
    shortcut_layer,
)
from pcx.figures import Clouds, Table, View
from pcx_plugins.interpreters.attribution.counterfactual import search

_CLEARLY = 1e-3
"""A search goes this far past the boundary, so that rounding cannot undo its result."""
_OBJECTS, _COSTLY_OBJECTS = 40, 8


class Counterfactual:
    """The fewest points whose removal changes the answer, and the fewest that keep it."""

    title = "Counterfactuals"
    about = (
        "A search for a small set of points without which the model answers differently, and for "
        "a small set that alone gives the same answer. A plain pass confirms each."
    )
    yardstick = (
        "If a few points change the answer, it is fragile. Look at whether they are a part that "
        "should matter."
    )
    needs = frozenset({"answer"})
    merges = ("stream",)

    class Options(TargetOptions):
        objects: PositiveInt | None = None
        """How many objects to search on, unless --objects names them. By default 8, or 40 if the
        model's points do not meet before its pool, which makes a search much cheaper."""
        patches: int = Field(default=128, ge=2, le=1024)
        """How many patches a cloud is cut into at first."""
        tries: int = Field(default=16, ge=5, le=1024)
        """How many patches are tried again in each step. More find smaller sets, more slowly."""
        passes: int = Field(default=150, ge=0, le=100_000)
        """How many passes may go into making each of the two sets smaller."""
        change: float | None = None
        """For a model that predicts numbers: by how much the target must change, such as -0.05."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.stream = options, run, pcx.Rows()
        self.choice = TargetChoice(options, run)
        self.needs = frozenset({self.choice.signal})
        if self.choice.is_class == bool(options.change):
            raise pcx.PcxError(
                "counterfactual.change is for a model that predicts numbers. Leave it out."
                if options.change
                else "This model's answer is a number. Say by how much it must change, as in "
                "--set counterfactual.change=-0.05."
            )

    def update(self, trace: pcx.Trace) -> None:
        self.stream.add(**self.choice.resolve(trace[self.choice.signal], trace.batch))

    def result(self) -> pcx.Result:
        run, rows = self.run, pcx.Rows()
        usual = _OBJECTS if shortcut_layer(run, self.choice.signal) else _COSTLY_OBJECTS
        objects = self.choice.usable_among(self.stream, self.options.objects or usual)
        for done, one in enumerate(objects[:, None], 1):
            found = self._search(run.inputs(one)[0], self.choice.target(self.stream, one))
            rows.add(**{name: [value] for name, value in found.items()})
            run.progress(self.title, done, len(objects))
        flipped, points = rows["flipped"], rows["removed"].shape[1]
        removed, kept = rows["removed"].sum(1), rows["sufficient"].sum(1)
        metrics = {"flipped": flipped.mean(), "sufficient": np.median(kept) / points}
        findings = [f"The answer can be changed for {flipped.sum()} of {len(objects)} objects."]
        if flipped.any():
            metrics["removed"] = (median := np.median(removed[flipped])) / points
            findings[0] += f" That takes a median of {median:g} of their {points:,} points."
        findings += [
            f"A median of {np.median(kept):g} points alone give the same answer as all.",
            f"It is measured on {run.selection.describe(objects)}.",
        ]
        values = rows["removed"].astype(np.float32)
        return pcx.Result(
            metrics=metrics,
            meanings={
                "flipped": "share of objects whose answer the search could change",
                "removed": "median share of the points whose removal changes it",
                "sufficient": "median share of the points that alone keep it",
            },
            findings=tuple(findings),
            figures=self._figures(objects, rows),
            maps={
                "values": pcx.PointMap(values=values, objects=objects, is_attribution=True),
                "point_sufficient": pcx.PointMap(
                    values=rows["sufficient"].astype(np.int8), objects=objects
                ),
            },
            arrays={name: rows[name] for name in ("flipped", "before", "after")},
        )

    def _search(self, cloud: Tensor, target: Target) -> dict[str, Any]:
        run, options, points = self.run, self.options, cloud[:, :3].numpy(force=True)
        free = (removable_patches(cloud, 2, target) >= 0).numpy(force=True)
        subsets = Subsets(run, cloud, target)

        def plain(kept: search.Mask) -> NDArray[Any]:
            rows = torch.from_numpy(np.flatnonzero(kept | ~free)).to(cloud.device)[None]
            answer = outputs(run, cloud[rows], target.signal)
            return self._decisive(answer, target.on_rows(rows)).numpy(force=True)

        def answers(kept: search.Mask) -> NDArray[Any]:
            if target.region is not None:
                return np.concatenate([plain(own) for own in kept])
            found = subsets.answers(torch.from_numpy(kept).to(cloud.device))
            return self._decisive(found, target).numpy(force=True)

        whole = plain(free)
        to_change, to_keep = self._margins(whole[0], target)

        def without(removed: search.Mask) -> NDArray[Any]:
            return np.asarray(to_change(answers(~removed)) + _CLEARLY)

        removed = search.removal(points, free, without, options.patches, options.tries)
        if removed is not None:
            removed = search.shrunk(removed, without, search.by_place(points), options.passes)
        after = whole if removed is None else plain(~removed)
        flipped = bool(to_change(after)[0] < 0)
        enough = search.shrunk(
            free,
            lambda kept: to_keep(answers(kept)) + _CLEARLY,
            search.at_random(run.seed),
            options.passes,
            run.model.fewest_points,
        )
        return {
            "removed": removed if flipped else np.zeros_like(free),
            "sufficient": (enough if to_keep(plain(enough))[0] < 0 else free) | ~free,
            "flipped": flipped,
            "before": self._outcome(whole[0]),
            "after": self._outcome((after if flipped else whole)[0]),
        }

    def _decisive(self, answer: Tensor, target: Target) -> Tensor:
        """(S, classes) scores, as a mean over any region, or the (S, 1) number of the target."""
        if not target.is_class:
            return target.value(answer)[:, None]
        if target.region is None:
            return answer
        return answer[:, : target.region.shape[1]][:, target.region[0]].mean(1)

    def _margins(
        self, whole: NDArray[Any], target: Target
    ) -> tuple[Callable[[NDArray[Any]], NDArray[Any]], Callable[[NDArray[Any]], NDArray[Any]]]:
        """Each is below 0 for answers that are changed as wanted, or that are kept."""
        if change := self.options.change:
            return (
                lambda values: 1 - (values[:, 0] - whole[0]) / change,
                lambda values: abs((values[:, 0] - whole[0]) / change) - 1,
            )
        own = int(whole.argmax())
        named = [int(column) for column in (target.against, target.output) if column is not None]
        wanted = next((label for label in named if label != own), None)

        def lead(scores: NDArray[Any], label: int) -> NDArray[Any]:
            return np.asarray(scores[:, label] - np.delete(scores, label, 1).max(1))

        return (
            lambda scores: lead(scores, own) if wanted is None else -lead(scores, wanted),
            lambda scores: -lead(scores, own),
        )

    def _outcome(self, answer: NDArray[Any]) -> float:
        return int(answer.argmax()) if self.choice.is_class else float(answer[0])

    def _figures(self, objects: NDArray[np.int64], rows: pcx.Rows) -> tuple[Clouds, Table]:
        before, after = (
            [self.choice.names[n] if self.choice.is_class else f"{n:.4g}" for n in rows[name]]
            for name in ("before", "after")
        )
        removed, kept = rows["removed"].sum(1), rows["sufficient"].sum(1)
        changes = [
            f"without these {count}, {old} becomes {new}" if count else "no change was found"
            for count, old, new in zip(removed, before, after, strict=True)
        ]
        keeps = [f"these {count} alone give {old}" for count, old in zip(kept, before, strict=True)]
        views = tuple(
            View(
                name=name,
                points=self.run.points(objects),
                values=rows[key].astype(np.int8),
                scale="categorical",
                categories=("other points", key),
                muted=("other points",),
                captions=tuple(captions),
            )
            for name, key, captions in (
                ("Points that change the answer", "removed", changes),
                ("Points that keep it", "sufficient", keeps),
            )
        )
        columns = {"object": np.array(self.run.data.ids)[objects], "answer": before}
        columns |= {"becomes": after, "points removed": removed, "points that suffice": kept}
        return (
            Clouds(title="The fewest points", objects=objects, views=views, layout="together"),
            Table(title="Objects", columns=columns, objects=objects),
        )
