"""Stacks of clouds in HDF5: ModelNet's `ply_hdf5_2048`, ScanObjectNN, ShapeNet-Part and others."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pcx
from pcx_plugins.datasets.hdf5_shards import Shards, holds_stack
from pcx_plugins.datasets.layout import NOTE_SUFFIXES, SPLITS, in_order, path_of, read_list, visible
from pcx_plugins.datasets.modelnet_names import MODELNET40
from pcx_plugins.datasets.shapenet_names import PARTS, part_names

# fmt: off
_SCANOBJECTNN_CLASSES = (
    "bag", "bin", "box", "cabinet", "chair", "desk", "display", "door", "shelf", "table", "bed",
    "pillow", "sink", "sofa", "toilet",
)
# fmt: on
_SCANOBJECTNN_HARDEST = "objectdataset_augmentedrot_scale75"
_SPLIT = re.compile(rf"(?<![a-z])({'|'.join(SPLITS)})(?![a-z])(?:[_-]?\d+)?", re.I)
_SUFFIXES = (".h5", ".hdf5")
_CATEGORY_LIST = "all_object_categories.txt"
_NAME_LISTS = ("shape_names.txt", "class_names.txt", "classes.txt", _CATEGORY_LIST)
_INNER_FOLDERS = ("main_split", "hdf5_data")
"""Where ScanObjectNN's and ShapeNet-Part's archives keep their files."""
_SHAPENET_CORE = re.compile(r"shapenetcore.*hdf5_2048", re.I)
_PARTS = ("parts", "pid", "seg")
_NO_FIELDS = (*_PARTS, "mask", "faceId")


class Hdf5:
    """HDF5 files with `data` and `label`: ModelNet's ply_hdf5_2048, ScanObjectNN, or one's own."""

    class Options(pcx.Options):
        variant: str | None = None
        """If the folder has several sets of files: the name of the one to use, without its split,
        such as objectdataset."""

    def __init__(self, options: Options, request: pcx.DataRequest) -> None:
        self.root, self.points = path_of(request), request.points
        variants: dict[str, dict[str | None, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in _files(self.root):
            word = _SPLIT.search(path.stem)
            rest = _SPLIT.sub("", path.stem, 1) if word else path.stem.rstrip("0123456789")
            variants[rest.strip("_-")][SPLITS[word[1].lower()] if word else None].append(path)
        usual = next(iter(variants)) if len(variants) == 1 else _SCANOBJECTNN_HARDEST
        self.variant = usual if options.variant is None else options.variant
        if self.variant not in variants:
            raise pcx.PcxError(
                f"{self.root} holds these sets of files: {pcx.listing(variants)}. Choose one with "
                "--set hdf5.variant=NAME, or give one file."
            )
        self.files = variants[self.variant]
        self.splits = in_order(self.files)
        used = f"Of the folder's {len(variants)} variants, {self.variant} is used (hdf5.variant)."
        self.notes = (used,) if len(variants) > 1 else ()

    @staticmethod
    def recognizes(path: Path) -> bool:
        """A stack among meshes or other clouds does not speak for their folder."""
        beside = (
            {Path(entry.name).suffix.lower() for entry in visible(path)} if path.is_dir() else set()
        )
        others = beside & pcx.Readers().suffixes - {*_SUFFIXES, *NOTE_SUFFIXES}
        return not others and any(map(holds_stack, _files(path)[:3]))

    def load(self, split: str | None) -> pcx.Dataset:
        paths = self.files[split]
        shards, folder = Shards(paths), paths[0].parent
        labels = shards.whole("label", "labels")
        names = _listed_classes(folder) or _classes_by_object(paths, labels)
        parts = shards.rows(*_PARTS)
        part_labels: tuple[str, ...] | None = None
        is_modelnet = is_published = _is_modelnet(folder, names, self.variant)
        if self.variant.startswith("objectdataset") and not names:
            names, is_published = _SCANOBJECTNN_CLASSES, True
            if masks := shards.rows("mask"):
                parts = pcx.Computed(len(masks), lambda i: (masks[i] != -1).astype("u1"))
                part_labels = ("background", "object")
        elif names and [name.lower() for name in names] == list(PARTS):
            names, is_published = tuple(PARTS), True
            part_labels = part_names(list(PARTS)) if parts else None
        is_published |= bool(_SHAPENET_CORE.search(folder.resolve().name))
        # ModelNet's points are in farthest-point order, and published models are given the first.
        kept = self.points if is_modelnet and not parts else None
        fields = {name: shards.rows(name, kept=kept) for name in shards.field_names(_NO_FIELDS)}
        try:
            data = pcx.load_data(
                shards.clouds(kept),
                labels=labels,
                class_names=names,
                parts=parts,
                part_names=part_labels,
                fields=fields or None,
                up="y" if is_published else None,
            )
            ids = _ids(paths, shards.sizes)
            return replace(data, name=str(self.root), ids=ids, notes=self.notes)
        except pcx.PcxError as error:
            raise pcx.PcxError(f"{pcx.listing(paths, 3)}: {error}") from error


def _is_modelnet(folder: Path, names: Sequence[str] | None, variant: str) -> bool:
    """People reuse its files' names for their own data, so its classes must be there too."""
    if names:
        return set(names) <= set(MODELNET40) and (variant == "ply_data" or len(names) >= 10)
    return variant == "ply_data" and "modelnet" in folder.resolve().name.lower()


def _listed_classes(folder: Path) -> Sequence[str] | None:
    for file in (folder / name for name in _NAME_LISTS if (folder / name).is_file()):
        lines = read_list(file)
        return [line.split()[0] for line in lines] if file.name == _CATEGORY_LIST else lines
    return None


def _classes_by_object(paths: list[Path], labels: Any) -> Sequence[str] | None:
    """antao97/PointCloudDatasets names each object's class in a file beside its shard."""
    files = [path.with_name(f"{path.stem}_id2name.json") for path in paths]
    if labels is None or not all(file.is_file() for file in files):
        return None
    named = dict(zip(labels.tolist(), (n for file in files for n in read_list(file)), strict=False))
    return [named.get(label, f"class {label}") for label in range(int(labels.max()) + 1)]


def _files(path: Path) -> list[Path]:
    path = next((path / name for name in _INNER_FOLDERS if (path / name).is_dir()), path)
    paths = [path / entry.name for entry in visible(path)] if path.is_dir() else [path]
    found = [path for path in paths if path.suffix.lower() in _SUFFIXES]
    return sorted(found, key=lambda path: (len(path.name), path.name))


def _ids(paths: list[Path], sizes: list[int]) -> list[str]:
    """ModelNet names each shard's objects in a file beside it."""
    ids = []
    for path, size in zip(paths, sizes, strict=True):
        stems = (re.sub(r"(\d+)$", r"_\1", path.stem), path.stem)
        beside = [
            file for stem in stems if (file := path.with_name(f"{stem}_id2file.json")).is_file()
        ]
        names = [Path(entry).stem for entry in read_list(beside[0])] if beside else []
        ids += names if len(names) == size else [f"{path.stem}/{row}" for row in range(size)]
    return ids
