"""`pcx check`."""

from pathlib import Path

import click

from pcx.base.errors import PluginError, unknown
from pcx.plugins.parts import CHECKED_KINDS, Kind, Part
from pcx.plugins.registry import Registry

_COLORS = {"passed": "green", "failed": "red", "skipped": "yellow"}
_TELLING_METHODS: dict[str, Kind] = {
    "signals": "model",
    "update": "interpreter",
    "result": "interpreter",
    "render": "renderer",
    "load": "dataset",
}


@click.command("check")
@click.argument("name")
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    help="A sample for a data-set plugin to read, or for an interpreter to run on.",
)
def check_command(name: str, data: Path | None) -> None:
    """Check that a part, named or as FILE.py:NAME, keeps its contract. Exits with 1 if not."""
    parts = _parts(name, Registry())
    from pcx.testing import outcomes

    failures = 0
    for part in parts:
        click.secho(f"Checking the {part}", bold=True)
        for outcome in outcomes(part.kind, part, data=data):
            failures += outcome.failed
            status = click.style(f"{outcome.status:7}", fg=_COLORS[outcome.status])
            click.echo(f"  {status}  {outcome.title}")
            if outcome.advice:
                click.echo(click.wrap_text(outcome.advice, 96, " " * 11, " " * 11))
    if failures:
        raise click.exceptions.Exit(1)


def _parts(name: str, registry: Registry) -> list[Part]:
    if ":" in name or name.endswith(".py"):
        part = registry.find("kernel", name)
        try:
            target = part.load()
        except PluginError:  # The first check reports it.
            return [part]
        kinds = [kind for method, kind in _TELLING_METHODS.items() if hasattr(target, method)]
        return [Part(kinds[0], part.name, part.target)] if kinds else [part]
    installed = [part for kind in CHECKED_KINDS for part in registry.parts(kind)]
    kinds = list(dict.fromkeys(part.kind for part in installed if part.name == name))
    if not kinds:
        raise unknown("part", name, (part.name for part in installed))
    return [registry.named(kind, name) for kind in kinds]
