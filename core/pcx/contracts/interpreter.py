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
    """One batch with the model's signals for it, as an interpreter's `update` gets it.

    All interpreters share a trace, so none may change it. It has every property of `Signals`.

    Attributes:
        values: The signals by name.
        batch: The objects that the model was given.
        graph: The same signals with their autograd graph, if an interpreter sets `wants_graph`.

    Examples:
        >>> (trace,) = pcx.testing.example_run().traces([0, 1], {"scores"})
        >>> trace.scores.shape, len(trace.batch.ids)
        (torch.Size([2, 10]), 2)
    """

    batch: Batch
    graph: Signals | None = None


@dataclass(frozen=True, kw_only=True)
class Passes:
    """A model in evaluation mode, and the data that it is run on. `Run` describes the members.

    Attributes:
        data: Prepared for the model: its clouds, up axis and class names are the model's.
        before_pass: Called before each pass through the model. It may raise, to stop the work.
    """

    model: Model
    data: Dataset
    seed: int
    progress: Progress
    before_pass: Callable[[], None] = lambda: None

    @property
    def device(self) -> torch.device:
        return device_of(self.model)

    @cached_property
    def batch_size(self) -> int:
        return self.data.pass_size(self.device)

    def inputs(self, objects: ArrayLike) -> Tensor:
        """Read what the model takes for some objects.

        Args:
            objects: Their positions in `data`.

        Returns:
            Their points followed by the model's fields, shaped (M, N, C), on the model's device.
        """
        return self.data.batch(objects, self.device).inputs

    def points(self, objects: ArrayLike) -> Tensor:
        """Read some objects' points, such as to draw them.

        Args:
            objects: Their positions in `data`.

        Returns:
            The points, shaped (M, N, 3).
        """
        return self.data.batch(objects, self.device).points

    def signals(self, points: Tensor, needs: Set[str]) -> Signals:
        """Make a further pass through the model. Under `torch.enable_grad()` it keeps the graph.

        Args:
            points: Any inputs, shaped (B, N, C).
            needs: The names of the signals that are wanted.

        Returns:
            Those signals.
        """
        self.before_pass()
        return Signals(values=read_signals(self.model, points, needs))

    def traces(self, objects: ArrayLike, needs: Set[str]) -> Iterator[Trace]:
        """Make further passes over some objects of the data.

        Args:
            objects: Their positions in `data`.
            needs: The names of the signals that are wanted.

        Returns:
            A trace for each batch of them.
        """
        rows, size = np.asarray(objects, np.int64), self.batch_size
        for start in range(0, len(rows), size):
            batch = self.data.batch(rows[start : start + size], self.device)
            yield Trace(values=self.signals(batch.inputs, needs).values, batch=batch)

    def require(self, needs: Set[str], who: str) -> None:
        """Raise a `PcxError` with the reason, unless the model and the data can serve some needs.

        Args:
            needs: Signals, and any of `labels`, `parts` and `targets`.
            who: What needs them, as the start of the message.
        """
        require_signals(self.model, needs, who)
        for need in sorted(DATA_NEEDS.keys() & needs):
            if getattr(self.data, need) is None:
                raise PcxError(
                    f"{who} needs {DATA_NEEDS[need]}, and {self.data.name} has none. "
                    "Give it data that has them, or leave it out."
                )


class Selection(Protocol):
    """Which objects a run draws and explains. An interpreter finds it as `run.selection`.

    Finding mistakes takes the model's answers. So ask in `result`, when the shared pass has given
    them: asking earlier costs a pass of its own.

    Attributes:
        is_named: Whether the user chose the objects. Then `choose` gives just those, for any count.
        likely: The positions of most of the examples, which are known without a pass.
        count: How many examples were asked for.

    Examples:
        >>> selection = pcx.testing.example_run().selection
        >>> selection.describe(selection.choose(4))
        'all 4 objects'
    """

    is_named: bool
    likely: Positions
    count: int

    def choose(self, count: int) -> Positions:
        """Choose objects: up to half of them mistakes, and the rest across the classes.

        Args:
            count: How many are wanted.

        Returns:
            Their positions, in rising order.
        """

    def choose_among(self, usable: NDArray[np.bool_], count: int | None) -> Positions:
        """Choose objects as `choose` does, with usable ones in place of the others.

        Args:
            usable: For each object of the data, whether it may be chosen.
            count: How many are wanted. With None, all are.

        Returns:
            Their positions, in rising order.
        """

    def describe(self, objects: Positions) -> str:
        """Say how some objects were chosen.

        Args:
            objects: Their positions.

        Returns:
            Words for a finding, such as "all 12 objects".
        """


@dataclass(frozen=True, kw_only=True)
class Run(Passes):
    """What an interpreter may use besides the traces. Its constructor is given one.

    Attributes:
        model: The model, in evaluation mode.
        data: The data as the model gets it, with the model's point count, up axis and classes.
        seed: The seed for all that the interpreter does at random.
        progress: Call it with a task's name, the amount done and the total, during long work.
        before_pass: Is called before each pass through the model. It may raise, to stop the work.
        selection: Chooses the objects to draw and explain.
        source: The same objects and points as `data`, in their own coordinates.
        scenes: If the data was cut into blocks, which then are the objects: the scenes that they
            make up.
        target: What the user wants explained, unless an explanation's own option says otherwise.
        region: The points whose outputs are explained, for a model that answers for each point.
        results: The results that are finished. An interpreter with `last = True` finds all the
            others here.
        interpreters: The run's interpreters by name.
        training_data: Prepares other data for the model. Given None, it takes the data's train
            split, if any.
        memory: What has been found out about the model, so that the run need not try it again.

    Examples:
        >>> run = pcx.testing.example_run()
        >>> run.signals(run.inputs(run.examples), {"scores"}).scores.shape
        torch.Size([4, 10])
    """

    selection: Selection
    source: Dataset
    scenes: Scenes | None = None
    target: str | None = None
    region: Any = None
    results: dict[str, Result] = field(default_factory=dict)
    interpreters: dict[str, "Interpreter"] = field(default_factory=dict)
    training_data: Callable[[Any], Dataset | None] = lambda _: None
    memory: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def examples(self) -> Positions:
        """The objects to draw, the same for every interpreter. Read it in `result` if you can."""
        return self.selection.choose(self.selection.count)


class Interpreter(Protocol):
    """An analysis of a model on data: it is shown each batch, and then gives a `Result`.

    Any class with these members is one, and need not derive from this. It may also have an
    `Options` class, and the texts `title`, `about` and `yardstick` for its `Result`.

    Args:
        options: An instance of its `Options` class.
        run: The model and the data, for any further passes.

    Attributes:
        needs: The signals that it reads, and any of `decoder`, `labels`, `parts` and `targets`.
            `features:NAME` asks for one layer only, and `answer` for the signal that the model's
            task ends in. The constructor may change the needs.

    Examples:
        >>> class Count:
        ...     needs = frozenset()
        ...     def __init__(self, options, run):
        ...         self.objects = 0
        ...     def update(self, trace):
        ...         self.objects += len(trace.batch.ids)
        ...     def result(self):
        ...         return pcx.Result(metrics={"objects": self.objects})
        >>> pcx.interpret(pcx.load_model(), pcx.load_data(limit=3), Count)["count"].metrics
        {'objects': 3.0}
    """

    needs: Set[str]

    def __init__(self, options: Any, run: Run) -> None: ...

    def update(self, trace: Trace) -> None:
        """Take what is wanted from one batch. Keeping all its features would exhaust the memory.

        Args:
            trace: The batch, with the signals in `needs`.
        """

    def result(self) -> Result:
        """Return what was found, once every batch has been shown."""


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
    """An interpreter that can explain other clouds, so that `faithfulness` can check it.

    A subclass of `pcx.explain.Explanation` needs no such method.

    Examples:
        >>> class Height:
        ...     def explain(self, inputs, targets):
        ...         return inputs[..., 1]
        >>> isinstance(Height(), pcx.Explains)
        True
    """

    def explain(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Give each point of some clouds a value.

        Args:
            inputs: The clouds, shaped (B, N, C).
            targets: The class to explain for each cloud.

        Returns:
            The values, shaped (B, N).
        """
