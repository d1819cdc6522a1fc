"""`pcx export`."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from pcx.base.errors import listing

_FORMATS = ("ply", "csv", "npz", "las", "laz")
_BYTES_WRITTEN_AT_ONCE = 1 << 26
_MOST_POINTS_HELD = 100_000


@click.command("export")
@click.argument("folder", type=Path)
@click.option(
    "--object",
    "objects",
    multiple=True,
    help=("The id of an object to export. Repeat the flag for several.  [default: all]"),
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(_FORMATS),
    default="ply",
    help=(
        "The kind of file. A LAS or LAZ made from one keeps all its attributes and its "
        "coordinate system."
    ),
)
@click.option("--data", help="Where the run's data is now.  [default: where it was]")
@click.option("--out", type=Path, help="The folder for the files.  [default: FOLDER/export]")
@click.option("--overwrite", is_flag=True, help="Replace files that pcx did not write.")
def export_command(
    folder: Path,
    objects: tuple[str, ...],
    kind: str,
    data: str | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Write a result's values onto all the points of its files.

    The files' own fields are kept beside them.
    """
    import pcx
    from pcx.commands.display import progress_bars
    from pcx.data.export.writers import WRITERS
    from pcx.data.reopening import whole_ids
    from pcx.results.folder import RESULT_FILE, OutputFolder

    results = pcx.load_results(folder)
    folder = folder.parent if folder.name == RESULT_FILE else folder
    # In the result's ledger, the files go when a new run replaces that result.
    output = OutputFolder(out or folder, results.provenance.identity, overwrite=overwrite)
    prefix = "" if out else "export/"
    names = [f"{prefix}{stem}.{kind}" for stem in _file_stems(whole_ids(results))]
    output.check([])
    files: dict[str, bytes] = {}
    written = []
    with progress_bars() as progress:
        for one in pcx.carry_back(results, data, objects or None, progress=progress):
            if len(one.points) > _MOST_POINTS_HELD:
                written.append(output.write_large(names[one.index], partial(WRITERS[kind], one)))
                continue
            # Small files go in groups, which share one update of the ledger.
            WRITERS[kind](one, content := io.BytesIO())
            files[names[one.index]] = content.getvalue()
            if sum(map(len, files.values())) > _BYTES_WRITTEN_AT_ONCE:
                written += output.write(files)
                files = {}
        written += output.write(files)
    click.echo(f"Wrote {listing(written, 4)}")


def _file_stems(ids: list[str]) -> Iterator[str]:
    """Safe on any file system, and distinct on one that ignores case."""
    taken = set()
    for number, name in enumerate(ids):
        stem = re.sub(r"[^\w-]+", "_", name)[-60:] or "_"
        while stem.casefold() in taken:
            stem += f"-{number}"
        taken.add(stem.casefold())
        yield stem
