"""The library prints nothing. It reports to a callback instead."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the amount done and the total."""


def silent(task: str, done: int, total: int) -> None:
    """The default: report to no one."""
