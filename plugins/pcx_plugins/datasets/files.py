"""One file for each object: alone, in a flat folder, or in class and split folders."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pcx
from pcx_plugins.datasets.layout import (
    NOTE_SUFFIXES,
    SPLITS,
    in_order,
    labelled,
    only_classes,
    path_of,
    visible,
)
from pcx_plugins.datasets.modelnet_names import MODELNET40
from pcx_plugins.readers.lidar_bin import width_after_count

_UP: dict[str, pcx.Up] = {
    **dict.fromkeys((".las", ".laz", ".bin", ".e57", ".ptx"), "z"),
    **dict.fromkeys((".gltf", ".glb"), "y"),
}
_UNREADABLE = {".dae", ".fbx", ".mat", ".step", ".stp"}
"""3D formats that pcx cannot read. A note names such files."""
_PROSE = re.compile(r"read_?me|licen[cs]e|metadata|.*(names|classes|labels|list)$", re.I)
_MODELNET = re.compile(r"/([a-z_]+)/(train|test)/\1_\d{4}\.off$")


@dataclass(frozen=True)
class _File:
    path: Path
    folders: tuple[str, ...]
    """From the data's folder down."""
    suffix: str


class Files:
    """A file or folder of meshes and clouds, perhaps by class and split, as ModelNet's OFF is."""

    fallback = True

    class Options(pcx.Options):
        classes: tuple[str, ...] = ()
        """Use only these class folders."""
        columns: tuple[str, ...] = ()
        """For .bin and .npy files, and tables without a header: the columns' names, such as
        x,y,z,red,green,blue, or how many a .bin file has. By default its content tells."""

        @property
        def count_or_names(self) -> pcx.Columns | None:
            is_count = len(self.columns) == 1 and self.columns[0].isdecimal()
            return int(self.columns[0]) if is_count else self.columns or None

    def __init__(self, options: Options, request: pcx.DataRequest) -> None:
        self.options, self.request, self.root = options, request, path_of(request)
        readers = pcx.Readers(request.registry)
        readable = readers.suffixes
        found = files = [_file(self.root, ())]
        if self.root.is_dir():
            found = [file for file in _walk(self.root) if file.suffix in readable | _UNREADABLE]
            companions = {own for file in found for own in readers.companions(file.path.absolute())}
            found = [file for file in found if file.path.absolute() not in companions]
            files = _without_strays([file for file in found if file.suffix in readable])
        if not files:
            suffixes = pcx.listing(sorted(readable), 40)
            raise pcx.PcxError(f"{self.root} holds no file of points. pcx reads: {suffixes}.")
        self.places = _places(files)
        self.splits = in_order({split for _, split, _ in self.places})
        present = pcx.in_natural_order({name for _, _, name in self.places if name})
        self.class_names = only_classes(options.classes, present)
        used = {id(file) for file, _, _ in self.places}
        left = [file.path.relative_to(self.root) for file in found if id(file) not in used]
        self.notes = (f"Files that are not used: {pcx.listing(left, 5)}.",) if left else ()

    @staticmethod
    def recognizes(path: Path) -> bool:
        readable = pcx.Readers().suffixes
        if not path.is_dir():
            return path.suffix.lower() in readable
        return any(file.suffix in readable | _UNREADABLE for file in _walk(path))

    def load(self, split: str | None) -> pcx.Dataset:
        wanted = {None, *self.class_names}
        chosen = [(f, name) for f, own, name in self.places if own == split and name in wanted]
        files, names = [file for file, _ in chosen], [str(name) for _, name in chosen]
        paths, columns = [file.path for file in files], self.options.count_or_names
        clouds = pcx.FileClouds(paths, self.request, columns=columns)
        return pcx.Dataset(
            name=str(self.root),
            clouds=clouds,
            fields=clouds.fields,
            ids=_ids(files),
            labels=labelled(names, self.class_names) if self.class_names else None,
            class_names=tuple(self.class_names) or None,
            up=_up(files),
            notes=self.notes,
        )


def _file(path: Path, folders: tuple[str, ...]) -> _File:
    return _File(path, folders, path.suffix.lower())


def _walk(
    folder: Path, names: tuple[str, ...] = (), above: tuple[Path, ...] = ()
) -> Iterator[_File]:
    is_result = bool(names) and (folder / ".pcx-files.json").exists()
    if is_result or (real := folder.resolve()) in above:  # A link may lead in a circle.
        return
    for entry in visible(folder):
        if entry.is_dir():
            yield from _walk(folder / entry.name, (*names, _text(entry.name)), (*above, real))
        else:
            yield _file(folder / entry.name, names)


def _text(name: str) -> str:
    """A file name need not be valid Unicode, and an id must be."""
    return name.encode(errors="backslashreplace").decode()


def _without_strays(files: list[_File]) -> list[_File]:
    """Notes and lists have the suffixes of tables. In the data's main format, a bad file stays."""
    from pcx_plugins.readers.table import starts_like_points  # It loads numba.

    telling = Counter(file.suffix for file in files if not _PROSE.match(file.path.stem))
    main = max(telling, key=lambda s: (telling[s], s not in NOTE_SUFFIXES), default=None)

    def is_object(file: _File) -> bool:
        if file.suffix not in NOTE_SUFFIXES:
            return True
        is_main = file.suffix == main and not _PROSE.match(file.path.stem)
        return is_main or starts_like_points(file.path)

    return list(filter(is_object, files))


def _places(files: list[_File]) -> list[tuple[_File, str | None, str | None]]:
    """Each object's file, split and class."""
    depth = _split_depth(files)
    if depth is None:
        places = [(file, None, file.folders) for file in files]
    else:
        places = [
            (file, split, file.folders[:depth] + file.folders[depth + 1 :])  # type: ignore[misc]
            for file in files
            if (split := _split_at(file, depth))
        ]
    # An archive often unpacks into a folder of its own, which is no class.
    skipped = 0
    while len({rest[: skipped + 1] for _, _, rest in places}) == 1 and all(
        len(rest) > skipped + 1 for _, _, rest in places
    ):
        skipped += 1
    classed = [(file, split, rest[skipped]) for file, split, rest in places if rest]
    classes = {name for _, _, name in classed}
    if 2 * len(classed) > len(places) and (len(classes) > 1 or depth is not None):
        return list(classed)
    return [(file, split, None) for file, split, _ in places]


def _split_at(file: _File, depth: int) -> str | None:
    return SPLITS.get(file.folders[depth].lower()) if depth < len(file.folders) else None


def _split_depth(files: list[_File]) -> int | None:
    """The level of the split folders. A lone `train` among other folders is a class."""
    for depth in range(max(len(file.folders) for file in files)):
        splits = Counter(_split_at(file, depth) for file in files if depth < len(file.folders))
        holds_most = 2 * (splits.total() - splits[None]) > len(files)
        if holds_most and (None not in splits or len(splits) > 2):
            return depth
    return None


def _ids(files: list[_File]) -> list[str]:
    stems = [_text(file.path.stem) for file in files]
    if len(set(stems)) == len(stems):
        return stems
    return ["/".join([*file.folders, _text(file.path.name)]) for file in files]


def _up(files: list[_File]) -> pcx.Up | None:
    """What the formats prescribe. ModelNet is known by its classes and how it names its files."""

    def axis(file: _File) -> pcx.Up | None:
        named = _MODELNET.search(file.path.absolute().as_posix())
        return "z" if named and named[1] in MODELNET40 else _UP.get(file.suffix)

    axes = set(map(axis, files))
    with suppress(OSError):
        if files and files[0].suffix == ".bin" and width_after_count(files[0].path):
            return None  # It is no lidar sweep.
    return axes.pop() if len(axes) == 1 else None
