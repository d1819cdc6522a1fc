"""Keeps what is drawn of the examples, although the mistakes among them are known only later."""

from collections.abc import Callable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.contracts.interpreter import Positions, Run, Trace
from pcx.run.accumulators import Rows
from pcx.run.outcomes import JUDGED, judge

Extract = Callable[[Trace, Positions], Mapping[str, Any]]
"""Takes columns from these rows of a trace."""


class ExampleRows(Rows):
    """Keeps what an interpreter draws of the examples, whose choice is known only at the end.

    Likely examples are taken from the shared pass, and only the others cost a pass of their own.

    Args:
        run: The run.
        extract: Is given a trace and some of its rows, and returns those rows' columns by name.

    Examples:
        >>> run = pcx.testing.example_run()
        >>> kept = pcx.explain.ExampleRows(run, lambda trace, rows: {"own": trace.scores[rows]})
        >>> kept.of(run.examples, {"scores"})["own"].shape
        (4, 10)
    """

    def __init__(self, run: Run, extract: Extract) -> None:
        super().__init__()
        self._run, self._extract, self._worst_errors = run, extract, np.empty(0)

    def update(self, trace: Trace) -> None:
        """Keep the columns of the likely examples in one batch.

        Args:
            trace: The batch of the shared pass.
        """
        likely = trace.batch.rows_of(self._run.selection.likely)
        if len(rows := np.union1d(likely, self._worst_so_far(trace))):
            self._keep(trace, rows)

    def of(self, objects: Positions, needs: Set[str]) -> dict[str, NDArray[Any]]:
        """Gather the columns, with further passes for the objects that were not kept.

        Args:
            objects: The objects' positions in the data.
            needs: The signals that `extract` reads.

        Returns:
            Each column, with a row for each of these objects.
        """
        for trace in self._run.traces(np.setdiff1d(objects, self.get("objects", ())), needs):
            self._keep(trace, np.arange(len(trace.batch.ids)))
        order = self["objects"].argsort()
        rows = order[np.searchsorted(self["objects"], objects, sorter=order)]
        return {name: values[rows] for name, values in self.items() if name != "objects"}

    def _worst_so_far(self, trace: Trace) -> Positions:
        """The rows that are among the worst mistakes yet, which become rare as a run goes on."""
        selection, answer = self._run.selection, self._run.model.answer
        is_judged = not selection.is_named and answer in JUDGED and answer in trace.values
        found = judge(str(answer), trace[str(answer)], trace.batch) if is_judged else {}
        if "correct" not in found:
            return np.empty(0, np.int64)
        wrong = np.flatnonzero(found["correct"].numpy(force=True) < 1)
        errors = found["error"].numpy(force=True)[wrong]
        highest_first = np.sort(np.r_[self._worst_errors, errors])[::-1]
        self._worst_errors = highest_first[: selection.count // 2]
        return wrong.compress(errors >= self._worst_errors.min(initial=np.inf))

    def _keep(self, trace: Trace, rows: Positions) -> None:
        self.add(objects=trace.batch.indices[rows], **self._extract(trace, rows))
