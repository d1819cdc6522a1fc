"""Samples on disk, by the content of their files and the options of the sampling.

An entry is written under another name, renamed, and checked when read. So a kill, a full disk or
a second process can cost time but never give a wrong sample.
"""

import hashlib
import json
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from pcx.contracts.reader import Cloud
from pcx.data.sample import Facts

Entry = tuple[Cloud, Facts]

_VERSION = 2
"""Raise it when a reader or the sampling gives other numbers than before."""
_OPTION_SETS_KEPT = 8
_COARSEST_CLOCK_NS = 2_000_000_000


class SampleCache:
    """An entry is named by content. A hard link, named by path, size and time, saves hashing."""

    def __init__(self, options: object) -> None:
        root = os.environ.get("PCX_CACHE") or platformdirs.user_cache_dir("pcx-interpret")
        self.folder = Path(root).expanduser().absolute() / f"samples-{_name((_VERSION, options))}"
        self.failure: str | None = None
        """Why an entry could not be written."""

    def find(self, files: Sequence[Path]) -> Entry | None:
        """The entry for these files, if they are known to be unchanged."""
        stamp = _stamp(files)
        return self._read(stamp) if stamp else None

    def find_or_make(self, files: Sequence[Path], make: Callable[[], Entry]) -> Entry:
        started, stamp, content = time.time_ns(), _stamp(files), _content(files)
        if not (stamp and content):
            return make()
        found = self._read(content)
        entry = found or make()
        if _stamp(files) != stamp:
            return entry
        if found or self._write(content, entry):
            with suppress(OSError):  # Not every file system has links.
                # A file that is this new could change again without a change of its time.
                if all(started - file.stat().st_ctime_ns > _COARSEST_CLOCK_NS for file in files):
                    (self.folder / stamp).unlink(missing_ok=True)
                    (self.folder / stamp).hardlink_to(self.folder / content)
        return entry

    def tidy(self) -> None:
        """Mark these options as used, and remove the samples of those used longest ago."""
        with suppress(OSError):
            os.utime(self.folder)
            folders = self.folder.parent.glob("samples-" + "[0-9a-f]" * 32)
            for folder in sorted(folders, key=os.path.getmtime)[:-_OPTION_SETS_KEPT]:
                shutil.rmtree(folder)

    def _read(self, name: str) -> Entry | None:
        try:
            with open(f"{self.folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                content = file.read()
        except OSError:
            return None
        if len(content) < 8 or zlib.crc32(memoryview(content)[4:]).to_bytes(4) != content[:4]:
            return None
        start = content.index(b"\n", 4) + 1
        layout, facts = json.loads(content[4:start])
        arrays = []
        for _, kind, shape in layout:
            arrays.append(np.ndarray(shape, kind, content, start))
            start += arrays[-1].nbytes + -arrays[-1].nbytes % 8
        fields = {name: array for (name, *_), array in zip(layout[1:], arrays[1:], strict=True)}
        return Cloud(arrays[0], fields=fields), Facts(**facts | {"notes": tuple(facts["notes"])})

    def _write(self, name: str, entry: Entry) -> bool:
        cloud, facts = entry
        arrays = [("", cloud.points), *cloud.fields.items()]
        layout = [(name, array.dtype.str, array.shape) for name, array in arrays]
        header = json.dumps([layout, vars(facts)]).encode()
        # The padding aligns the numbers.
        content = header + b" " * ((3 - len(header)) % 8) + b"\n"
        content += b"".join(array.tobytes() + bytes(-array.nbytes % 8) for _, array in arrays)
        draft = self.folder / f".{secrets.token_hex(8)}.part"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(zlib.crc32(content).to_bytes(4) + content)
            draft.replace(self.folder / name)
        except OSError as error:
            self.failure = error.strerror
            with suppress(OSError):
                draft.unlink()
            return False
        return True


def _name(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def _stamp(files: Sequence[Path]) -> str | None:
    try:
        found = [(str(file), file.stat()) for file in files]
    except OSError:
        return None
    return _name([(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found])


def _content(files: Sequence[Path]) -> str | None:
    """The suffix counts too: it decides how the bytes are read."""
    digests = []
    for path in files:
        try:
            if not path.is_file():
                return None
            with path.open("rb") as file:
                digests.append((path.suffix.lower(), hashlib.file_digest(file, "sha256").digest()))
        except OSError:
            return None
    return _name(digests)
