"""An output folder, in which pcx replaces only what it wrote itself."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from pcx.base.errors import PcxError
from pcx.base.files import StrPath, check_writable, drafted, write_atomically

RESULT_FILE = "result.json"
_LEDGER = ".pcx-files.json"
_FROM_RUN = "run:"


class OutputFolder:
    """A hidden ledger holds the hashes of pcx's files, so one that a user edited is theirs.

    It also holds the `run` that each file came from, so that a new result replaces only the old
    one and what was made from it.
    """

    def __init__(self, path: StrPath, run: str = "", *, overwrite: bool = False) -> None:
        self.path, self.overwrite, self._run = Path(path).expanduser(), overwrite, run
        self._entries: dict[str, list[str]] = {}
        with suppress(OSError, ValueError, TypeError):  # Then nothing counts as pcx's.
            self._entries = dict(json.loads((self.path / _LEDGER).read_bytes()))
        old_run = self._run_of(RESULT_FILE)
        self._of_old_result = {
            name
            for name in self._entries
            if RESULT_FILE in self._entries and self._run_of(name) == old_run
        }

    def check_for_result(self, names: Iterable[str]) -> None:
        """Raise unless a new result and these drawings of it can be written."""
        self.check(names := [RESULT_FILE, *names])
        for name in names:
            is_foreign = name not in self._of_old_result and (self.path / name).exists()
            if is_foreign and not self.overwrite:
                raise PcxError(
                    f"{self.path / name} was drawn from a result that lies elsewhere. Choose "
                    "another --out, or replace it with --overwrite."
                )

    def check(self, names: Iterable[str]) -> None:
        """Raise unless these files can be written."""
        check_writable(self.path)
        for name in names:
            if not self._is_inside(name):
                raise PcxError(f"The file name {name!r} leads out of {self.path}.")
            if (self.path / name).exists() and not (self.overwrite or self._is_ours(name)):
                raise PcxError(
                    f"{self.path / name} was not written by pcx, or was changed since. "
                    "Choose another --out, or replace it with --overwrite."
                )

    def write(self, files: Mapping[str, bytes]) -> list[Path]:
        """Write the files in order."""
        self.check(files)
        for name, content in files.items():
            self._enter(name, hashlib.sha256(content).hexdigest())
        self._write_ledger()
        for name, content in files.items():
            write_atomically(self.path / name, content)
        return [self.path / name for name in files]

    def write_large(self, name: str, writer: Callable[[BinaryIO], None]) -> Path:
        """Write one file, whose content need never be in memory as a whole."""
        self.check([name])
        with drafted(self.path / name) as file:
            writer(file)
            file.seek(0)
            self._enter(name, _hash(file))
            self._write_ledger()
        return self.path / name

    def remove_old_result(self, written: Iterable[str], inputs: Iterable[Path]) -> None:
        """Remove the earlier result's files, except those just written and the run's inputs."""
        spared = [path.resolve() for path in inputs]
        for name in self._of_old_result - set(written):
            path = self.path / name
            is_input = any(map(path.resolve().is_relative_to, spared))
            if self._is_inside(name) and self._is_ours(name) and not is_input:
                path.unlink()
            del self._entries[name]
        self._write_ledger()

    def _enter(self, name: str, digest: str) -> None:
        """The old hash stays too, in case the file is never replaced."""
        self._entries[name] = [*self._hash_on_disk(name), digest, _FROM_RUN + self._run]

    def _run_of(self, name: str) -> list[str]:
        return [entry for entry in self._entries.get(name, ()) if entry.startswith(_FROM_RUN)]

    def _is_inside(self, name: str) -> bool:
        return (self.path / name).resolve().is_relative_to(self.path.resolve())

    def _is_ours(self, name: str) -> bool:
        return any(digest in self._entries.get(name, ()) for digest in self._hash_on_disk(name))

    def _hash_on_disk(self, name: str) -> list[str]:
        if not (self.path / name).is_file():
            return []
        with (self.path / name).open("rb") as file:
            return [_hash(file)]

    def _write_ledger(self) -> None:
        write_atomically(self.path / _LEDGER, json.dumps(self._entries).encode())


def _hash(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()
