"""Feeds damaged files to the readers, under a cap on memory and on each file's processor time.

python tests/fuzz_readers.py ROUNDS [SEED]
"""

import faulthandler
import random
import re
import resource
import signal
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import pcx
from file_writers import SURVEY, legacy_vtk, obj, off, pcd, ply, rows, stl, sweep, write
from pcx.data.meshes import points_on_mesh

FEW = SURVEY[:8]
SEEDS = [
    ("a.off", off()),
    ("a.obj", obj()),
    *(("a.vtk", legacy_vtk(binary)) for binary in (False, True)),
    ("a.bin", sweep(4, 100).tobytes()),
    ("a.pts", "8\n" + rows(FEW, after=" 1 2")),
    ("a.csv", "Title\nid;Z;X;Y\n" + rows(FEW, ";", '"a";').replace(".", ",")),
    ("a.txt", ",0,1,2\n" + rows(FEW, ",", "1,")),
    *(("a.stl", stl(binary)) for binary in (False, True)),
    *(("a.ply", ply(order=order)) for order in (None, "<", ">")),
    *(("a.pcd", pcd(FEW, data)) for data in ("ascii", "binary", "binary_compressed")),
]
SPLINTERS = [
    *(b"", b"0", b"-1", b"1.5", b"255", b"4000000000", b"9" * 30, b"9" * 5000, b"1e308", b"1e999"),
    *(b"nan", b"-inf", b'"', b"#", b",", b";", b"/", b"\t", b"\r", b"\n", b"\0", b"\xff" * 8),
    *(b"list", b"face", b"vertex", b"x", b"float", b"\nelement a 4000000000\n"),
]
MOST_SECONDS, MOST_BYTES = 5, 1 << 30


def damaged(content, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, end = sorted(chance.randrange(len(content) + 1) for _ in range(2))
        word = chance.choice([*re.finditer(rb"[\w.]+|\Z", content)])
        lines = content.splitlines(keepends=True) or [b""]
        line = chance.randrange(len(lines))
        content = chance.choice(
            [
                content[:at],
                content[:at] + content[end:],
                content[:at] + chance.randbytes(1) + content[at + 1 :],
                content[:at] + chance.choice(SPLINTERS) + content[at:],
                content[: word.start()] + chance.choice(SPLINTERS) + content[word.end() :],
                b"".join([*lines[:line], *lines[line + 1 :]]),
                b"".join([*lines[:line], chance.choice(lines), *lines[line:]]),
            ]
        )
    return content


def is_read(path):
    """Whether it gave sound points. It may raise nothing but a `PcxError`."""
    try:
        points, found = pcx.read_points(path), pcx.read_cloud(path)
        if found.triangles is not None and len(found.triangles):
            assert 0 <= found.triangles.min() <= found.triangles.max() < len(found.points)
            points = points_on_mesh(found, 32, 0, normals=True).points
    except pcx.PcxError as error:
        if isinstance(error.__cause__ and error.__cause__.__cause__, MemoryError):
            raise
        return False
    assert points.shape[1:] == (3,)
    assert np.isfinite(points).all()
    return True


def fuzz(seeds, rounds, seed, folder):
    originals = [(name, write(folder / name, content).read_bytes()) for name, content in seeds]
    assert all(is_read(write(folder / name, content)) for name, content in originals)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MOST_BYTES,) * 2)
    # Processor time, which a busy machine does not use up. The signal ends the process.
    faulthandler.register(signal.SIGPROF, chain=True)
    warnings.simplefilter("error")
    chance, read = random.Random(seed), 0
    for name, original in originals * rounds:
        content = damaged(original, chance)
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        try:
            read += is_read(write(folder / name, content))
        except Exception as error:
            error.add_note(f"{name}: {content[:2000]!r}")
            raise
    return read, rounds * len(seeds) - read


if __name__ == "__main__":
    rounds, seed, *_ = *map(int, sys.argv[1:]), 0
    with tempfile.TemporaryDirectory() as scratch:
        read, refused = fuzz(SEEDS, rounds, seed, Path(scratch))
    sys.stdout.write(f"{read} read, {refused} refused\n")
