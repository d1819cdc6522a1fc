"""Messages are written with the command's flags. A Python caller reads them with its arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_in_command = ContextVar("in_command", default=False)
_SAME_NAME = (
    "classes data device inputs kernel label-field label-map limit model objects out points region "
    "seed seeds split target targets task up weights"
)
_ARGUMENTS = {flag: flag.replace("-", "_") for flag in _SAME_NAME.split()} | {
    "interpreter": "interpreters",
    "model-up": "up",
}
_SWITCHES = {
    "overwrite": "overwrite=True",
    "allow-unusual-input": "allow_unusual_input=True",
    "ignore-labels": "dataclasses.replace(data, labels=None, parts=None)",
}
_WORD = r"(?:\.\.\.|[^\s.,;()]|[.,](?=\S))+"
_VALUE = (
    r"'[^']*'|(?<=interpreter )[a-z-]+|(?:[yz]|cpu|train|segmentation|regression)\b"
    rf"|(?=[^\s(]*[\d:A-Z=]){_WORD}"
)
_FLAG = re.compile(
    rf"`pcx [^`]*`|(?<![\w'/-])--(?:set (?P<part>[\w-]+)\.(?P<option>\w+)(?:=(?P<setting>{_WORD}))?"
    rf"|(?P<flag>[a-z]+(?:-[a-z]+)*)(?: (?P<value>{_VALUE}))?)"
)
_ASIDE = re.compile(r" \(in Python, ([^()]*)\)")


@contextmanager
def in_command() -> Iterator[None]:
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def for_reader(message: str) -> str:
    """An aside `(in Python, ...)` may name the function that has the argument."""
    if _in_command.get():
        return _ASIDE.sub("", message)
    return _ASIDE.sub(_function_named, _FLAG.sub(_as_argument, message))


def _function_named(aside: re.Match[str]) -> str:
    function = re.search(r"of (pcx\.\w+)", aside[1])
    return f" in {function[1]}" if function and function[1] != "pcx.wrap" else ""


def _as_argument(match: re.Match[str]) -> str:
    if part := match["part"]:
        option, setting = match["option"], _literal(match["setting"] or "...")
        if part == "wrap":
            return f"pcx.wrap(..., {option}={setting})"
        return f"options={{{part!r}: {{{option!r}: {setting}}}}}"
    flag, value = match["flag"], match["value"]
    if flag in _SWITCHES:
        return _SWITCHES[flag] + match[0].removeprefix(f"--{flag}")
    if flag not in _ARGUMENTS:
        return match[0]
    text = f"{_ARGUMENTS[flag]}={_literal(value)}" if value else f"`{_ARGUMENTS[flag]}`"
    return f"the model's {text}" if flag == "model-up" else text


def _literal(value: str) -> str:
    """Numbers and placeholders in capitals need no quotes."""
    return value if re.fullmatch(r"-?[\d.]+|[A-Z]+|'.*'", value) else repr(value)
