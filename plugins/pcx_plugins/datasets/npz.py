"""Whole splits as NumPy files: `train.npz` and `test.npz` in a folder, or one stack of clouds."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

import pcx
from pcx_plugins.datasets.layout import (
    MOST_BYTES_HELD,
    SPLITS,
    field_names,
    first_of,
    in_order,
    mapped,
    path_of,
)

_CLOUDS = ("points", "data", "arr_0")
_NO_FIELDS = (*_CLOUDS, "parts", "targets")
_DAMAGE = (OSError, EOFError, ValueError, MemoryError, SyntaxError, RuntimeError, TokenError)


class Npz:
    """Archives with `points`, and perhaps `labels`, `names`, `parts`, fields and `up`."""

    def __init__(self, options: pcx.Options, request: pcx.DataRequest) -> None:
        self.path = path_of(request)
        self.files = _split_files(self.path)
        self.splits = in_order(self.files)

    @staticmethod
    def recognizes(path: Path) -> bool:
        """A file with a single cloud is left to the reader of files."""
        return any(map(_holds_stack, _split_files(path).values() if path.is_dir() else [path]))

    def load(self, split: str | None) -> pcx.Dataset:
        path = self.files[split] if split else self.path
        arrays = _read(path)
        if (points := first_of(arrays, *_CLOUDS)) is None:
            raise pcx.PcxError(f"{path} has no array 'points'. It has: {pcx.listing(arrays)}.")
        text = {
            key: tuple(map(str, arrays[key].astype(str).reshape(-1)))
            for key in ("class_names", "part_names", "names", "up")
            if key in arrays
        }
        fields = field_names(arrays, points, _NO_FIELDS)
        try:
            data = pcx.load_data(
                points,
                labels=first_of(arrays, "labels", "label"),
                class_names=text.get("class_names"),
                fields={name: arrays[name] for name in fields} or None,
                targets=arrays.get("targets"),
                up="".join(text.get("up", ())).lower() or None,  # type: ignore[arg-type]
            )
            parts = arrays.get("parts")
            if parts is not None and parts.size != len(data) * len(data.clouds[0]):
                raise pcx.PcxError(f"'parts' is shaped {parts.shape}, not one number a point.")
        except pcx.PcxError as error:
            raise pcx.PcxError(f"{path}: {error}") from error
        return replace(
            data,
            name=str(self.path),
            ids=text.get("names", data.ids),
            parts=None if parts is None else parts.reshape(len(data), -1),
            part_names=text.get("part_names"),
        )


def _split_files(path: Path) -> dict[str, Path]:
    names = [f"{name}{suffix}" for suffix in (".npy", ".npz") for name in SPLITS]
    files = [path] if path.is_file() else [path / name for name in names]
    return {SPLITS[file.stem]: file for file in files if file.name in names and file.is_file()}


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """An array's shape, whether it is in Fortran order, and its type."""
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)


def _holds_stack(path: Path) -> bool:
    try:
        if path.suffix.lower() == ".npy":
            return npy.open_memmap(path, mode="r").ndim == 3
        if path.suffix.lower() != ".npz":
            return False
        with zipfile.ZipFile(path) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            if "up" in members or (member := first_of(members, *_CLOUDS)) is None:
                return "up" in members
            with archive.open(member) as file:
                return len(_header(file)[0]) == 3
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error):
        return False


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.suffix.lower() == ".npy":
            return {"points": npy.open_memmap(path, mode="r")}
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            return {member.filename[:-4]: _array(archive, member) for member in members}
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        raise pcx.PcxError(
            f"Cannot read {path}: {error}. It must be a whole NumPy file of plain arrays."
        ) from error


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    with archive.open(member) as packed:
        if member.file_size <= MOST_BYTES_HELD:
            return npy.read_array(packed, allow_pickle=False)
        shape, is_fortran, kind = _header(packed)
        if kind.hasobject:
            raise ValueError("it holds pickled objects")
        return mapped(iter(lambda: packed.read(1 << 24), b""), kind, shape, fortran=is_fortran)
