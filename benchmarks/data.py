"""Reading and sampling, against the usual libraries. It makes its own files.

python benchmarks/data.py FOLDER [make | readers | scans | meshes]...

The files are in the page cache. A reader's figure is the best of three runs, any other one run.
"""

import shutil
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from measure import whole_process

SCAN_POINTS, MESHES = 10_000_000, 12_000


def make(folder):
    import laspy
    import pypcd4
    import trimesh

    random = np.random.default_rng(0)
    ground = random.uniform(0, 500, (SCAN_POINTS, 2))
    ground = ground[np.argsort(ground[:, 0].astype(int) * 500 + ground[:, 1])]
    scan = np.c_[ground + np.array([665e3, 5648e3]), 200 + 20 * np.sin(ground / 50).sum(1)]
    header = laspy.LasHeader(point_format=3)
    header.scales, header.offsets = [0.001] * 3, scan.min(0)
    survey = laspy.LasData(header)
    survey.x, survey.y, survey.z = scan.T
    survey.intensity = random.integers(0, 256, SCAN_POINTS)
    survey.write(folder / "scan.laz")
    axes = "".join(f"property double {axis}\n" for axis in "xyz")
    start = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(scan)}\n{axes}end_header\n"
    (folder / "scan.ply").write_bytes(start.encode() + scan.tobytes())

    np.savetxt(folder / "table.xyz", scan[:500_000], "%.3f")
    cloud = pypcd4.PointCloud.from_xyz_points(scan[:500_000] - scan[0])
    cloud.save(folder / "text.pcd", pypcd4.Encoding.ASCII)
    ball = trimesh.creation.icosphere(6)
    for name in ("mesh.off", "mesh.obj", "binary.ply", "binary.stl"):
        ball.export(folder / name)
    ball.export(folder / "text.ply", encoding="ascii")

    # Each differs in a comment, so none is served from another's entry in the cache.
    text = trimesh.creation.icosphere(4).export(file_type="off", digits=6)
    for number in range(MESHES):
        home = folder / "meshes" / f"tenth{number % 10}" / f"class{number % 40 // 10}"
        home.mkdir(parents=True, exist_ok=True)
        (home / f"{number}.off").write_text(f"{text}\n# {number}\n")


def readers(folder):
    import pypcd4
    import trimesh

    import pcx

    meshes = ("mesh.off", "mesh.obj", "text.ply", "binary.ply", "binary.stl")
    peers = dict.fromkeys(meshes, ("trimesh", partial(trimesh.load, process=False)))
    peers |= {
        "table.xyz": ("numpy", np.loadtxt),
        "text.pcd": ("pypcd4", pypcd4.PointCloud.from_path),
    }
    for name, (peer, load) in peers.items():
        ours, theirs = (
            min(timeit.repeat(partial(read, folder / name), number=1, repeat=3))
            for read in (pcx.read_points, load)
        )
        print(
            f"{name}: pcx {ours * 1e3:.1f} ms, {peer} {theirs * 1e3:.1f} ms, {theirs / ours:.1f}×"
        )


def in_process(*arguments, cache):
    return whole_process([sys.executable, *map(str, arguments)], PCX_CACHE=str(cache))


def timed(imports, statement, cache):
    """The seconds of the statement alone, and those and the peak MB of its process."""
    script = f"import time, {imports}; t = time.time(); {statement}; print(time.time() - t)"
    seconds, megabytes, output = in_process("-c", script, cache=cache)
    return float(output), seconds, megabytes


def scans(folder):
    cache = folder / "cache"
    for name, library, read in (("scan.laz", "laspy", "read"), ("scan.ply", "trimesh", "load")):
        shutil.rmtree(cache, ignore_errors=True)
        theirs, *_ = timed(library, f"{library}.{read}({str(folder / name)!r})", cache)
        flags = ["--data", folder / name, "--up=z", "--interpreter=cam", "--out", folder / "result"]
        ours, megabytes, _ = in_process("-m", "pcx", "run", *flags, cache=cache)
        print(
            f"{name}: pcx run {ours:.1f} s and {megabytes:.0f} MB; {library} reads it in "
            f"{theirs:.2f} s"
        )
    seconds, megabytes, _ = in_process("-m", "pcx", "export", folder / "result", cache=cache)
    print(f"pcx export: {seconds:.1f} s and {megabytes:.0f} MB")


def meshes(folder):
    cache, whole, tenth = folder / "cache", str(folder / "meshes"), str(folder / "meshes/tenth0")

    def load(path):
        return timed("pcx.data.loading", f"pcx.load_data({path!r})", cache)

    times = {}
    for count, path in ((MESHES // 10, tenth), (MESHES, whole)):
        shutil.rmtree(cache, ignore_errors=True)
        times[count], _, megabytes = load(path)
        print(f"{count} meshes: {times[count]:.1f} s and {megabytes:.0f} MB")
    print(f"Ten times the files take {times[MESHES] / times[MESHES // 10]:.1f}× the time")
    print(
        "From the cache: {:.2f} s, or {:.2f} s with Python and torch starting".format(*load(whole))
    )
    files = f"glob.glob({tenth!r} + '/*/*')[:200]"
    sample = f"[trimesh.load(f, process=False).sample(1024) for f in {files}]"
    ours, theirs = times[MESHES] / MESHES, timed("glob, trimesh", sample, cache)[0] / 200
    print(f"A mesh: pcx {ours * 1e3:.2f} ms, trimesh {theirs * 1e3:.2f} ms, {theirs / ours:.1f}×")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (make, readers, scans, meshes)}
    (root := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:]:
        steps[name](root)
    # A process starts with its parent's peak memory, so each step gets a parent of its own.
    for name in [] if sys.argv[2:] else steps:
        subprocess.run([sys.executable, __file__, root, name], check=True)
