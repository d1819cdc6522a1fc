"""Files to samples: by area, at the model's count, cached, streamed, and checked together."""

import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import pcx
from file_writers import SURVEY, obj, off, pcd, ply, rows, write
from pcx.data import cache, file_clouds, sampling
from pcx.data.preparation import prepare

CARD = pcx.ModelCard(model="any", normalization=pcx.Normalization(kind="unit_sphere"))
SCAN = np.random.default_rng(0).normal(size=(3000, 3))


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PCX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def digest(data):
    """Of the points alone. Fields would be read and cached apart."""
    return replace(data, fields={}).digest()


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are parsed."""
    names, read = [], pcx.Readers.read
    monkeypatch.setattr(
        pcx.Readers,
        "read",
        lambda self, path, request: names.append(path.name) or read(self, path, request),
    )
    return names


def meshes(count=3):
    for number in range(count):
        write(f"data/{number}.off", off(SURVEY[number : number + 7]))
    return "data"


def test_a_mesh_is_sampled_evenly_by_area():
    x, y, z = pcx.load_data(write("a.off", off()), points=30_000).clouds[0].T
    assert [np.mean(axis == 0) for axis in (z, x, y)] == pytest.approx(
        [2 / 6, 1 / 6, 3 / 6], abs=0.01
    )
    assert (y + z)[x == 0].max() <= 1
    assert y[x == 0].mean() == pytest.approx(1 / 3, abs=0.01)
    cells, *_ = np.histogram2d(x[z == 0], y[z == 0], 3)
    assert cells.max() < 1.2 * cells.min()


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_faces_without_area_and_extreme_scales(scale):
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 9], [np.nan, 0, 9]]) * scale
    data = pcx.load_data(write("a.obj", obj(corners, [[0, 0, 3], [0, 1, 2], [0, 1, 4]])))
    assert data.clouds[0].mean(0) / scale == pytest.approx([1 / 3, 1 / 3, 0], abs=0.03)


def test_a_cloud_gives_one_sample_in_any_format_and_as_an_array():
    sources = [write("a.ply", ply(SCAN, [], "<")), write("b.csv", rows(SCAN, ",")), SCAN]
    first, *others = (pcx.load_data(source, points=100).clouds[0] for source in sources)
    assert all((first == other).all() for other in others)
    assert len({*map(tuple, first)} & {*map(tuple, SCAN)}) == 100
    assert (first != pcx.load_data("a.ply", points=100, seed=1).clouds[0]).any()


@pytest.mark.parametrize("source", ["data", "scan.pcd", "shapes"])
@pytest.mark.parametrize("earlier", [None, 64])
def test_another_count_is_drawn_from_the_original(source, earlier, monkeypatch):
    meshes(), write("scan.pcd", pcd(SCAN))
    direct = pcx.load_data(source, limit=2, points=2000)
    data = pcx.load_data(source, limit=2, points=earlier)
    monkeypatch.chdir("data")
    later = prepare(data, CARD.replace(points=2000))
    assert later.digest() == prepare(direct, CARD).digest()
    assert len(np.unique(later.clouds[0], axis=0)) == 2000
    assert later.notes == direct.notes


@pytest.mark.parametrize(("sizes", "count"), [((50, 1500, 3000), 1500), ((5000,), 1024)])
def test_the_count_that_no_one_asked_for(sizes, count):
    for size in sizes:
        np.save(f"{size}.npy", np.random.default_rng(0).random((size, 3)))
    assert next(iter(pcx.load_data("."))).points.shape == (len(sizes), count, 3)


def test_what_became_of_the_points_is_noted():
    write("data/a.pcd", pcd(np.vstack([SCAN, SCAN[:7] * np.nan])))
    write("data/b.pcd", pcd(np.tile(SURVEY[:10], (6, 1))))
    for _ in ("read", "cached"):
        assert pcx.load_data("data", points=100).notes == (
            "7 NaN or infinite points were dropped (1 of 2 objects).",
            "60 points were filled up to 100 by repeating some (1 of 2 objects).",
            "100 of 3,000 points are used (1 of 2 objects).",
        )


def test_all_bad_files_of_all_splits_are_reported_before_training(cli):
    bad = {
        "a/train/cut.off": (off()[:50], "cut short"),
        "a/train/empty.off": ("", "empty"),
        "a/test/flat.off": (off(polygons=[[0, 1, 1]]), "no area"),
        "b/train/nan.pcd": (pcd(SURVEY * np.nan), "NaN"),
        "b/test/same.pcd": (pcd(SURVEY * 0), "one place"),
        "b/test/few.pcd": (pcd(SURVEY[:5]), "too few points: 5"),
    }
    for name, (content, _) in bad.items():
        write(f"data/{name}", content)
    for number in range(100):
        write(f"data/{'ab'[number % 2]}/train/{number}.off", off())
    lines = cli("train --data data --preset tiny", code=2).output.splitlines()
    assert "6 objects" in lines[0]
    for name, (_, cause) in bad.items():
        assert any(name in line and cause in line for line in lines)


def test_a_limit_reads_only_its_files(reads):
    assert [f"{name}.off" for name in pcx.load_data(meshes(20), limit=2).ids] == sorted(reads)


def test_threads_change_nothing(cache_folder, monkeypatch):
    digests = set()
    for threads in (1, 5):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        digests.add(digest(pcx.load_data(meshes(50))))
        shutil.rmtree(cache_folder)
    assert len(digests) == 1


def test_the_cache_goes_by_content_and_options(reads):
    first = digest(pcx.load_data(meshes()))
    assert digest(pcx.load_data(shutil.copytree("data", "copy"))) == first
    assert len(reads) == 3
    assert (
        len({first, *(digest(pcx.load_data("data", **o)) for o in ({"seed": 1}, {"points": 9}))})
        == 3
    )


@pytest.mark.parametrize("settled", [False, True])
def test_a_change_that_keeps_size_and_time_is_seen(settled, monkeypatch):
    if settled:
        monkeypatch.setattr(cache, "_COARSEST_CLOCK_NS", -(10**9))
    before, status = pcx.load_data(write("a.off", off())).clouds[0], Path("a.off").stat()
    time.sleep(0.02 * settled)
    os.utime(write("a.off", off().replace("2.0", "9.0")), ns=(0, status.st_mtime_ns))
    assert before.max() <= 2 < pcx.load_data("a.off").clouds[0].max()


def test_unchanged_files_are_not_hashed_again(monkeypatch):
    monkeypatch.setattr(cache, "_COARSEST_CLOCK_NS", -(10**9))
    first = digest(pcx.load_data(meshes()))
    monkeypatch.delattr(cache, "_content")
    assert digest(pcx.load_data("data")) == first


def test_damaged_entries_are_made_anew(cache_folder, reads):
    first = digest(pcx.load_data(meshes()))
    a, b, c = cache_folder.glob("*/*")
    write(a, b""), write(b, b.read_bytes()[:-24]), write(c, c.read_bytes()[:-8] + bytes(8))
    assert [digest(pcx.load_data("data")) for _ in range(2)] == [first, first]
    assert len(reads) == 6


def test_old_options_leave_the_cache(cache_folder):
    mine = write(cache_folder / "samples-of-mine/a", "")
    for seed in range(11):
        pcx.load_data(meshes(1), seed=seed)
    assert len(list(cache_folder.iterdir())) == 9
    assert mine.exists()


def test_a_full_disk_costs_only_time(cache_folder):
    resource = pytest.importorskip("resource")
    expected = digest(pcx.load_data(meshes()))
    shutil.rmtree(cache_folder)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        data = pcx.load_data("data")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "could not be cached" in data.notes[0]
    assert not list(cache_folder.glob("*/*"))
    assert digest(data) == expected


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_kill_in_the_middle_of_a_write(cache_folder, reads):
    script = """
import os, pathlib, pcx, signal, torch
def write_bytes(path, content, write=pathlib.Path.write_bytes, turns=iter([0, 0, 1])):
    is_last = next(turns)
    write(path, content[:999] if is_last else content)
    is_last and os.kill(os.getpid(), signal.SIGKILL)
pathlib.Path.write_bytes = write_bytes
torch.set_num_threads(1)
pcx.load_data("data")
"""
    for number in range(3):
        write(f"data/{number}.ply", ply(SURVEY + number, [], "<"))
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    resumed = digest(pcx.load_data("data"))
    assert reads == ["2.ply"]
    shutil.rmtree(cache_folder)
    assert digest(pcx.load_data("data")) == resumed


def test_data_over_the_budget_streams(monkeypatch):
    expected = digest(pcx.load_data(meshes(50), points=10_000))
    monkeypatch.setattr(sampling, "_MOST_BYTES_HELD", 1 << 19)
    monkeypatch.setattr(file_clouds, "_FILES_AHEAD", 2)
    tracemalloc.start()
    try:
        assert digest(pcx.load_data("data", points=10_000)) == expected
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50 * 10_000 * 24 / 3
