"""Keeps what is drawn of the examples, although the mistakes among them are known only later."""

from collections.abc import Callable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx.contracts.interpreter import Positions, Run, Trace
from pcx.run.accumulators import Rows

Extract = Callable[[Trace, Positions], Mapping[str, Any]]
"""Takes columns from these rows of a trace."""


class ExampleRows(Rows):
    """The likely examples come from the shared pass, and only the others cost one of their own."""

    def __init__(self, run: Run, extract: Extract) -> None:
        super().__init__()
        self._run, self._extract = run, extract

    def update(self, trace: Trace) -> None:
        if len(rows := trace.batch.rows_of(self._run.selection.likely)):
            self._keep(trace, rows)

    def of(self, objects: Positions, needs: Set[str]) -> dict[str, NDArray[Any]]:
        """Each column, with a row for each of these objects."""
        for trace in self._run.traces(np.setdiff1d(objects, self.get("objects", ())), needs):
            self._keep(trace, np.arange(len(trace.batch.ids)))
        order = self["objects"].argsort()
        rows = order[np.searchsorted(self["objects"], objects, sorter=order)]
        return {name: values[rows] for name, values in self.items() if name != "objects"}

    def _keep(self, trace: Trace, rows: Positions) -> None:
        self.add(objects=trace.batch.indices[rows], **self._extract(trace, rows))
