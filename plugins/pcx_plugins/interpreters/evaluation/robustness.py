"""Accuracy on partial and on noisy clouds, and whether ECA foretells it."""

from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

import pcx
from pcx.explain import log_odds, outputs, selected
from pcx.figures import Chart, Clouds, Series, Table, View
from pcx_plugins.interpreters.evaluation.corruptions import CORRUPTIONS, LEVELS, Corrupter
from pcx_plugins.interpreters.evaluation.eca import consistency
from pcx_plugins.interpreters.evaluation.faithfulness.checks import jittered
from pcx_plugins.interpreters.shared.by_class import class_names
from pcx_plugins.interpreters.shared.significance import rank_correlation, sample_statement

Share = Annotated[float, Field(gt=0, lt=1)]

_OBJECTS_DRAWN = 8
_PREDICTORS = {"confidence": "the true class's log-odds", "eca": "ECA"}


def cropped(inputs: Tensor, share: float, seed: int) -> Tensor:
    """That share of each cloud: the points on one side of a random plane."""
    normals = torch.randn(len(inputs), 3, 1, generator=torch.Generator().manual_seed(seed))
    order = (inputs[..., :3] @ normals.to(inputs))[..., 0].argsort(dim=1, stable=True)
    return selected(inputs, order[:, : max(1, round(share * inputs.shape[1]))])


class Robustness:
    """Accuracy on partial and noisy clouds, and under the seven corruptions of ModelNet-C."""

    title = "Robustness"
    about = "The accuracy on clouds that are damaged on purpose."
    yardstick = "The less it falls below the accuracy on the whole clouds, the better."
    many_objects = True
    needs = frozenset({"scores", "labels"})
    merges = ()

    class Options(pcx.Options):
        partial: tuple[Share, ...] = Field(default=(0.75, 0.5), min_length=1)
        """For partial clouds: the shares of the points that stay, on one side of a plane."""
        noisy: tuple[Share, ...] = Field(default=(0.02, 0.04), min_length=1)
        """For noisy clouds: the noise's standard deviations, as shares of a cloud's radius."""
        objects: PositiveInt = 400
        """How many objects are sampled to measure on."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.run, self.objects = run, run.data.sample(options.objects, run.seed)
        self.levels = {
            "partial": sorted(set(options.partial), reverse=True),
            "noisy": sorted(set(options.noisy)),
        }
        self.needs = frozenset({"labels"})  # Only the sample is passed through, in `result`.

    def update(self, trace: pcx.Trace) -> None:
        pass

    def result(self) -> pcx.Result:
        rows, labels = self._measured(), np.asarray(self.run.data.labels)[self.objects]
        whole = rows["predicted"] == labels
        correct = {kind: rows[f"predicted.{kind}"] == labels[:, None] for kind in self.levels}
        metrics = {"accuracy": whole.mean()}
        meanings = {"accuracy": "on the sample's clouds as they are"}
        for kind, hits in correct.items():
            metrics[f"accuracy.{kind}"] = hits.mean()
            meanings[f"accuracy.{kind}"] = f"mean over the levels, on {kind} clouds"
            staying = hits[whole].mean(1)
            if len(set(staying)) < 2:  # A correlation is undefined.
                continue
            for name in _PREDICTORS.keys() & rows.keys():
                key = f"{name}.{kind}"
                metrics[key] = rank_correlation(rows[name][whole], staying)
                meanings[key] = f"ρ of {_PREDICTORS[name]} with a correct object's staying correct"
        corrupted = rows["predicted.corrupted"] == labels[:, None]
        for name, accuracy in zip(CORRUPTIONS, corrupted.mean(0), strict=True):
            metrics[f"corrupted.{name}"] = accuracy
            meanings[f"corrupted.{name}"] = "accuracy under that corruption, over its five levels"
        metrics["corrupted"], meanings["corrupted"] = corrupted.mean(), "the mean of the next seven"
        worst = corrupted.mean(0).argmin()
        damage = (
            f"Under ModelNet-C's corruptions it is {corrupted.mean():.1%}, and lowest with "
            f"{CORRUPTIONS[worst]}, at {corrupted[:, worst].mean():.1%}."
        )
        bars = Chart(
            title="Accuracy under the corruptions of ModelNet-C",
            caption=(
                "Each object gets each corruption once, and the objects take the levels in turn."
            ),
            kind="bar",
            series=(Series(name="accuracy", x=CORRUPTIONS, y=corrupted.mean(0)),),
            y_label="accuracy",
            levels={"undamaged": whole.mean()},
        )
        sample = sample_statement(self.run, len(self.objects), "robustness.objects")
        finding = (
            f"Accuracy goes from {whole.mean():.1%} to {correct['partial'].mean():.1%} on partial "
            f"clouds, and to {correct['noisy'].mean():.1%} on noisy ones."
        )
        return pcx.Result(
            metrics=dict(sorted(metrics.items())),
            meanings=meanings,
            findings=(finding, damage, f"It is measured on {sample}."),
            figures=(
                *(self._chart(kind, whole, hits) for kind, hits in correct.items()),
                bars,
                self._clouds(),
                self._table(rows, correct),
            ),
            arrays={"objects": self.objects, **rows},
        )

    def _spoilt(self, inputs: Tensor, kind: str, level: float, first: int) -> Tensor:
        """Each batch has a seed of its own, which is the same at every level."""
        return (cropped if kind == "partial" else jittered)(inputs, level, self.run.seed + first)

    def _measured(self) -> pcx.Rows:
        run, rows, done = self.run, pcx.Rows(), 0
        for trace in run.traces(self.objects, {"scores", "point_scores"} & run.model.offers):
            batch = trace.batch
            assert batch.labels is not None
            rows.add(predicted=trace.scores.argmax(1))
            rows.add(confidence=log_odds(trace.scores, batch.labels))
            if "point_scores" in trace.values:
                rows.add(eca=consistency(trace.point_scores, batch.labels))
            for kind, levels in self.levels.items():
                spoilt = (self._spoilt(batch.inputs, kind, level, done) for level in levels)
                classes = torch.stack(
                    [outputs(run, some, "scores").argmax(1) for some in spoilt], dim=1
                )
                rows.add(**{f"predicted.{kind}": classes})
            done += len(batch.ids)
            run.progress("Partial and noisy clouds", done, len(self.objects))
        rows.add(**{"predicted.corrupted": self._corrupted()})
        return rows

    def _corrupted(self) -> NDArray[np.int64]:
        """(objects, corruptions). Clouds of one level are equally large, and so share passes."""
        run, classes = self.run, np.zeros((len(self.objects), len(CORRUPTIONS)), np.int64)
        fields, size, done = run.model.card.fields, run.batch_size, 0
        for level in range(LEVELS):
            rows = np.arange(level, len(self.objects), LEVELS)
            for some in (rows[start : start + size] for start in range(0, len(rows), size)):
                corrupters = [
                    Corrupter(cloud, fields, level + 1, np.random.default_rng([run.seed, row]))
                    for cloud, row in zip(run.inputs(self.objects[some]), some, strict=True)
                ]
                for column, name in enumerate(CORRUPTIONS):
                    clouds = torch.stack([getattr(own, name)() for own in corrupters])
                    if run.model.fewest_points == len(run.data.clouds[0]):  # It takes no more.
                        clouds = clouds[:, -run.model.fewest_points :]
                    classes[some, column] = (
                        outputs(run, clouds, "scores").argmax(1).numpy(force=True)
                    )
                run.progress("Corruptions", done := done + len(some), len(self.objects))
        return classes

    def _chart(self, kind: str, whole: NDArray[Any], hits: NDArray[Any]) -> Chart:
        unchanged, label = (1, "share that stays") if kind == "partial" else (0, "noise / radius")
        levels, accuracy = [unchanged, *self.levels[kind]], [whole.mean(), *hits.mean(0)]
        return Chart(
            title=f"Accuracy on {kind} clouds",
            caption="The clouds are not centred or scaled again.",
            kind="line",
            series=(Series(name="accuracy", x=levels, y=accuracy),),
            x_label=label,
            y_label="accuracy",
        )

    def _clouds(self) -> Clouds:
        shown = self.run.selection.choose(min(_OBJECTS_DRAWN, len(self.objects)))
        inputs = self.run.inputs(shown)
        clouds = {"whole": inputs} | {
            f"{kind}, {levels[-1]:.0%}": self._spoilt(inputs, kind, levels[-1], 0)
            for kind, levels in self.levels.items()
        }
        views = (
            View(
                name=name,
                points=some[..., :3],
                captions=tuple(
                    class_names(self.run)[outputs(self.run, some, "scores").argmax(1).tolist()]
                ),
            )
            for name, some in clouds.items()
        )
        return Clouds(
            title="What the model is given",
            caption="One draw at the hardest levels, each with the class that it is taken for.",
            objects=shown,
            views=tuple(views),
            layout="together",
        )

    def _table(self, rows: pcx.Rows, correct: dict[str, NDArray[Any]]) -> Table:
        columns = {"object": np.array(self.run.data.ids)[self.objects]}
        columns |= {name: rows[name] for name in _PREDICTORS if name in rows}
        return Table(
            title="Objects",
            caption="The last columns are the share of the levels at which the class is right.",
            columns=columns | {kind: hits.mean(1) for kind, hits in correct.items()},
            objects=self.objects,
        )
