"""Public data sets that keep a scan's labels in other files than its points."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcx import UNNAMED, Cloud, PcxError
from pcx_plugins.readers.common import read_by_library
from pcx_plugins.readers.label_names import S3DIS, SCANNET, SEMANTIC_KITTI

_SCANNET = re.compile(r"(.+)_vert(_all)?\.npy")
_S3DIS_ARRAY = re.compile(r"Area_\d+_.+\.npy")
_POINTCEPT = ("color", "normal", "strength", "segment", "segment20", "segment200", "instance")


def sweep_companions(path: Path) -> list[Path]:
    """SemanticKITTI's `labels/NAME.label`, or such a file beside the sweep."""
    own = path.absolute().with_suffix(".label")
    return [file for file in (own, own.parent.parent / "labels" / own.name) if file.is_file()][:1]


def with_sweep_labels(cloud: Cloud, path: Path) -> Cloud:
    """Each is the class in its lower 16 bits, and the instance in the upper."""
    for file in sweep_companions(path):
        _check_count(file, file.stat().st_size / 4, cloud)
        classes, instances = np.fromfile(file, "<u2").reshape(-1, 2).T
        fields = {**cloud.fields, "label": classes, "instance": instances}
        if UNNAMED in fields and fields[UNNAMED].shape[1] == 1:
            fields["intensity"] = fields[UNNAMED][:, 0]
        return replace(cloud, fields=fields, label_names=SEMANTIC_KITTI)
    return cloud


def array_companions(path: Path) -> list[Path]:
    return list(_arrays_beside(path).values())


def with_array_labels(cloud: Cloud, path: Path) -> Cloud:
    """ScanNet as VoteNet and mmdetection3d store it, S3DIS as PointNet does, and Pointcept's."""
    fields, is_scannet = dict(cloud.fields), bool(_SCANNET.fullmatch(path.name))
    for name, file in (beside := _arrays_beside(path)).items():
        with read_by_library(f"beside a sound {file.name}"):
            fields[name] = np.load(file, allow_pickle=False)
        _check_count(file, len(np.atleast_1d(fields[name])), cloud)
    if "segment20" in fields:
        fields["label"] = fields.pop("segment20")
    rest = fields.get(UNNAMED, np.empty((0, 0)))
    if is_scannet and beside and rest.shape[1] in (3, 6):
        fields["color"] = rest[:, :3]
        fields |= {"normal": rest[:, 3:]} if rest.shape[1] == 6 else {}
        del fields[UNNAMED]
        return replace(cloud, fields=fields, label_names=SCANNET)
    if _S3DIS_ARRAY.fullmatch(path.name) and rest.shape[1] == 4:
        fields = {"color": rest[:, :3], "label": rest[:, 3]}
        return replace(cloud, fields=fields, label_names=dict(enumerate(S3DIS)))
    return replace(cloud, fields=fields)


def room_companions(path: Path) -> list[Path]:
    """S3DIS has `ROOM/ROOM.txt`, and its points again by object in `ROOM/Annotations`."""
    folder = path.absolute().parent
    return sorted(folder.glob("Annotations/[!.]*_*.txt")) if path.stem == folder.name else []


def class_of_annotation(file: Path) -> int:
    """The few stairs count as clutter, as in the benchmark."""
    name = file.stem.rpartition("_")[0]
    return S3DIS.index(name if name in S3DIS else "clutter")


def _arrays_beside(path: Path) -> dict[str, Path]:
    if path.name == "coord.npy":
        files = {name: path.with_name(f"{name}.npy") for name in _POINTCEPT}
    elif found := _SCANNET.fullmatch(path.name):
        kinds = {"label": "sem", "instance": "ins"}
        files = {
            name: path.with_name(f"{found[1]}_{kind}_label{found[2] or ''}.npy")
            for name, kind in kinds.items()
        }
    else:
        return {}
    return {name: file for name, file in files.items() if file.is_file()}


def _check_count(file: Path, count: float, cloud: Cloud) -> None:
    if count != len(cloud.points):
        raise PcxError(
            f"It has {len(cloud.points):,} points, and {file.name} beside it has values for "
            f"{int(count):,}. Copy both again."
        )
