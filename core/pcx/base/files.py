"""Writing files so that a crash or a full disk never leaves half of one."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pcx.base.errors import PcxError

StrPath = str | os.PathLike[str]


def write_atomically(path: Path, content: bytes) -> None:
    """Afterwards `path` holds either what it held before, or all of `content`."""
    with drafted(path) as file:
        file.write(content)


@contextmanager
def drafted(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` only if the block ends well."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    with _writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("x+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def check_writable(folder: StrPath) -> None:
    """Raise `PcxError` now if a folder cannot be written, and not after the work is done.

    Args:
        folder: It need not exist, and is not made.

    Examples:
        >>> pcx.check_writable("results/today")
    """
    with _writing_to(folder := Path(folder)):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PcxError(
            f"Cannot write to {path}: {error.strerror}. Choose another place, or free some space."
        ) from error
