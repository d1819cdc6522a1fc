"""Brings all clouds to one point count, in a pass that finds every object that cannot be used."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import repeat
from statistics import median_low
from typing import Any

import numpy as np

from pcx.base.errors import PcxError
from pcx.base.progress import Progress, silent
from pcx.contracts.dataset import Array, Computed, Dataset, refusal
from pcx.data.file_clouds import FileClouds
from pcx.data.origin import Origin, SampledColumn, point_columns, sampled_clouds, with_columns
from pcx.data.sample import DEFAULT_POINTS, Facts, rows_of_cloud

MOST_POINTS = 1_000_000
_MOST_KEPT_FROM_FILES = 4096
_MOST_KEPT_FROM_ARRAYS = 100_000
_MOST_BYTES_HELD = 1 << 27


def check_count(count: int | None) -> None:
    if count is not None and not 0 < count <= MOST_POINTS:
        raise PcxError(f"The point count must be from 1 to {MOST_POINTS:,}, not {count:,}.")


def at_count(data: Dataset, count: int | None, seed: int, progress: Progress = silent) -> Dataset:
    """Without a count, the clouds' median size unless it is large. Loaded data keeps its seed."""
    check_count(count)
    drawn = sampled_clouds(data, seed)
    if drawn.count is not None and count in (None, drawn.count):
        return data
    found = _Pass(data, count, seed, progress)
    if count is None and found.facts and found.sizes != {found.usual_count()}:
        found = _Pass(data, found.usual_count(), seed, progress)
    _check([found])
    return found.result(found.count or found.usual_count(), was_asked_for=count is not None)


def at_one_count(
    splits: Mapping[str, Dataset], count: int, seed: int, progress: Progress, *, exact: bool
) -> dict[str, Dataset]:
    """All splits, checked together. Unless `exact`, the first's largest cloud caps the count."""
    check_count(count)
    passes = [_Pass(split, count, seed, progress) for split in splits.values()]
    _check(passes)
    if not exact and (largest := max(f.available or count for f in passes[0].facts)) < count:
        return at_one_count(splits, largest, seed, progress, exact=True)
    return {name: found.result(count) for name, found in zip(splits, passes, strict=True)}


class _Pass:
    """Reads every object once. It holds as many as fit a budget, and draws the others anew."""

    def __init__(self, data: Dataset, count: int | None, seed: int, progress: Progress) -> None:
        self.data, self.count, self.drawn = data, count, sampled_clouds(data, seed)
        self.origin, self.names = self.drawn.origin.at(count), list(point_columns(data))
        clouds = self.origin.whole.clouds
        self.files = clouds if isinstance(clouds, FileClouds) else None
        self.problems: list[str] = []
        self.facts: list[Facts] = []
        self.sizes: set[int] = set()
        self.held: list[dict[str, Array]] = []
        rows, room = self.drawn.rows.tolist(), _MOST_BYTES_HELD
        failures: Iterator[PcxError | None] = (
            self.files.read_ahead(rows) if self.files else repeat(None, len(rows))
        )
        for done, (failure, row) in enumerate(zip(failures, rows, strict=True), 1):
            try:
                if failure:
                    raise failure
                # Fields wait until a model asks for them: most never does.
                held = [name for name in self.names if name != "fields"]
                arrays, facts = _draw(self.origin, row, held, count)
            except PcxError as error:
                self.problems.append(str(error))
            else:
                self.facts.append(self.files.facts(row) if self.files else facts)
                self.sizes.add(len(arrays["clouds"]))
                if (room := room - sum(array.nbytes for array in arrays.values())) >= 0:
                    self.held.append(arrays)
            progress("Reading", done, len(rows))

    def usual_count(self) -> int:
        middle = median_low(facts.available or DEFAULT_POINTS for facts in self.facts)
        most = _MOST_KEPT_FROM_FILES if self.files else _MOST_KEPT_FROM_ARRAYS
        return middle if middle <= most else DEFAULT_POINTS

    def result(self, count: int, *, was_asked_for: bool = True) -> Dataset:
        origin, rows, held, notes = self.origin, self.drawn.rows, self.held, self._notes(count)
        available = np.array([facts.available or 0 for facts in self.facts])

        def column(name: str) -> SampledColumn:
            def make(index: int) -> Any:
                if index < len(held) and name in held[index]:
                    return held[index][name]
                return _draw(origin, int(rows[index]), [name], count)[0][name]

            column = Computed(len(rows), make)
            return SampledColumn(column, origin, rows, count, notes, available, was_asked_for)

        columns: dict[str, Any] = {name: column(name) for name in self.names}
        earlier = [note for note in self.data.notes if note not in self.drawn.notes]
        return with_columns(self.data, columns, seed=origin.seed, notes=(*earlier, *notes))

    def _notes(self, count: int) -> tuple[str, ...]:
        def share(number: int) -> str:
            return "" if len(self.facts) == 1 else f" ({number:,} of {len(self.facts):,} objects)"

        sizes = [facts.available for facts in self.facts if facts.available]
        dropped = [facts.dropped for facts in self.facts if facts.dropped]
        said = Counter(note for facts in self.facts for note in facts.notes)
        if dropped:
            said[f"{sum(dropped):,} NaN or infinite points were dropped"] = len(dropped)
        if invalid := [facts.invalid_returns for facts in self.facts if facts.invalid_returns]:
            said[f"{sum(invalid):,} invalid returns at 0, 0, 0 were dropped"] = len(invalid)
        if few := [size for size in sizes if size < count]:
            said[f"{_span(few)} points were filled up to {count:,} by repeating some"] = len(few)
        if many := [size for size in sizes if size > count]:
            said[f"{count:,} of {_span(many)} points are used"] = len(many)
        notes = [f"{note}{share(number)}." for note, number in said.items()]
        if self.files and (cache := self.files.cache).failure:
            notes.append(f"Samples could not be cached: {cache.failure}. PCX_CACHE sets the place.")
        return tuple(notes)


def _span(sizes: list[int]) -> str:
    return " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))


def _check(passes: list[_Pass]) -> None:
    if problems := [problem for found in passes for problem in found.problems]:
        raise refusal(problems)


def _draw(
    origin: Origin, row: int, names: list[str], count: int | None
) -> tuple[dict[str, Any], Facts]:
    """One object's arrays in the named columns, with the same points chosen in each."""
    whole = origin.whole
    try:
        cloud = np.asarray(whole.clouds[row])
        chosen, facts = rows_of_cloud(cloud, count, origin.seed)

        def thinned(values: Any, what: str) -> Array:
            if len(array := np.asarray(values)) != len(cloud):
                raise PcxError(f"It has {len(cloud):,} points but {len(array):,} {what}.")
            return array[chosen]

        arrays: dict[str, Any] = {"clouds": cloud[chosen]}
        if "parts" in names and whole.parts is not None:
            arrays["parts"] = thinned(whole.parts[row], "parts")
        if "fields" in names:
            stored = whole.field_table.at(row).items()
            arrays["fields"] = {name: thinned(own, f"values of {name}") for name, own in stored}
    except PcxError as error:
        raise PcxError(f"Object {whole.ids[row]!r} of {whole.name}: {error}") from error
    return arrays, facts
