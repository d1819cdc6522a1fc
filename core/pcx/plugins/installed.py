"""The entry points of the installed packages, read again only when a package comes or goes."""

import os
import sys
from collections import defaultdict
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points


def entry_points_in(group: str) -> list[EntryPoint]:
    return _scan(installation()).get(group, [])


def installation() -> object:
    """It changes when a package comes or goes."""
    return tuple((folder, _changed(folder)) for folder in sys.path)


@lru_cache(256)
def _name_of(distribution: object) -> str:
    """Reading it parses the package's whole description."""
    return str(distribution.name)  # type: ignore[attr-defined]


def distribution_of(point: EntryPoint) -> str | None:
    return _name_of(point.dist) if point.dist else None


def _changed(folder: str) -> int:
    try:
        return os.stat(folder or ".").st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0


@lru_cache(1)
def _scan(folders: object) -> dict[str, list[EntryPoint]]:
    found, points = defaultdict(list), entry_points()
    for group in points.groups:
        if group.partition(".")[0] == "pcx":
            found[group] = list(points.select(group=group))
    return dict(found)
