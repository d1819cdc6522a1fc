"""`modelnet40_normal_resampled`, the release of ModelNet that came with PointNet++."""

from pathlib import Path

import pcx
from pcx_plugins.datasets.layout import (
    absent_note,
    labelled,
    only_classes,
    path_of,
    read_list,
    visible,
)
from pcx_plugins.datasets.modelnet_names import MODELNET40

_NAMES = "_shape_names.txt"
_MODELNET_COLUMNS = ("x", "y", "z", "nx", "ny", "nz")


class ModelNetResampled:
    """ModelNet as `normal_resampled`, a table for each object, or your data in that layout."""

    splits = ("train", "test")

    class Options(pcx.Options):
        subset: int | None = None
        """Give 10 to use ModelNet10 in place of ModelNet40."""
        classes: tuple[str, ...] = ()
        """Use only these classes."""
        columns: tuple[str, ...] = ()
        """For your own tables, if they have no header: the names of their columns."""

    def __init__(self, options: Options, request: pcx.DataRequest) -> None:
        self.request, self.root, self.columns = request, path_of(request), options.columns
        prefixes = _prefixes(self.root)
        self.prefix = f"modelnet{options.subset}" if options.subset else prefixes[0]
        if self.prefix not in prefixes:
            subsets = (prefix.removeprefix("modelnet") for prefix in prefixes)
            raise pcx.unknown("ModelNet subset", options.subset, subsets)
        self.known = read_list(self.root / f"{self.prefix}{_NAMES}")
        self.class_names = only_classes(options.classes, self.known)

    @staticmethod
    def recognizes(path: Path) -> bool:
        return bool(_prefixes(path))

    def load(self, split: str) -> pcx.Dataset:
        entries = read_list(self.root / f"{self.prefix}_{split}.txt")
        unwanted = set(self.known) - set(self.class_names)
        listed = [name for name in entries if _class_of(name) not in unwanted]
        folders = [self.root / name for name in self.class_names if (self.root / name).is_dir()]
        files = {(f.name, entry.name) for f in folders for entry in visible(f)}
        ids = [name for name in listed if (_class_of(name), f"{name}.txt") in files]
        paths = [self.root / _class_of(name) / f"{name}.txt" for name in ids]
        # ModelNet's points are in farthest-point order, and published models are given the first.
        is_modelnet = set(self.known) <= set(MODELNET40)
        columns = self.columns or (_MODELNET_COLUMNS if is_modelnet else None)
        clouds = pcx.FileClouds(
            paths, self.request, first=is_modelnet, columns=columns, with_fields=True
        )
        return pcx.Dataset(
            name=str(self.root),
            clouds=clouds,
            fields=clouds.fields,
            ids=ids,
            labels=labelled(map(_class_of, ids), self.class_names),
            class_names=tuple(self.class_names),
            up="y" if is_modelnet else None,
            notes=absent_note(listed, ids),
        )


def _prefixes(path: Path) -> list[str]:
    """Of the sets of lists in the folder, with modelnet40 before modelnet10."""
    found = [file.name.removesuffix(_NAMES) for file in path.glob(f"[!.]*{_NAMES}")]
    return [
        prefix
        for prefix in sorted(found, reverse=True)
        if all((path / f"{prefix}_{split}.txt").is_file() for split in ("train", "test"))
    ]


def _class_of(name: str) -> str:
    return name.rpartition("_")[0]
