"""The names of the points' labels."""

from collections.abc import Iterable

import pcx


def part_names(run: pcx.Run, parts: Iterable[int]) -> list[str]:
    known = dict(enumerate(run.data.part_names or ()))
    return [known.get(p, f"part {p}" if p >= 0 else "unlabelled") for p in map(int, parts)]
