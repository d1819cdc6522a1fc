"""The pass over the data, by one process or shared out among several."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.base.errors import PluginError
from pcx.contracts.interpreter import Merges, Run
from pcx.plugins.parts import Part
from pcx.results.sketches import sketch
from pcx.run.accumulators import Rows
from pcx.run.interpreter_set import InterpreterSet
from pcx.run.outcomes import JUDGED, judge
from pcx.run.processes import ProcessGroup


def stream(run: Run, interpreters: InterpreterSet, group: ProcessGroup) -> Rows:
    """Feed every interpreter, and return the objects' sketches and outcomes.

    Afterwards the leader's interpreters are as if they had seen every object, in order.
    """
    everyone, rows = list(interpreters.active), Rows()
    merging = [part for part in everyone if isinstance(interpreters.active[part], Merges)]
    # Shares end where one process's batches would, so the numbers are the same.
    own = group.share(len(run.data), run.batch_size)
    _feed(run, interpreters, everyone if group.leads else merging, own, rows)
    if group.size > 1:
        _merge(interpreters, merging, rows, group)
        if group.leads and (alone := [part for part in everyone if part not in merging]):
            _feed(run, interpreters, alone, np.arange(len(own), len(run.data)), Rows())
    return rows


def _feed(
    run: Run,
    interpreters: InterpreterSet,
    parts: Collection[Part],
    objects: NDArray[np.int64],
    rows: Rows,
) -> None:
    answer = run.model.answer if run.model.answer in JUDGED else None
    needs = interpreters.needs(parts) | ({answer} if answer else set())
    for trace in run.traces(objects, needs):
        if answer:
            rows.add(**judge(answer, trace[answer], trace.batch))
        rows.add(sketches=sketch(trace.batch.points.numpy(force=True), len(run.data)))
        interpreters.update(parts, trace, needs)
        run.progress("Interpreting", int(trace.batch.indices[-1] - objects[0]) + 1, len(objects))
        del trace  # Or two batches' features would be held while the next is made.


def _merge(
    interpreters: InterpreterSet, parts: list[Part], rows: Rows, group: ProcessGroup
) -> None:
    """Add the other processes' accumulators to the leader's."""
    accumulators = {"run": rows} | {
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
