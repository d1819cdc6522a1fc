"""`pcx run`."""

from pathlib import Path
from typing import Any

import click

from pcx.commands.flags import part_names, settings_flags
from pcx.commands.output import Output, output_flags
from pcx.commands.process import set_up_process
from pcx.commands.request import RunRequest, run_flags
from pcx.plugins.registry import Registry


@click.command("run")
@click.option(
    "--interpreter",
    "interpreters",
    multiple=True,
    required=True,
    help="The analysis to run. Repeat the flag for several; `pcx list` shows them all.",
)
@run_flags
@click.option("--out", type=Path, help="The result folder.  [default: a new one in pcx-results]")
@output_flags
@settings_flags
def run_command(**flags: Any) -> None:
    """Interpret a model on a data set, and write a report."""
    from pcx.commands.display import progress_bars, show_summary

    distributed, registry = set_up_process(), Registry()
    request = RunRequest(flags, registry, part_names(registry, "renderer", flags["renderers"]))
    output = Output(
        flags["out"],
        flags["renderers"],
        flags["as_json"],
        flags["overwrite"],
        request.settings,
        registry,
    )
    with progress_bars() as progress:
        results = request.interpret(
            request.session(progress),
            request.interpreters,
            examples=flags["examples"],
            distributed=distributed,
        )
    output.deliver(results, show_summary)
