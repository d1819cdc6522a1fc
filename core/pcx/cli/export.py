"""`pcx export`."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcx.base.errors import listing

if TYPE_CHECKING:
    from pcx.data.carry_back import Carried

_BYTES_WRITTEN_AT_ONCE = 1 << 26


@click.command("export")
@click.argument("folder", type=Path)
@click.option("--object", "objects", multiple=True, help="An id. Repeatable.  [default: all]")
@click.option("--format", "kind", type=click.Choice(["ply", "csv", "npz"]), default="ply")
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
    """Put a result's per-point values on all points of its files, beside the files' own fields."""
    import pcx
    from pcx.commands.display import progress_bars
    from pcx.results.folder import RESULT_FILE, OutputFolder

    results = pcx.load_results(folder)
    folder = folder.parent if folder.name == RESULT_FILE else folder
    # In the result's ledger, the files go when a new run replaces that result.
    output = OutputFolder(out or folder, results.provenance.identity, overwrite=overwrite)
    prefix = "" if out else "export/"
    names = [f"{prefix}{stem}.{kind}" for stem in _file_stems(results.objects.ids.tolist())]
    output.check([])
    files: dict[str, bytes] = {}
    written = []
    with progress_bars() as progress:
        for one in pcx.carry_back(results, data, objects or None, progress=progress):
            files[names[one.index]] = _encoded(one, kind)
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


def _encoded(one: "Carried", kind: str) -> bytes:
    import numpy as np

    from pcx.results.ply import encode_ply

    if kind == "npz":
        arrays = {**one.fields, "points": one.points, **one.values}
        archive = io.BytesIO()
        with zipfile.ZipFile(
            archive, "w"
        ) as file:  # np.savez would take some names for its options.
            for name, values in arrays.items():
                with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, values)
        return archive.getvalue()
    fields = dict(one.fields)
    colours = (
        np.rint(np.nan_to_num(fields.pop("color")) * 255).astype(np.uint8)
        if "color" in fields
        else None
    )
    normals, columns = fields.pop("normal", None), dict(one.values)
    for name, values in fields.items():
        wide = {f"{name}_{c}": own for c, own in enumerate(values.T)} if values.ndim > 1 else {}
        columns |= wide or {name: values}
    if kind == "ply":
        comments = [f"object {one.id}"]
        return encode_ply(one.points, columns, colours=colours, normals=normals, comments=comments)
    for names, triples in ((("red", "green", "blue"), colours), (("nx", "ny", "nz"), normals)):
        columns |= {} if triples is None else dict(zip(names, triples.T, strict=True))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    # A spreadsheet would run a field's name that starts like a formula.
    writer.writerow(["x", "y", "z", *(re.sub(r"^(?=[=+\-@])", "'", name) for name in columns)])
    numbers = (own.view(np.uint8) if own.dtype == bool else own for own in columns.values())
    writer.writerows(zip(*one.points.T, *numbers, strict=True))
    return text.getvalue().encode()
