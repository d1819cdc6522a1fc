"""`pcx new`."""

import shlex
from pathlib import Path

import click

from pcx.cli.scaffold import Package
from pcx.plugins.parts import CHECKED_KINDS, Kind
from pcx.plugins.registry import Registry


@click.command("new")
@click.argument("kind", type=click.Choice(CHECKED_KINDS))
@click.argument("name")
@click.option("--out", type=Path, help="The package's folder.  [default: pcx-NAME]")
def new_command(kind: Kind, name: str, out: Path | None) -> None:
    """Write an installable plugin package that works and has a test."""
    package = Package(kind, name)
    folder = (out or Path(package.distribution)).expanduser()
    package.write(folder, Registry())
    # pip takes a bare name for one of PyPI's.
    local = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    click.echo(f"Wrote {folder}. Your {kind} is in {folder / package.module}.py. Next:\n")
    for command in (f"pip install -e {local}", f"pcx check {name}", package.usage):
        click.echo(f"  {command}")
