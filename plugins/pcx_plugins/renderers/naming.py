"""Names for clouds and for files."""

import re
from collections.abc import Iterator
from itertools import count

import pcx
from pcx.figures import Clouds, Figure

_LONGEST = 60
"""Bytes, as file systems count the length of a name."""
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)$")


class Paths:
    """Makes relative paths out of any text, safe and distinct on every file system."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, *names: str) -> str:
        path = "/".join(map(slug, names))
        numbered = (f"{path}-{number}" if number > 1 else path for number in count(1))
        self._taken.add(path := next(one for one in numbered if one not in self._taken))
        return path


def slug(text: str) -> str:
    whole = "-".join(re.findall(r"\w+", text.casefold()))
    words = whole.encode()[:_LONGEST].decode(errors="ignore") or "unnamed"
    return f"{words}_" if _WINDOWS_DEVICES.match(words) else words


def figures_with_paths(results: pcx.Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its `interpreter/title`, which is the same for every renderer."""
    paths = Paths()
    for name, result in results.items():
        for figure in result.figures:
            yield paths.new(name, figure.title), figure


def row_name(figure: Clouds, row: int, objects: pcx.Objects) -> str:
    """Its object's id and its own name, as far as it has them, or else its number."""
    name = figure.names[row] if figure.names else ""
    if (
        figure.objects is not None
        and (subject := str(objects.ids[figure.objects[row]])) not in name
    ):
        return f"{subject}, {name}" if name else subject
    return name or (str(row + 1) if len(figure.views[0].points) > 1 else "")
