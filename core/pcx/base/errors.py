"""The errors that pcx raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

from pcx.base.wording import for_reader


class PcxError(Exception):
    """Wrong usage or input. The message names the cause and the remedy.

    Examples:
        >>> try:
        ...     pcx.load_data("shapes", limit=0)
        ... except pcx.PcxError as error:
        ...     print(error)
        The limit must be at least 1, not 0.
    """

    def __str__(self) -> str:
        return for_reader(super().__str__())


class PluginError(PcxError):
    """A plugin failed. The message names the plugin and the package that it came from.

    Examples:
        >>> issubclass(pcx.PluginError, pcx.PcxError)
        True
    """


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message.

    Args:
        names: Anything that can be turned into text.
        most: How many are spelled out.

    Returns:
        The text.

    Examples:
        >>> pcx.listing("abcd", most=2)
        'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest or "none"


def unknown(what: str, name: object, choices: Iterable[str]) -> PcxError:
    """Make the error for a name that is not among the choices.

    Args:
        what: The kind of thing, such as `layer`.
        name: The name that was given.
        choices: Those that exist.

    Returns:
        The error, to be raised.

    Examples:
        >>> print(pcx.unknown("axis", "w", "xyz"))
        There is no axis 'w'. Choose from: x, y, z.
    """
    choices = list(choices)
    close = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return PcxError(f"There is no {what} {name!r}.{hint} Choose from: {listing(choices, 40)}.")
