"""From a name, a path or an array to a `Dataset`."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, get_args

from pcx.base.errors import PcxError, PluginError, listing, unknown
from pcx.base.files import StrPath
from pcx.base.paths import public_name
from pcx.base.progress import Progress, silent
from pcx.contracts.card import ModelCard, Up
from pcx.contracts.dataset import TEST_SHARE, Dataset
from pcx.contracts.source import DataRequest, DataSource, FallbackLayout, Layout
from pcx.data.file_clouds import FileClouds
from pcx.data.memory import from_memory
from pcx.data.origin import Origin, SampledColumn, remembered, sampled_clouds
from pcx.data.point_labels import parse_label_map
from pcx.data.reading import Readers
from pcx.data.sampling import at_count, check_count
from pcx.data.seen import without_seen
from pcx.data.targets import with_targets
from pcx.plugins.options import Settings, options_of, reject_strays
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry, installed_registry


def load_data(
    source: Any = None,
    split: str | None = None,
    *,
    ids: Sequence[str] | None = None,
    labels: Any = None,
    class_names: Any = None,
    parts: Any = None,
    part_names: Any = None,
    label_field: str | None = None,
    label_map: Mapping[Any, Any] | StrPath | None = None,
    targets: Any = None,
    fields: Mapping[str, Any] | None = None,
    limit: int | None = None,
    points: int | None = None,
    up: Up | None = None,
    seed: int = 0,
    unseen_by: ModelCard | None = None,
    options: Settings | None = None,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Open a file, a folder, a built-in data set, or data that the program holds.

    Args:
        source: A path, a built-in data set's name, an array, a list of clouds or of files, or a
            torch data set. By default the built-in shapes.
        split: By default the test split, or everything if the data has no splits.
        ids: For clouds in memory, each one's name. By default its number.
        labels: For clouds in memory, each one's class, as a number or a name.
        class_names: The names that numeric labels stand for.
        parts: For clouds in memory, a label for each point.
        part_names: The names that the parts stand for.
        label_field: The field that holds each point's label, if that is not the usual one.
        label_map: The model's class for each of the points' labels, by number or name, such as
            `{2: "ground", 1: "ignore"}`. It may also be text, `2=ground,1=ignore`, or a file of it.
        targets: Numbers for a regressor to predict: one or a row for each object, a dict of such
            columns by name, or `FILE.csv[:COLUMN]`, whose rows are matched by id.
        fields: For clouds in memory, values for each point by name, such as `{"color": rgb}`.
        limit: Take a seeded sample of this many objects, with the classes in proportion.
        points: Bring every cloud to this many points. A model that wants another count gets a
            new sample of the original.
        up: The vertical axis, `"y"` or `"z"`, of data that does not say.
        seed: For the choice of objects and of points.
        unseen_by: A model's card. Files without splits then lose the objects it was trained on.
        options: The data-set plugin's, such as `{"files": {"classes": "car,chair"}}`.
        registry: Where to find data-set plugins and readers.
        progress: Called with a task's name, the amount done and the total.

    Returns:
        The `Dataset`. Clouds in files are read when they are needed.

    Examples:
        >>> len(pcx.load_data("shapes", "test", limit=20))
        20
        >>> pcx.load_data(np.ones((2, 64, 3)), labels=["cat", "dog"]).class_names
        ('cat', 'dog')
    """
    check_count(points)
    if source is None:
        source = (registry or installed_registry()).default("dataset")
    is_stored = isinstance(source, str | os.PathLike | Part) or _is_file_list(source)
    given = (labels, class_names, parts, part_names, fields)
    if any(column is not None for column in (ids, *given)):
        if is_stored or isinstance(source, Dataset):
            raise PcxError(
                "`ids`, `labels`, `parts` and `fields` are for arrays and lists of clouds. Files "
                "get class folders, and hold their own fields."
            )
        source = from_memory(source, *given)
        source = source if ids is None else replace(source, ids=list(map(str, ids)))
    request = DataRequest(None, points, seed, progress, registry)
    opened = open_data(source, request, options)
    data = Annotations(up, targets, label_field, label_map).added_to(opened.load(split))
    if unseen_by and is_stored and not (split or opened.splits):
        data = without_seen(data, unseen_by, points, seed, progress)
    data = limited(data, limit, seed)
    in_files = isinstance(sampled_clouds(data).origin.whole.clouds, FileClouds)
    return at_count(data, points, seed, progress) if points or in_files else data


@dataclass(frozen=True)
class OpenData:
    """Data whose splits are known but not yet read."""

    part: Part
    source: DataSource | Dataset
    options: dict[str, Any]
    request: DataRequest
    reopen: Callable[[int], DataSource] | None = None
    """Gives the source at another point count."""

    @property
    def splits(self) -> tuple[str, ...]:
        return () if isinstance(self.source, Dataset) else tuple(self.source.splits)

    def load(self, split: str | None) -> Dataset:
        if self.splits:
            split = split or next(s for s in ("test", "val", *self.splits) if s in self.splits)
            if split not in self.splits:
                raise unknown("split", split, self.splits)
            return self._read(split)
        if split not in (None, "train", "test"):
            raise unknown("split", split, ("train", "test"))
        whole = self._read(None)
        return whole if split in (None, whole.split) else train_and_test(whole)[split == "test"]

    def _read(self, split: str | None) -> Dataset:
        if isinstance(self.source, Dataset):
            return _with_distinct_ids(self.source)

        def again(points: int) -> Dataset:
            with self.part.guard():
                return _with_distinct_ids(self.reopen(points).load(split))  # type: ignore[misc]

        with self.part.guard():
            whole = replace(self.source.load(split), split=split, options=self.options)
        whole = _with_distinct_ids(whole)
        return remembered(Origin(whole, self.request.seed, self.request.points, again))


def train_and_test(whole: Dataset) -> tuple[Dataset, Dataset]:
    """The split of data that has none. It ignores the run's seed, so every run gets the same."""
    notes = (*whole.notes, f"{whole.name} has no splits, so a fixed tenth of it is the test split.")
    train, test = replace(whole, notes=notes).hold_out(TEST_SHARE)
    return replace(train, split="train"), replace(test, split="test")


def open_data(source: Any, request: DataRequest, options: Settings | None) -> OpenData:
    if _is_file_list(source):
        part, path = Part("dataset", "files", partial(_FileList, source, Path.cwd())), None
    elif isinstance(source, str | os.PathLike | Part):
        part, path = find_source(source, request.registry or installed_registry())
    else:
        reject_strays(options, ())
        data = source if isinstance(source, Dataset) else from_memory(source)
        return OpenData(Part("dataset", data.name, data), data, {}, request)
    reject_strays(options, [part.name])
    chosen, anywhere = options_of(part, options), path and path.absolute()

    def reopen(points: int) -> Any:
        return part.load()(chosen, replace(request, path=anywhere, points=points, progress=silent))

    with part.guard():
        opened = part.load()(chosen, replace(request, path=path))
    return OpenData(part, opened, chosen.model_dump(mode="json"), request, reopen)


def _is_file_list(source: Any) -> bool:
    is_list = isinstance(source, list | tuple) and len(source) > 0
    return is_list and all(isinstance(item, str | os.PathLike) for item in source)


class _FileList:
    splits = ()

    def __init__(self, paths: list[StrPath], here: Path, _: object, request: DataRequest) -> None:
        self.ids = _file_ids(paths)
        self.clouds = FileClouds([here / Path(path).expanduser() for path in paths], request)

    def load(self, split: None) -> Dataset:
        return Dataset(
            name="the files", clouds=self.clouds, fields=self.clouds.fields, ids=self.ids
        )


def _file_ids(paths: list[StrPath]) -> list[str]:
    """The paths, without the folders that they share if those lie outside the working folder."""
    texts = list(map(str, paths))
    if all(public_name(text) == text for text in texts):
        return texts
    files = [Path(text).expanduser().absolute() for text in texts]
    common = os.path.commonpath([file.parent for file in files])
    return [file.relative_to(common).as_posix() for file in files]


def _with_distinct_ids(data: Dataset) -> Dataset:
    """An id's second object becomes `ID#2`, so that every object can be named."""
    if len(set(data.ids)) == len(data):
        return data
    counts, ids = Counter[str](), []
    for name in data.ids:
        counts[name] += 1
        ids.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    return replace(data, ids=ids)


def find_source(source: StrPath | Part, registry: Registry) -> tuple[Part, Path | None]:
    """The plugin that reads `source`, and the path unless `source` is the plugin or its name."""
    if isinstance(source, Part):
        return source, None
    parts, path = registry.parts("dataset"), Path(source).expanduser()
    if any(part.name == source for part in parts):
        if not path.exists():
            return registry.find("dataset", source), None
        if not isinstance(registry.find("dataset", source).load(), Layout):
            raise PcxError(
                f"{source!r} is both a path and a built-in data set. Write ./{source} for the "
                "path, or run elsewhere for the other."
            )
    if not path.exists():
        raise PcxError(f"{source} does not exist. Give a file, a folder or a built-in data set.")
    problems, suffixes = [], Readers(registry).suffixes
    for fallback, part in product((False, True), parts):
        try:
            with part.guard():
                layout = part.load()
                is_due = (isinstance(layout, FallbackLayout) and layout.fallback) == fallback
                if is_due and isinstance(layout, Layout) and layout.recognizes(path):
                    return part, path
                if is_due and fallback and _holds_any(path, suffixes):  # of a host's own readers
                    return part, path
        except PluginError as error:
            problems.append(f" {error}")
    names = listing(part.name for part in parts)
    raise PcxError(
        f"No data-set plugin recognises {source}. Installed: {names}. Files must end in one of: "
        f"{listing(sorted(suffixes), 40)}.{''.join(dict.fromkeys(problems))}"
    )


def _holds_any(path: Path, suffixes: frozenset[str]) -> bool:
    own = suffixes - Readers().suffixes
    return bool(own) and any(file.suffix.lower() in own for file in [path, *path.rglob("*")])


@dataclass(frozen=True)
class Annotations:
    """What the user says about data, besides what its files do."""

    up: Up | None = None
    targets: Any = None
    label_field: str | None = None
    label_map: Any = None

    def added_to(self, data: Dataset) -> Dataset:
        if self.label_field:
            labels = replace(data.point_labels, field=self.label_field)
            data = replace(data, point_labels=labels, parts=None, part_names=None)
        if self.label_map is not None:
            labels = replace(data.point_labels, mapping=parse_label_map(self.label_map))
            data = replace(data, point_labels=labels)
        data = _with_up(data, self.up)
        return data if self.targets is None else with_targets(data, self.targets)


def _with_up(data: Dataset, up: Up | None) -> Dataset:
    if up is not None and up not in get_args(Up):
        raise unknown("up axis", up, get_args(Up))
    if up and data.up and up != data.up:
        note = f"{data.name} says that {data.up} is up, but {up} was asked for and is used."
        data = replace(data, notes=(*data.notes, note))
    return replace(data, up=up) if up else data


def limited(data: Dataset, limit: int | None, seed: int) -> Dataset:
    if limit is not None and limit < 1:
        raise PcxError(f"The limit must be at least 1, not {limit}.")
    if limit is None or limit >= len(data):
        return data
    note = f"A seeded sample of {limit} of the {len(data)} objects is used."
    if not isinstance(data.clouds, SampledColumn):  # A block must still find the rest of its scene.
        data = remembered(Origin(data, seed))
    return replace(data.take(data.sample(limit, seed)), notes=(*data.notes, note))
