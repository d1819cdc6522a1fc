"""Keeps the folders above a user's files out of results and checkpoints, which get passed on."""

import shlex
from pathlib import PurePath, PurePosixPath, PureWindowsPath


def public_name(path: str) -> str:
    """A path within the working folder as it is, and any other by its last part."""
    parsed: PurePath = PureWindowsPath(path)
    if not (parsed.drive or path.startswith("..\\")):
        parsed = PurePosixPath(path)
    leads_outside = parsed.is_absolute() or parsed.parts[:1] in (("..",), ("~",))
    return parsed.name if leads_outside and parsed.name else path


def without_paths(text: str, *paths: str | None) -> str:
    """The text with each of these paths under its public name."""
    for path in sorted(filter(None, paths), key=len, reverse=True):
        text = text.replace(path, public_name(path))
    return text


def public_command(command: str) -> str:
    """A command line with its paths under their public names, also in `OPTION=PATH`."""
    words = (word.partition("=") for word in shlex.split(command))
    return shlex.join(public_name(key) + equals + public_name(rest) for key, equals, rest in words)
