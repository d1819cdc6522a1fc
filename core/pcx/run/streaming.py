"""The pass over the data, by one process or shared out among several."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pcx.base.errors import PcxError, PluginError
from pcx.contracts.dataset import Batch
from pcx.contracts.interpreter import Differentiates, Merges, Run, Trace
from pcx.contracts.signals import map_arrays
from pcx.plugins.parts import Part
from pcx.results.sketches import sketch
from pcx.run.accumulators import Rows
from pcx.run.interpreter_set import InterpreterSet
from pcx.run.layer_grams import gram_objects, layer_means
from pcx.run.outcomes import JUDGED, judge
from pcx.run.processes import ProcessGroup


@dataclass(frozen=True)
class ObjectRows:
    """What every run keeps of each object, whatever its interpreters are."""

    outcomes: Rows = field(default_factory=Rows)
    sketches: Rows = field(default_factory=Rows)
    layer_means: Rows = field(default_factory=Rows)
    """Only of the `gram_objects`, by the name of the layer."""


def stream(run: Run, interpreters: InterpreterSet, group: ProcessGroup) -> ObjectRows:
    """Feed every interpreter. Afterwards the leader's are as if they had seen every object."""
    everyone, rows = list(interpreters.active), ObjectRows()
    merging = [part for part in everyone if isinstance(interpreters.active[part], Merges)]
    # Shares end where one process's batches would, so the numbers are the same.
    own = group.share(len(run.data), run.batch_size)
    _feed(run, interpreters, everyone if group.leads else merging, own, rows)
    if group.size > 1:
        _merge(interpreters, merging, rows, group)
        if group.leads and (alone := [part for part in everyone if part not in merging]):
            _feed(run, interpreters, alone, np.arange(len(own), len(run.data)), ObjectRows())
    return rows


def _feed(
    run: Run,
    interpreters: InterpreterSet,
    parts: Collection[Part],
    objects: NDArray[np.int64],
    rows: ObjectRows,
) -> None:
    answer = run.model.answer if run.model.answer in JUDGED else None
    needs = interpreters.needs(parts) | ({answer} if answer else set())
    compared = gram_objects(run)
    for start in range(0, len(objects), run.batch_size):
        batch = run.data.batch(objects[start : start + run.batch_size], run.device)
        active: Iterator[object] = (interpreters.active.get(part) for part in parts)
        watchers = [own for own in active if isinstance(own, Differentiates) and own.wants_graph]
        trace = _shared_pass(run, batch, needs, watchers, compared, rows.layer_means)
        if answer:
            rows.outcomes.add(**judge(answer, trace[answer], trace.batch))
        rows.sketches.add(points=sketch(trace.batch.points.numpy(force=True), len(run.data)))
        interpreters.update(parts, trace, needs)
        run.progress("Interpreting", int(trace.batch.indices[-1] - objects[0]) + 1, len(objects))
        del trace  # Or two batches' features would be held while the next is made.


def _shared_pass(
    run: Run,
    batch: Batch,
    needs: set[str],
    watchers: list[Differentiates],
    compared: NDArray[np.int64],
    means: Rows,
) -> Trace:
    """A graph, and the layers of the compared objects, are extras that must not stop a run."""
    extra = {"layers"} if len(batch.rows_of(compared)) else set()
    if extra or watchers:
        with suppress(PcxError), ExitStack() as stack:
            inputs = batch.inputs
            if watchers:
                stack.enter_context(torch.enable_grad())
                inputs = inputs.clone().requires_grad_()
            for watcher in watchers:
                stack.enter_context(watcher.watching())
            signals = run.signals(inputs, needs | extra)
            values = map_arrays(_detached, signals.values) if watchers else dict(signals.values)
            if extra:
                means.add(**layer_means(Trace(values=values, batch=batch), compared))
            if not any(need.partition(":")[0] == "layers" for need in needs):
                values.pop("layers", None)
            return Trace(values=values, batch=batch, graph=signals if watchers else None)
    return Trace(values=run.signals(batch.inputs, needs).values, batch=batch)


def _detached(value: Any) -> Any:
    return value.detach() if isinstance(value, torch.Tensor) else value


def _merge(
    interpreters: InterpreterSet, parts: list[Part], rows: ObjectRows, group: ProcessGroup
) -> None:
    """Add the other processes' accumulators to the leader's."""
    accumulators = vars(rows) | {
        f"{part.name}.{attribute}": getattr(interpreter, attribute)
        for part, interpreter in interpreters.active.items()
        if isinstance(interpreter, Merges)
        for attribute in interpreter.merges
    }
    state: dict[str, Any] = {f"failed:{name}": why for name, why in interpreters.failures.items()}
    for owner, accumulator in accumulators.items():
        state |= {f"{owner}:{column}": values for column, values in accumulator.items()}
    for theirs in group.collect(state):
        for key, values in theirs.items():
            owner, _, column = key.partition(":")
            if owner in accumulators:
                accumulators[owner].add(**{column: values})
        for part in parts:
            if (why := theirs.get(f"failed:{part.name}")) is not None:
                interpreters.drop(part, PluginError(str(why)))
