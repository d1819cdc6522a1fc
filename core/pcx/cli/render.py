"""`pcx render`."""

from pathlib import Path

import click

from pcx.base.errors import listing
from pcx.commands.flags import gather_settings, part_names, settings_flags
from pcx.plugins.registry import Registry


@click.command("render")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--renderer",
    "renderers",
    multiple=True,
    default=["html"],
    help=(
        "How to draw the results: html, png, csv, vtk, ply or window. Repeat the flag for several."
    ),
)
@click.option(
    "--objects",
    metavar="ID,ID|mistakes|worst:N",
    help="Draw the saved values of these objects in place of the examples. It needs the data.",
)
@click.option("--data", help="For --objects: where the run's data is now.  [default: where it was]")
@click.option("--out", type=Path, help="Where the files go.  [default: DIR]")
@settings_flags
def render_command(
    folder: Path,
    renderers: tuple[str, ...],
    objects: str | None,
    data: str | None,
    out: Path | None,
    assignments: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Draw a saved result again, without the model."""
    import pcx

    registry = Registry()
    settings = gather_settings(assignments, part_names(registry, "renderer", renderers))
    results = pcx.load_results(folder)
    if objects is not None:
        results = pcx.with_objects_drawn(results, objects, data, registry=registry)
    out = (out or (folder.parent if folder.is_file() else folder)).expanduser()
    files = pcx.render(
        results, out, renderers, options=settings, overwrite=overwrite, registry=registry
    )
    places = dict.fromkeys(out / file.relative_to(out).parts[0] for file in files)
    click.echo(f"Wrote {listing(places)}" if files else "No file was written.")
