"""`pcx diff`."""

from pathlib import Path
from typing import Any

import click

import pcx
from pcx import commands


@click.command("diff")
@click.argument("first", metavar="A", type=Path)
@click.argument("second", metavar="B", type=Path)
@click.option("--out", type=Path, help="The result folder.  [default: a new one in pcx-results]")
@commands.output_flags
@commands.settings_flags
def diff_command(first: Path, second: Path, **flags: Any) -> None:
    """Compare the result folders of two models on the same objects."""
    from pcx_plugins.studies.diff.study import diff

    registry = pcx.Registry()
    renderers = commands.part_names(registry, "renderer", flags["renderers"])
    settings = commands.gather_settings(flags["assignments"], renderers)
    if flags["out"] and flags["out"].resolve() in (first.resolve(), second.resolve()):
        raise pcx.PcxError("--out is one of the two results. Choose another folder.")
    output = commands.Output(
        flags["out"], flags["renderers"], flags["as_json"], flags["overwrite"], settings, registry
    )
    names = (first.resolve().name, second.resolve().name)
    results = diff(
        pcx.load_results(first),
        pcx.load_results(second),
        names=names if len(set(names)) == 2 else ("A", "B"),
        examples=flags["examples"],
    )
    output.deliver(results, commands.show_summary)
