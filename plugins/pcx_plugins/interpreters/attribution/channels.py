"""How much each of a model's inputs matters: the coordinates, and each field."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt
from torch import Tensor

import pcx
from pcx.explain import TargetChoice, TargetOptions, neutral_inputs, outputs
from pcx.figures import Chart, Series, Table

_CLEAR_LOSS = 0.1


class Channels:
    """How far the target moves when the coordinates, or one field, are taken from other objects."""

    title = "Importance of each input"
    about = (
        "The coordinates, and each field such as colour, are in turn swapped for those of other "
        "objects. The more the answer moves, the more the model rests on that input."
    )
    yardstick = (
        "The shares add up to 1. A large share for a field that should not matter is a sign of a "
        "shortcut."
    )
    many_objects = True
    needs = frozenset({"answer"})
    merges = ("stream",)

    class Options(TargetOptions):
        objects: PositiveInt = 100
        """How many objects are sampled to measure on, unless --objects names them."""
        donors: PositiveInt = 2
        """From how many other objects each input is taken in turn."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run = options, run
        self.choice, self.stream = TargetChoice(options, run), pcx.Rows()
        self.counts = pcx.Sums()
        self.needs, self.columns = frozenset({self.choice.signal}), run.model.card.input_columns
        self.columns.pop(pcx.PADDING, None)

    def update(self, trace: pcx.Trace) -> None:
        self.stream.add(**self.choice.resolve(trace[self.choice.signal], trace.batch))

    def result(self) -> pcx.Result:
        run, objects = self.run, self.choice.usable_among(self.stream, None)
        if not run.selection.is_named:
            objects = objects[run.data.take(objects).sample(self.options.objects, run.seed)]
        rows = self._measured(objects)
        changes = {name: float(rows[f"change.{name}"].mean()) for name in self.columns}
        total, quantity = sum(changes.values()), self.choice.quantity("log-odds")
        shares = {name: change / total for name, change in changes.items() if total}
        measures = {
            f"share.{name}": (share, f"{name}'s part of the changes that all the inputs make")
            for name, share in shares.items()
        }
        table = {"input": list(changes), f"mean change in {quantity}": list(changes.values())}
        by_class: list[Table] = []
        findings: list[str] = []
        if self.counts:
            sizes = self.counts["size"]
            hits = {name: self.counts[f"hits.{name}"] for name in changes}
            measures["accuracy"] = (
                self.counts["hits"].sum() / sizes.sum(),
                "on these objects as they are",
            )
            accuracies = {name: own.sum() / sizes.sum() for name, own in hits.items()}
            measures |= {f"accuracy.{n}": (a, f"with {n} replaced") for n, a in accuracies.items()}
            table["accuracy when replaced"] = list(accuracies.values())
            by_class, findings = self._by_class(sizes, hits)
        method = "neutral values" if len(run.data) == 1 else "that of other objects"
        chart = Chart(
            title="How much each input matters",
            caption=f"Each input in turn is replaced by {method}.",
            kind="bar",
            series=(Series(name="change", x=list(changes), y=list(changes.values())),),
            y_label=f"mean change in {quantity}",
        )
        ranked = sorted(shares, key=shares.__getitem__, reverse=True)
        finding = ", ".join(f"{name} {shares[name]:.0%}" for name in ranked)
        return pcx.Result(
            metrics={name: value for name, (value, _) in measures.items()},
            meanings={name: meaning for name, (_, meaning) in measures.items()},
            findings=(
                f"The inputs' shares of the effect: {finding}."
                if total
                else "No input has an effect.",
                *findings,
                f"It is measured on {len(objects):,} objects, for {self.choice}.",
            ),
            figures=(chart, Table(title="Inputs", columns=table), *by_class),
            arrays={"objects": objects, **rows},
        )

    def _measured(self, objects: NDArray[np.int64]) -> pcx.Rows:
        run, rows = self.run, pcx.Rows()
        for start in range(0, len(objects), run.batch_size):
            some = objects[start : start + run.batch_size]
            batch, target = run.data.batch(some, run.device), self.choice.target(self.stream, some)
            whole, donors = outputs(run, batch.inputs, target.signal), self._donors(batch)
            self._count("hits", [whole], batch)
            for name, columns in self.columns.items():
                answers = []
                for donor in donors:
                    (mixed := batch.inputs.clone())[..., columns] = donor[..., columns]
                    answers.append(outputs(run, mixed, target.signal))
                values = torch.stack([target.value(answer, "log-odds") for answer in answers])
                change = (values - target.value(whole, "log-odds")).abs().mean(0)
                rows.add(**{f"change.{name}": change})
                self._count(f"hits.{name}", answers, batch)
            run.progress("Replacing inputs", start + len(some), len(objects))
        return rows

    def _donors(self, batch: pcx.Batch) -> list[Tensor]:
        """Other objects, with their points shuffled, so that no order that they share is kept."""
        run, count = self.run, len(self.run.data)
        if count == 1:
            return [neutral_inputs(batch.inputs, run.model.card)]
        streams = [np.random.default_rng([run.seed, index]) for index in batch.indices.tolist()]
        steps = np.array([own.integers(1, count, self.options.donors) for own in streams])
        order = np.random.default_rng(run.seed).permutation(batch.points.shape[1]).tolist()
        return [run.inputs((batch.indices + step) % count)[:, order] for step in steps.T]

    def _count(self, name: str, answers: list[Tensor], batch: pcx.Batch) -> None:
        """Add each class's objects or points that are right, as a mean over the answers."""
        if not self.choice.is_class or (truth := batch.truth(self.run.model.card.task)) is None:
            return
        known, classes = (truth >= 0).numpy(force=True), len(self.choice.names)
        hits = (torch.stack(answers).argmax(-1) == truth).float().mean(0).numpy(force=True)
        labels = truth.numpy(force=True)[known]
        self.counts.add(**{name: np.bincount(labels, hits[known], classes)})
        if name == "hits":
            self.counts.add(size=np.bincount(labels, minlength=classes))

    def _by_class(
        self, sizes: NDArray[Any], hits: dict[str, NDArray[Any]]
    ) -> tuple[list[Table], list[str]]:
        present, inputs = np.flatnonzero(sizes), np.array(list(hits))
        names, whole = (
            np.array(self.choice.names)[present],
            self.counts["hits"][present] / sizes[present],
        )
        replaced = np.array(list(hits.values()))[:, present] / sizes[present]
        columns = {"class": names, "found": whole}
        columns |= {
            f"with {name} replaced": own for name, own in zip(inputs, replaced, strict=True)
        }
        losses = whole - replaced
        columns["rests most on"] = np.where(
            losses.max(0) > _CLEAR_LOSS, inputs[losses.argmax(0)], "none"
        )
        table = Table(
            title="Inputs by class",
            caption="The share of each class that the model finds, with all its inputs and with "
            "one replaced.",
            columns=columns,
        )
        findings = []
        for row, name in enumerate(inputs.tolist() if len(inputs) > 1 else ()):
            worst = [n for n in np.argsort(-losses[row])[:3] if losses[row, n] > _CLEAR_LOSS]
            falls = [f"{names[n]} ({whole[n]:.0%} to {replaced[row, n]:.0%})" for n in worst]
            if worst:
                findings.append(f"Without its own {name}, it finds less of: {', '.join(falls)}.")
        return [table], findings
