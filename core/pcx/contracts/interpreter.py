"""The interpreter contract: it says what it needs, folds over traces, and returns a result."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pcx.base.devices import device_of
from pcx.base.errors import PcxError
from pcx.base.progress import Progress
from pcx.contracts.card import Task
from pcx.contracts.dataset import Batch, Dataset
from pcx.contracts.model import Model
from pcx.contracts.needs import DATA_NEEDS, read_signals, require_signals
from pcx.contracts.result import Result
from pcx.contracts.scenes import Scenes
from pcx.contracts.signals import Signals

Positions = NDArray[np.int64]
"""Of objects in the run's data."""


@dataclass(frozen=True, kw_only=True)
class Trace(Signals):
    """One batch with its signals. All interpreters share it, so none may change it."""

    batch: Batch
    graph: Signals | None = None
    """The same signals with their graph, if an interpreter `Differentiates`."""


@dataclass(frozen=True, kw_only=True)
class Passes:
    """A model in evaluation mode, and the data that it is run on."""

    model: Model
    data: Dataset
    """Prepared for the model: its clouds, up axis and class names are the model's."""
    seed: int
    progress: Progress
    before_pass: Callable[[], None] = lambda: None
    """Called before each pass through the model. It may raise, to stop the work."""

    @property
    def device(self) -> torch.device:
        return device_of(self.model)

    @cached_property
    def batch_size(self) -> int:
        return self.data.pass_size(self.device)

    def inputs(self, objects: ArrayLike) -> Tensor:
        """What the model takes for these objects: their points, then its fields."""
        return self.data.batch(objects, self.device).inputs

    def points(self, objects: ArrayLike) -> Tensor:
        """These objects' (M, N, 3) points."""
        return self.data.batch(objects, self.device).points

    def signals(self, points: Tensor, needs: Set[str]) -> Signals:
        """A further pass on any inputs. Under `torch.enable_grad()` it keeps the graph."""
        self.before_pass()
        return Signals(values=read_signals(self.model, points, needs))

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


class Selection(Protocol):
    """Which objects a run draws and explains.

    Finding mistakes takes the model's answers. So ask in `result`, when the shared pass has given
    them: asking earlier costs a pass of its own.
    """

    is_named: bool
    """Whether the user chose the objects. Then `choose` gives just those, for any count."""
    likely: Positions
    """Most of the examples, known without a pass."""
    count: int
    """How many examples were asked for."""

    def choose(self, count: int) -> Positions:
        """That many objects, in order: up to half of them mistakes, the rest across the classes."""

    def choose_among(self, usable: NDArray[np.bool_], count: int | None) -> Positions:
        """The same for `count` or all, but with usable objects in place of the others."""

    def describe(self, objects: Positions) -> str:
        """Those objects in words, such as "all 12 objects"."""


@dataclass(frozen=True, kw_only=True)
class Run(Passes):
    """What an interpreter may use besides the traces."""

    selection: Selection
    source: Dataset
    """The same objects and points as `data`, in their own coordinates."""
    scenes: Scenes | None = None
    """If the data was cut into blocks, which then are the objects: the scenes that they make up."""
    target: str | None = None
    """What the user wants explained, unless an explanation's own option says otherwise."""
    region: Any = None
    """The points whose outputs are explained, for a model that answers for each point."""
    results: dict[str, Result] = field(default_factory=dict)
    """Those that are finished. An interpreter with `last = True` finds all the others here."""
    interpreters: dict[str, "Interpreter"] = field(default_factory=dict)
    """The run's interpreters by name."""
    training_data: Callable[[Any], Dataset | None] = lambda _: None
    """Prepares other data for the model. Given None, it takes the data's train split, if any."""
    memory: dict[str, Any] = field(default_factory=dict)
    """What has been found out about the model, so that the run need not try it again."""

    @cached_property
    def examples(self) -> Positions:
        """The objects to draw, the same for every interpreter. Read it in `result` if you can."""
        return self.selection.choose(self.selection.count)


class Interpreter(Protocol):
    """An analysis of a model on data: it is shown each batch, and then gives a `Result`.

    Its class may also have an `Options` class, and follow any of the protocols below.

    Its texts `title`, `about` and `yardstick` go into its `Result`, if it has them.
    """

    needs: Set[str]
    """Signals, `decoder`, `labels`, `parts` and `targets`. `features:NAME` asks for one layer only.

    `answer` is whichever signal the model's task ends in. The constructor may change the needs.
    """

    def __init__(self, options: Any, run: Run) -> None: ...

    def update(self, trace: Trace) -> None:
        """Take what is wanted from one batch. Keeping its features would exhaust the memory."""

    def result(self) -> Result: ...


@runtime_checkable
class Merges(Protocol):
    """Several processes can share its objects. Without this, one of them sees them all."""

    merges: Sequence[str]
    """The attributes, each a `Rows` or `Sums`, that hold all that `update` keeps."""


@runtime_checkable
class RunsLast(Protocol):
    last: bool
    """Whether `result` waits for the other interpreters' results."""


@runtime_checkable
class NeedsManyObjects(Protocol):
    many_objects: bool
    """Whether it is about a data set, so that `pcx explore` does not offer it for one object."""


@runtime_checkable
class Differentiates(Protocol):
    """It takes gradients in the shared pass, from `trace.graph`, and so saves a pass of its own."""

    wants_graph: bool

    def watching(self) -> AbstractContextManager[Any]:
        """Entered around each such pass."""


@runtime_checkable
class SuitsTask(Protocol):
    task: Task
    """With which demonstration model `pcx run` shows it, if no model is named."""


@runtime_checkable
class Explains(Protocol):
    """It can be asked about other clouds. `pcx.explain.Explanation` does so for any target."""

    def explain(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """(B, N) values for (B, N, C) inputs and each one's class."""
