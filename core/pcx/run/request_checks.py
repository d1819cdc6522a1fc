"""What can be told about a run from its model and its interpreters, before any data is read."""

from contextlib import suppress
from typing import Any

from pcx.base.errors import PcxError, PluginError
from pcx.contracts.model import Model
from pcx.contracts.needs import require_signals
from pcx.plugins.options import Settings, options_of, reject_strays
from pcx.plugins.parts import Part


def check_request(model: Model, parts: list[Part], options: Settings | None) -> None:
    """Make every check that needs no data."""
    if not isinstance(model, Model):
        raise PcxError(f"{type(model).__name__} is not a pcx.Model. Pass it through pcx.wrap.")
    reject_strays(options, [part.name for part in parts])
    for part in parts:
        with suppress(PluginError), part.guard():  # A broken one is dealt with in the run.
            options_of(part, options)
            if model.card.task:  # Otherwise the data may still show it.
                require_signals(model, part.load().needs, f"The {part}")


def needs_parts(parts: list[Part], region: Any) -> bool:
    """Whether the labels of the points must be read."""
    needs = set[str]()
    for part in parts:
        with suppress(PluginError), part.guard():  # A broken one is dealt with in the run.
            needs |= part.load().needs
    return "parts" in needs or (isinstance(region, str) and region.startswith("part:"))
