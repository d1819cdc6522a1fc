"""The interpreter contract: it says what it needs, folds over traces, and returns a result."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pcx.data.dataset import Batch, Dataset
from pcx.devices import device_of
from pcx.errors import PcxError
from pcx.model import OFFERS, SIGNALS, Model, Signals
from pcx.progress import Progress
from pcx.results import Result

DATA_NEEDS = {"labels": "class labels", "parts": "part labels"}


@dataclass(frozen=True, kw_only=True)
class Trace(Signals):
    """One batch with its signals. All interpreters share it, so none may change it."""

    batch: Batch


@dataclass(frozen=True, kw_only=True)
class Run:
    """What an interpreter may use besides the traces. The model is in evaluation mode."""

    model: Model
    data: Dataset
    """Prepared for the model: its clouds, up axis and class names are the model's."""
    examples: NDArray[np.int64]
    """The objects to draw. They are the same for every interpreter, so figures can be compared."""
    seed: int
    progress: Progress
    results: dict[str, Result] = field(default_factory=dict)
    """Those that are finished. An interpreter with `last = True` finds all the others here."""
    interpreters: dict[str, "Interpreter"] = field(default_factory=dict)
    """The run's interpreters by name. One with `explain` can be asked about other clouds."""

    @property
    def device(self) -> torch.device:
        return device_of(self.model)

    @cached_property
    def batch_size(self) -> int:
        return self.data.pass_size(self.device)

    def inputs(self, objects: ArrayLike) -> Tensor:
        """What the model takes for these objects: their points, then any extra channels."""
        return self.data.batch(objects, self.device).inputs

    def points(self, objects: ArrayLike) -> Tensor:
        """These objects' (M, N, 3) points."""
        return self.data.batch(objects, self.device).points

    def signals(self, points: Tensor, needs: Set[str]) -> Signals:
        """A further pass on any points. Under `torch.enable_grad()` it keeps the graph."""
        wanted = _kinds(needs) & SIGNALS.keys()
        # A model may leave out the other layers if only some are named.
        named = set() if "features" in needs else {need for need in needs if ":" in need}
        given = self.model.signals(points, wanted | named) if wanted else {}
        return Signals(values={name: given[name] for name in wanted})

    def traces(self, objects: ArrayLike, needs: Set[str]) -> Iterator[Trace]:
        """Passes over these objects, a batch at a time."""
        rows, size = np.asarray(objects, np.int64), self.batch_size
        for start in range(0, len(rows), size):
            batch = self.data.batch(rows[start : start + size], self.device)
            yield Trace(values=self.signals(batch.inputs, needs).values, batch=batch)

    def require(self, needs: Set[str], who: str) -> None:
        """Raise, with the reason, unless the model and the data can serve these needs."""
        require_signals(self.model, needs, who)
        for need in sorted(DATA_NEEDS.keys() & needs):
            if getattr(self.data, need) is None:
                raise PcxError(
                    f"{who} needs {DATA_NEEDS[need]}, and {self.data.name} has none. "
                    "Give it data that has them, or leave it out."
                )


def _kinds(needs: Set[str]) -> set[str]:
    return {need.partition(":")[0] for need in needs}


def require_signals(model: Model, needs: Set[str], who: str) -> None:
    for need in sorted(_kinds(needs) - DATA_NEEDS.keys() - set(model.offers)):
        if need not in OFFERS:
            known = ", ".join(OFFERS | DATA_NEEDS)
            raise PcxError(f"{who} needs {need!r}, which does not exist. There are: {known}.")
        remedy = model.remedies.get(need, "Choose another model or interpreter.")
        raise PcxError(
            f"{who} needs {OFFERS[need]}, which this {model.card.model} model does not offer. "
            + remedy
        )


class Interpreter(Protocol):
    """Its class may also have an `Options` class, a subclass of `pcx.Options`.

    If all that `update` keeps is in `Rows` and `Sums`, name those attributes in a tuple `merges`.
    Several processes can then share the objects; without it, one of them sees them all.
    """

    needs: Set[str]
    """Signals, `decoder`, `labels` and `parts`. `features:LAYER` asks for one layer only.

    The constructor may change them.
    """

    def __init__(self, options: Any, run: Run) -> None: ...

    def update(self, trace: Trace) -> None:
        """Take what is wanted from one batch. Keeping its features would exhaust the memory."""

    def result(self) -> Result: ...
