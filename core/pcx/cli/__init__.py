"""The `pcx` command: a thin layer over the Python API.

Commands import what they need only when they run, so that `--help` and `list` start at once.
"""

import os
from importlib import import_module
from typing import Any

import click

from pcx.cli.process import collect_garbage_rarely
from pcx.errors import PcxError


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """The command NAME is `NAME_command` in the module of that name."""

    def list_commands(self, context: click.Context) -> list[str]:
        return ["run", "train", "compare", "render", "export", "list", "layers", "new", "check"]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        command: click.Command = getattr(import_module(f"pcx.cli.{name}"), f"{name}_command")
        return command

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except PcxError as error:
            if os.environ.get("PCX_TRACEBACK"):
                raise
            raise _Refusal(str(error)) from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="pcx-interpret")
def main() -> None:
    """Show what a 3D point-cloud network has learned.

    Try: pcx run --model dgcnn --interpreter eca
    """
    collect_garbage_rarely()
