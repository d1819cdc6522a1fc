"""The group of commands, built in and from plugins.

Commands import what they need only when they run, so that `--help` and `list` start at once.
"""

import os
from collections import Counter
from importlib import import_module
from typing import Any

import click

from pcx.base.errors import PcxError, PluginError
from pcx.base.wording import in_command
from pcx.commands.process import collect_garbage_rarely, make_output_harmless
from pcx.plugins.registry import Registry

_BUILT_IN = ("run", "train", "render", "export", "list", "layers", "new", "check")


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """A built-in command NAME is `NAME_command` in the module of that name. Plugins add others."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        make_output_harmless()
        with in_command():
            return super().main(*args, **kwargs)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(
            dict.fromkeys([*_BUILT_IN, *(part.name for part in Registry().parts("command"))])
        )

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in _BUILT_IN:
            command: click.Command = getattr(import_module(f"pcx.cli.{name}"), f"{name}_command")
            return command
        if name not in self.list_commands(context):
            return None
        try:
            part = Registry().named("command", name)
            if not isinstance(added := part.load(), click.Command):
                raise PluginError(f"The {part} is no click command. Put @click.command above it.")
        except PcxError as error:
            return _broken(name, error)
        return added

    def resolve_command(self, context: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(context, args)
        if command and not isinstance(command, click.Group):
            _refuse_repeats(command, rest)
        return name, command, rest

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except PcxError as error:
            if os.environ.get("PCX_TRACEBACK"):
                raise
            raise _Refusal(str(error)) from error


def _broken(name: str, error: PcxError) -> click.Command:
    """Stands in for a plugin's command, so that `pcx --help` still works."""

    def fail() -> None:
        raise error

    settings = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, settings, fail, help=str(error))


def _refuse_repeats(command: click.Command, args: list[str]) -> None:
    """click would silently take the last of two values."""
    context = click.Context(command, resilient_parsing=True)
    *_, given = command.make_parser(context).parse_args(list(args))
    for flag, count in Counter(given).items():
        if count > 1 and isinstance(flag, click.Option) and not (flag.multiple or flag.is_flag):
            raise PcxError(f"{flag.opts[0]} is given {count} times, and takes one value. Keep one.")


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="pcx-interpret")
def main() -> None:
    """Show what a 3D point-cloud network has learned.

    `pcx list` shows the interpreters. Try one with: pcx run --interpreter NAME
    """
    collect_garbage_rarely()
