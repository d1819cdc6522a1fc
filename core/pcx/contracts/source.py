"""The contract of a data-set plugin."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pcx.base.progress import Progress, silent
from pcx.contracts.dataset import Dataset
from pcx.plugins.registry import Registry


@dataclass(frozen=True)
class DataRequest:
    """What a data-set plugin is asked for. It is the second argument of its constructor.

    Attributes:
        path: What the user pointed at. None if they named the plugin instead.
        points: How many points are wanted, for a source that makes or samples them.
        seed: The seed for choosing points.
        progress: Call it with a task's name, the amount done and the total, during long work.
        registry: Where readers of files are found, besides the installed ones.

    Examples:
        >>> pcx.DataRequest(points=512).path is None
        True
    """

    path: Path | None = None
    points: int | None = None
    seed: int = 0
    progress: Progress = silent
    registry: Registry | None = None


@runtime_checkable
class DataSource(Protocol):
    """A data-set plugin, which reads a layout on disk or generates clouds.

    It is opened again when a model wants another point count, and must then list the same objects.
    To be found by `--data PATH`, it also needs a static method `recognizes(path)`.

    Args:
        options: An instance of its `Options` class.
        request: The path and the point count that are asked for.

    Attributes:
        splits: The names of the splits that the data comes in. It is empty if there are none.

    Examples:
        >>> class Noise:
        ...     splits = ()
        ...     def __init__(self, options, request):
        ...         self.clouds = np.random.default_rng(0).random((2, request.points or 64, 3))
        ...     def load(self, split):
        ...         return pcx.Dataset(name="noise", clouds=self.clouds, ids=["a", "b"])
        >>> len(pcx.load_data(pcx.Part.of("dataset", Noise)))
        2
    """

    splits: Sequence[str]

    def __init__(self, options: Any, request: DataRequest) -> None: ...

    def load(self, split: str | None) -> Dataset:
        """List the objects of one split. Their clouds may be read later.

        Args:
            split: One of `splits`, or None if there are none.

        Returns:
            That split, or everything.
        """


@runtime_checkable
class Layout(Protocol):
    """The class of a source that lies on disk. A generator has no such method."""

    def recognizes(self, path: Path) -> bool:
        """A static method: whether this file or folder is in the layout."""


@runtime_checkable
class FallbackLayout(Layout, Protocol):
    fallback: bool
    """Whether it is asked only after all the other layouts."""
