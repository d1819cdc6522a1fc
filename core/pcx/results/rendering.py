"""The renderer contract, and `pcx.render`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pcx.base.errors import PcxError, listing
from pcx.base.files import StrPath
from pcx.plugins.options import Settings, options_of, reject_strays
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry
from pcx.results.folder import OutputFolder
from pcx.results.results import Results


class Renderer(Protocol):
    """A plugin that draws any results from their figures. It returns files, and pcx writes them.

    Args:
        options: An instance of its `Options` class.

    Examples:
        >>> class Names:
        ...     def __init__(self, options):
        ...         pass
        ...     def render(self, results):
        ...         return {"names.txt": " ".join(results).encode()}
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), "accuracy")
        >>> pcx.render(results, "run", Names)[0].read_text()
        'accuracy'
    """

    def __init__(self, options: Any) -> None: ...

    def render(self, results: Results) -> Mapping[str, bytes]:
        """Draw the results.

        Args:
            results: Those of a run or a study.

        Returns:
            Each file's content, by its path within the output folder.
        """


@runtime_checkable
class NamesItsFiles(Protocol):
    files: Sequence[str]
    """The names that are known beforehand, so that a clash is found before the run."""


def render(
    results: Results,
    folder: StrPath,
    renderers: Iterable[Any] | str = ("html",),
    *,
    options: Settings | None = None,
    overwrite: bool = False,
    registry: Registry | None = None,
) -> list[Path]:
    """Draw results into `folder`, and return the files.

    A renderer that fails stops no other: its error is raised after theirs are written.

    Args:
        results: From `interpret`, `compare`, `diff` or `load_results`.
        folder: Where the files go. It is made if need be.
        renderers: Their names or classes: `html`, `png`, `csv`, `vtk`, `ply` or `window`.
        options: The renderers' options, such as `{"png": {"azimuth": 30}}`.
        overwrite: Whether to replace files that pcx did not write, or that were changed.
        registry: Where to find the parts.

    Returns:
        The paths of the files.

    Examples:
        >>> data = pcx.load_data("shapes", limit=4)
        >>> results = pcx.interpret(pcx.load_model(), data, ["cam"])
        >>> pcx.render(results, "run").pop().name
        'report.html'
    """
    output = OutputFolder(folder, results.provenance.identity, overwrite=overwrite)
    written, errors = [], []
    for part, renderer in make_renderers(renderers, options, registry or Registry()):
        try:
            with part.guard():
                written += output.write(renderer.render(results))
        except PcxError as error:
            errors.append(error)
    if errors:
        others = [f"The other renderers wrote {listing(written, 3)}."] if written else []
        raise type(errors[0])(" ".join([*map(str, errors), *others])) from errors[0]
    return written


def make_renderers(
    renderers: Iterable[Any] | str, options: Settings | None, registry: Registry
) -> list[tuple[Part, Renderer]]:
    parts, made = registry.find_all("renderer", renderers), []
    reject_strays(options, [part.name for part in parts])
    for part in parts:
        with part.guard():
            made.append((part, part.load()(options_of(part, options))))
    return made
