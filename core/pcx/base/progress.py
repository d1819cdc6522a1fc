"""The library prints nothing. It reports to a callback instead."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the amount done and the total."""


def silent(task: str, done: int, total: int) -> None:
    """The default for every `progress` argument. It reports to no one.

    Args:
        task: The name of the work at hand.
        done: How much of it is done.
        total: How much there is.

    Examples:
        >>> pcx.silent("Reading", 1, 10)
    """
