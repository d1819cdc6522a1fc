"""The errors that pcx raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class PcxError(Exception):
    """Wrong usage or input. The message names the cause and the remedy."""


class PluginError(PcxError):
    """A plugin failed. The message names it and its distribution."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message: 'a, b, c and 5 more'."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest or "none"


def unknown(what: str, name: object, choices: Iterable[str]) -> PcxError:
    """The error for a name that is not among the choices."""
    choices = list(choices)
    close = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return PcxError(f"There is no {what} {name!r}.{hint} Choose from: {listing(choices, 40)}.")
