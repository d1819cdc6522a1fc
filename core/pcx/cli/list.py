"""`pcx list`."""

import inspect

import click

from pcx.base.errors import PluginError, unknown
from pcx.plugins.parts import KINDS, Part
from pcx.plugins.registry import Registry


@click.command("list")
@click.argument("name", required=False)
def list_command(name: str | None) -> None:
    """List the installed parts, or show the options of one.

    NAME is a part, such as `entropy`. It may also be `train` or `wrap`.
    """
    registry = Registry()
    parts = [part for kind in KINDS for part in registry.parts(kind)]
    if name is None:
        _show_all(parts)
        for problem in registry.problems.values():
            click.secho(str(problem), fg="red")
    elif name == "train":
        from pcx.contracts.recipe import Recipe

        click.echo("How `pcx train` trains. A preset changes these defaults.")
        _show_options(name, Recipe)
    elif name == "wrap":
        from pcx.models.wrapping.options import WrapOptions

        click.echo("How pcx reads your own network. In Python these are arguments of pcx.wrap.")
        _show_options(name, WrapOptions)
    elif named := [part for part in parts if part.name == name]:
        for part in named:
            _show_one(part)
    else:
        raise unknown("part", name, (part.name for part in parts))


def _show_all(parts: list[Part]) -> None:
    width = max((len(part.name) for part in parts), default=0)
    for kind in KINDS:
        click.secho(f"{kind}s", bold=True)
        for part in (part for part in parts if part.kind == kind):
            origin = "" if part.distribution == "pcx-interpret" else f" [{part.distribution}]"
            try:
                click.echo(f"  {part.name:{width}}  {part.summary()}{origin}")
            except PluginError as error:
                click.secho(f"  {part.name:{width}}  {error}", fg="red")


def _show_one(part: Part) -> None:
    from pcx.plugins.options import HasOptions

    target = part.load()
    click.secho(str(part), bold=True)
    click.echo(inspect.getdoc(target) or "")
    for member in ("needs", "presets"):
        if getattr(target, member, None):
            click.echo(f"{member.capitalize()}: {', '.join(sorted(getattr(target, member)))}")
    if isinstance(target, HasOptions):
        _show_options(part.name, target.Options)


def _show_options(owner: str, schema: type) -> None:
    for option, field in schema.model_fields.items():  # type: ignore[attr-defined]
        default = field.default
        shown = ",".join(map(str, default)) if isinstance(default, tuple | list) else default
        click.echo(f"  --set {owner}.{option}={'' if shown is None else shown}")
        if field.description:
            click.echo(click.wrap_text(" ".join(field.description.split()), 96, " " * 6, " " * 6))
