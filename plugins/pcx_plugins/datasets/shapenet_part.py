"""ShapeNet-Part with or without normals, one of its categories, or other data in its layout."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx_plugins.datasets.layout import (
    absent_note,
    in_order,
    labelled,
    only_classes,
    path_of,
    read_list,
    visible,
)
from pcx_plugins.datasets.shapenet_names import CATEGORIES, FIRST_PART, PARTS

_CATEGORY_LIST = "synsetoffset2category.txt"
_COLUMNS = ("x", "y", "z", "nx", "ny", "nz", "label")


class ShapeNetPart:
    """ShapeNet-Part with its parts: `points` and `points_label` folders, or tables with normals."""

    class Options(pcx.Options):
        classes: tuple[str, ...] = ()
        """Use only these categories, such as car."""

    def __init__(self, options: Options, request: pcx.DataRequest) -> None:
        self.request, self.root = request, path_of(request)
        self.folders = _folders(self.root)
        self.is_shapenet = all(
            CATEGORIES.get(folder.resolve().name) == name for name, folder in self.folders.items()
        )
        self.class_names = only_classes([name.lower() for name in options.classes], self.folders)
        self.files = {
            f"{name}/{path.stem}": path
            for name in self.class_names
            for path in _files(self.folders[name])
        }
        lists = self.folders[self.class_names[0]].absolute().parent / "train_test_split"
        names = {s: lists / f"shuffled_{s}_file_list.json" for s in ("train", "val", "test")}
        self.lists = {split: path for split, path in names.items() if path.is_file()}
        self.splits = in_order(self.lists)

    @staticmethod
    def recognizes(path: Path) -> bool:
        return path.is_dir() and bool(_folders(path))

    def load(self, split: str | None) -> pcx.Dataset:
        listed = self._listed(split) if split else list(self.files)
        ids = [name for name in listed if name in self.files]
        classes, clouds = [name.split("/")[0] for name in ids], self._clouds(ids)
        stored = self._shapenets_parts() if self.is_shapenet else self._own_parts
        pairs = [(category, label) for category in stored for label in stored[category]]
        positions = {pair: position for position, pair in enumerate(pairs)}

        def parts(index: int) -> NDArray[Any]:
            labels, rows = np.unique(clouds.fields.at(index)["label"], return_inverse=True)
            for label in labels.tolist():
                if (classes[index], label) not in positions:
                    raise pcx.PcxError(f"A {classes[index]} has no part {label:g}.")
            return np.array([positions[classes[index], label] for label in labels], np.int16)[rows]

        return pcx.Dataset(
            name=str(self.root),
            clouds=clouds,
            ids=ids,
            labels=labelled(classes, self.class_names),
            class_names=tuple(self.class_names),
            parts=pcx.Computed(len(ids), parts),
            part_names=tuple(f"{category} {stored[category][label]}" for category, label in pairs),
            fields=clouds.fields,
            up="y" if self.is_shapenet else None,
            notes=absent_note(listed, ids),
        )

    @cached_property
    def _are_tables(self) -> bool:
        return all(path.suffix == ".txt" for path in self.files.values())

    def _clouds(self, ids: list[str]) -> pcx.FileClouds:
        from pcx_plugins.readers.table import read_labels  # It loads numba.

        paths = [self.files[name] for name in ids]
        if self._are_tables:
            return pcx.FileClouds(paths, self.request, columns=_COLUMNS, with_fields=True)
        files = [path.parent.with_name("points_label") / f"{path.stem}.seg" for path in paths]
        return pcx.FileClouds(paths, self.request, label_files=files, read_labels=read_labels)

    def _shapenets_parts(self) -> dict[str, dict[int, str]]:
        """Each category's part names by stored label: all counted from 0, or each one's from 1."""
        return {
            name: dict(enumerate(PARTS[name], FIRST_PART[name] if self._are_tables else 1))
            for name in self.class_names
        }

    @cached_property
    def _own_parts(self) -> dict[str, dict[int, str]]:
        """Other categories list their parts nowhere, so all their files are read for them."""
        clouds, found = self._clouds(ids := list(self.files)), defaultdict[str, set[int]](set)
        for index, name in enumerate(ids):
            with suppress(pcx.PcxError):  # It is named when the data is read.
                labels = clouds.whole(index, fields=True).fields["label"]
                found[name.split("/")[0]].update(map(int, np.unique(labels)))
        return {
            name: {label: f"part {label}" for label in sorted(found[name])}
            for name in self.class_names
        }

    def _listed(self, split: str) -> list[str]:
        """Entries read `shape_data/FOLDER/ID`."""
        names = {self.folders[name].resolve().name: name for name in self.class_names}
        entries = (PurePosixPath(entry) for entry in read_list(self.lists[split]))
        return sorted(
            {f"{names[e.parent.name]}/{e.name}" for e in entries if e.parent.name in names}
        )


def _folders(path: Path) -> dict[str, Path]:
    """Each category's folder. ShapeNetCore's have the same names, but neither kind of file."""
    home, categories = path.resolve(), dict(CATEGORIES)
    for file in (home.parent / _CATEGORY_LIST, home / _CATEGORY_LIST):
        pairs = [line.rsplit(None, 1) for line in read_list(file)] if file.is_file() else []
        categories |= {
            pair[1]: pair[0].lower().replace("/", "_") for pair in pairs if len(pair) == 2
        }
    candidates = [path] if home.name in categories else [path / name for name in categories]
    return {
        categories[folder.resolve().name]: folder
        for folder in candidates
        if folder.resolve().name in categories and folder.is_dir() and _files(folder)
    }


def _files(folder: Path) -> list[Path]:
    suffix = ".txt"
    if (folder / "points_label").is_dir():
        folder, suffix = folder / "points", ".pts"
    return [folder / entry.name for entry in visible(folder) if entry.name.endswith(suffix)]
