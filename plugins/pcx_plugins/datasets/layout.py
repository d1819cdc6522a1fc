"""What the layouts on disk have in common."""

import json
import os
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
"""By the names that folders and files give them."""
NOTE_SUFFIXES = (".txt", ".csv", ".tsv")
"""Those that tables of points share with notes and lists."""
MOST_BYTES_HELD = 1 << 29


def path_of(request: pcx.DataRequest) -> Path:
    if request.path is None:
        raise pcx.PcxError("That is the name of a layout. Give --data the path of the data.")
    return request.path


def in_order(splits: Collection[str | None]) -> list[str]:
    return [split for split in ("train", "val", "test") if split in splits]


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir")


def visible(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without those that systems and tools leave behind."""
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if not is_hidden(e.name)), key=lambda e: e.name)
    except OSError as error:
        raise pcx.PcxError(f"Cannot read the folder {folder}: {error.strerror}.") from error


def read_list(path: Path) -> list[str]:
    """The entries of a JSON list, or the lines of a text."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        entries = json.loads(text) if path.suffix == ".json" else text.splitlines()
        return [entry.strip() for entry in entries if entry.strip()]
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise pcx.PcxError(f"Cannot read {path} as a list of names in UTF-8: {error}") from error


def labelled(classes: Iterable[str], names: Sequence[str]) -> NDArray[np.int64]:
    position = {name: label for label, name in enumerate(names)}
    return np.array([position[name] for name in classes], np.int64)


def only_classes(wanted: Sequence[str], present: Collection[str]) -> list[str]:
    """Those that a `classes` option leaves."""
    for name in wanted:
        if name not in present:
            raise pcx.unknown("class", name, present)
    return [name for name in present if not wanted or name in wanted]


def absent_note(listed: Collection[str], present: Collection[str]) -> tuple[str, ...]:
    if len(present) == len(listed):
        return ()
    missing = pcx.listing(sorted(set(listed) - set(present)), 3)
    return (
        f"Only {len(present):,} of the {len(listed):,} listed objects exist. Absent: {missing}.",
    )


def mapped(
    pieces: Iterable[Any], kind: Any, shape: tuple[int, ...], *, fortran: bool = False
) -> Any:
    """An array too large to hold, from the pieces of its bytes, by way of a temporary file."""
    with tempfile.TemporaryFile(buffering=0) as file:
        for piece in pieces:
            try:
                np.frombuffer(piece, np.uint8).tofile(file)
            except OSError as error:
                raise pcx.PcxError(
                    f"Cannot unpack the data in {tempfile.gettempdir()}: {error}. Set TMPDIR."
                ) from error
        return np.memmap(file, kind, "r", shape=shape, order="F" if fortran else "C")


def first_of(arrays: Any, *names: str) -> Any:
    """The array under the first of these names that there is."""
    return next((arrays[name] for name in names if name in arrays), None)


def field_names(arrays: Mapping[str, Any], clouds: Any, reserved: Iterable[str]) -> list[str]:
    """Those of a stack's other arrays that have numbers for each of its points."""
    size = (len(clouds), max(clouds.shape[1:], default=0))
    return [
        name
        for name in sorted(arrays.keys() - set(reserved))
        if getattr(arrays[name], "shape", ())[:2] == size
        if arrays[name].ndim <= 3 and arrays[name].dtype.kind in "biuf"
    ]
