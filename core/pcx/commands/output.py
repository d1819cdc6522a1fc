"""How a command's results are saved, shown and drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcx.base.errors import PcxError, listing
from pcx.base.files import check_writable
from pcx.commands.flags import Command, Tables, command_line, only, part_names, stack
from pcx.commands.process import leads
from pcx.plugins.registry import Registry

if TYPE_CHECKING:
    from pcx.results.results import Results

_DEFAULT_PARENT = Path("pcx-results")


def output_flags(command: Command) -> Command:
    """Add --examples, --renderer and --json to a click command.

    Args:
        command: Its function, which gets them as `examples`, `renderers` and `as_json`.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> [flag.name for flag in click.command(pcx.commands.output_flags(lambda **_: 0)).params]
        ['examples', 'renderers', 'as_json']
    """
    return stack(
        click.option(
            "--examples", type=click.IntRange(min=1), default=40, help="How many objects to draw."
        ),
        click.option(
            "--renderer",
            "renderers",
            multiple=True,
            default=["html"],
            help=(
                "How to draw the results: html, png, csv, vtk, ply or window. Repeat the flag "
                "for several."
            ),
        ),
        click.option("--json", "as_json", is_flag=True, help="Print result.json, and no summary."),
    )(command)


@dataclass(frozen=True)
class Output:
    """Saves, shows and draws a command's results.

    Make it before the work, so that a bad renderer or a file in the way is found at once.

    Attributes:
        folder: The result folder. With None, a new one is made in `pcx-results`.
        renderers: The values of --renderer.
        as_json: Whether to print result.json in place of the summary.
        overwrite: Whether to replace files that pcx did not write.
        settings: All the options, from `gather_settings`.
        registry: Where to find the renderers.

    Examples:
        >>> pcx.commands.Output(None, ["html"], False, False, {}, pcx.Registry()).renderers
        ['html']
    """

    folder: Path | None
    renderers: Sequence[str]
    as_json: bool
    overwrite: bool
    settings: Tables
    registry: Registry

    @property
    def _options(self) -> Tables:
        return only(self.settings, *part_names(self.registry, "renderer", self.renderers))

    def __post_init__(self) -> None:
        from pcx.results.folder import OutputFolder
        from pcx.results.rendering import NamesItsFiles, make_renderers

        made = make_renderers(self.renderers, self._options, self.registry)
        if self.folder is None:
            check_writable(_DEFAULT_PARENT)
        else:
            names = [
                name for _, own in made if isinstance(own, NamesItsFiles) for name in own.files
            ]
            OutputFolder(self.folder, overwrite=self.overwrite).check_for_result(names)

    def deliver(self, results: "Results", show: Callable[["Results"], None]) -> None:
        """Save and show the numbers, and only then draw them. Call it inside a click command.

        Args:
            results: The command's results.
            show: Prints them, as `show_summary` does.
        """
        from pcx.commands.display import progress_bars
        from pcx.results.rendering import render
        from pcx.results.storage import save_results

        if not leads():
            return
        provenance = results.provenance.model_copy(update={"command": command_line(self.settings)})
        results, folder = replace(results, provenance=provenance), self.folder or _new_folder()
        saved = save_results(results, folder, overwrite=self.overwrite)
        if self.as_json:
            click.echo(saved.read_bytes(), nl=False)
        else:
            show(results)
        with progress_bars():
            files = render(
                results,
                folder,
                self.renderers,
                options=self._options,
                overwrite=self.overwrite,
                registry=self.registry,
            )
        click.echo(f"\nWrote {listing([saved, *files], 4)}", err=self.as_json)
        if results.failures:
            raise PcxError(" ".join([*results.failures.values(), "The other results were saved."]))


def _new_folder() -> Path:
    for number in count(1):
        try:
            (folder := _DEFAULT_PARENT / f"run-{number}").mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder
