import csv
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvista
import trimesh

import pcx
from file_writers import (
    AREA,
    CORNERS,
    POLYGONS,
    SURVEY,
    counted,
    hdf5,
    las,
    legacy_vtk,
    obj,
    off,
    pcd,
    ply,
    stl,
    sweep,
    write,
)

MESHES = {
    "plain.off": off(),
    "glued.off": off(keyword="OFF"),
    "remarks.OFF": "\ufeff" + off(keyword="# a\nCOFF # b\n\n").replace("\n", " # c\r\n"),
    "plain.obj": obj(),
    "backwards.obj": obj(polygons=[[corner - 8 for corner in p] for p in POLYGONS]) + "v 0 0 0\n",
    "continued.obj": obj().replace("f 1/1/1 ", "f 1/1/1 \\\n"),
    "text.ply": ply(),
    "windows.ply": ply(newline="\r\n"),
    "little.ply": ply(order="<"),
    "big.ply": ply(order=">"),
    "rhino.ply": ply(order="<", newline="\r"),
    "text.vtk": legacy_vtk(binary=False),
    "binary.vtk": legacy_vtk(binary=True),
    "text.stl": stl(binary=False),
    "binary.STL": stl(binary=True),
}
CLOUDS = {
    "text.ply": ply(SURVEY, [], kind="float"),
    "big.ply": ply(SURVEY, [], ">"),
    "text.pcd": pcd(),
    "binary.pcd": pcd(data="binary"),
    "packed.pcd": pcd(data="binary_compressed", version="0.7"),
    "faceless.obj": obj(SURVEY, []),
    "faceless.off": off(SURVEY, []),
}


def area(path):
    found = pcx.read_cloud(Path(path))
    a, b, c = found.points[found.triangles.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def refused(path, message):
    with pytest.raises(pcx.PcxError, match=rf"(?s){Path(path).name}: .*{message}"):
        pcx.read_points(path)


def test_the_sample_files(test_data):
    def table(name):
        lines = (test_data / "formats" / name).read_text().splitlines()
        return list(csv.DictReader(lines, delimiter="\t"))

    areas = {row["file"]: float(row["surface_area"]) for row in table("notes.tsv")}
    assert len(areas) == 41
    for row in table("expected.tsv"):
        points = pcx.read_points(path := test_data / "formats" / row["file"])
        box = np.array([[float(row[f"{end}_{axis}"]) for axis in "xyz"] for end in ("min", "max")])
        error = np.abs([points.min(0), points.max(0)] - box).max()
        assert (points.dtype, len(points)) == (np.float64, int(row["n_finite"])), path
        assert error <= min(1e-5 * np.linalg.norm(box[1] - box[0]), 0.001), path
        if row["kind"] == "mesh":
            assert area(path) == pytest.approx(areas[row["file"]], rel=1e-5), path


@pytest.mark.parametrize("name", MESHES)
def test_meshes_of_mixed_polygons(name):
    points = pcx.read_points(write(name, MESHES[name]))
    np.testing.assert_array_equal(np.unique(points, axis=0), np.unique(CORNERS, axis=0))
    assert area(name) == pytest.approx(AREA)


@pytest.mark.parametrize("name", CLOUDS)
def test_survey_coordinates_are_exact(name):
    np.testing.assert_array_equal(pcx.read_points(write(name, CLOUDS[name])), SURVEY)


@pytest.mark.parametrize("name", ["a.ply", "a.off", "a.obj", "a.stl"])
def test_what_trimesh_writes(name):
    mesh = trimesh.creation.icosphere(5 if name == "a.off" else 2)
    mesh.export(name)
    found = pcx.read_cloud(Path(name))
    np.testing.assert_allclose(found.points[found.triangles], mesh.triangles, atol=1e-6)


def test_integer_ply():
    whole = (SURVEY * 100).astype(int)
    np.testing.assert_array_equal(
        pcx.read_points(write("a.ply", ply(whole, [], "<", kind="int"))), whole
    )


@pytest.mark.parametrize(("name", "point_format"), [("a.las", 3), ("a.laz", 3), ("b.laz", 6)])
def test_las(name, point_format):
    points = pcx.read_points(las(name, point_format=point_format))
    np.testing.assert_allclose(points, SURVEY, rtol=0, atol=1e-8)
    refused(write(name, Path(name).read_bytes()[:-60]), "cut short")


@pytest.mark.parametrize(
    ("name", "binary"), [("a.vtk", 0), ("a.vtk", 1), ("a.vtp", 1), ("a.vtu", 0)]
)
def test_vtk(name, binary, capfd):
    mesh = pyvista.PolyData(CORNERS, np.concatenate(counted(POLYGONS)))
    (mesh.cast_to_unstructured_grid() if name == "a.vtu" else mesh).save(name, binary=binary)
    np.testing.assert_array_equal(pcx.read_points(name), CORNERS)
    assert area(name) == pytest.approx(AREA)
    refused(write(name, Path(name).read_bytes()[:-60]), "cut short")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "array",
    [
        SURVEY.T,
        np.hstack([SURVEY, SURVEY * 2]),
        np.vstack([SURVEY.T, SURVEY.T * 2]),
        SURVEY.astype(">f8"),
        SURVEY.reshape(2, 30, 3),
        np.rec.fromarrays([SURVEY[:, 0] * 0, *SURVEY.T[::-1]], names="id,Z,Y,X"),
    ],
)
def test_arrays(array):
    np.save("a.npy", array)
    np.savez("a.npz", other=np.arange(5), cloud=array)
    for path in ("a.npy", "a.npz", hdf5("a.h5", **{"scan/points": array, "rgb": SURVEY * 0})):
        np.testing.assert_array_equal(pcx.read_points(path), SURVEY)


def test_arrays_by_name():
    x, y, z = SURVEY.T
    np.testing.assert_array_equal(pcx.read_points(hdf5("a.h5", Z=z, X=x, Y=y)), SURVEY)
    np.savez("mesh.npz", vertices=CORNERS, faces=[[0, 3, 4]])
    assert area("mesh.npz") == 0.5
    refused(hdf5("two.h5", a=SURVEY, b=SURVEY), "It has: a, b")
    np.save("pickle.npy", np.array([{}]))
    refused("pickle.npy", "plain numbers")


@pytest.mark.parametrize("columns", [3, 4, 5, 6])
def test_a_bin_files_values_tell_its_columns(columns):
    path = write("a.bin", sweep(columns).tobytes())
    np.testing.assert_array_equal(pcx.read_points(path), sweep(columns)[:, :3])
    refused(write("a.bin", path.read_bytes()[:-4]), "cut short")


@pytest.mark.usefixtures("command_wording")
def test_a_bin_file_whose_values_do_not_tell():
    values = np.random.default_rng(0).random((303, 4), np.float32)
    refused(write("a.bin", values.tobytes()), "3 or 4 or 6 columns.*files.columns")
    np.testing.assert_array_equal(pcx.read_points("a.bin", columns=4), values[:, :3])
    refused(write("doubles.bin", SURVEY.tobytes()), "float32")


@pytest.mark.parametrize("name", ["a.ply", "a.pcd"])
def test_points_that_are_not_finite_are_dropped(name):
    points = np.vstack([[np.nan, 1, 2], SURVEY, [1, -np.inf, 2]])
    content = ply(points, []) if name == "a.ply" else pcd(points, "binary")
    np.testing.assert_array_equal(pcx.read_points(write(name, content)), SURVEY)


@pytest.mark.parametrize(
    "name",
    [
        "plain.off",
        "text.ply",
        "big.ply",
        "text.stl",
        "binary.STL",
        "text.pcd",
        "binary.pcd",
        "packed.pcd",
    ],
)
def test_no_cut_goes_unnoticed(name):
    whole = write(name, (CLOUDS | MESHES)[name]).read_bytes()
    # The last characters of a text are a newline, or the name after endsolid.
    for size in range(0, len(whole) - 3, 1 + len(whole) // 300):
        refused(write(name, whole[:size]), "")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ply", b"", "empty"),
        ("a.vtk", legacy_vtk(binary=False).replace(b"\n5 ", b"\n5000000 "), "cells are off"),
        ("a.vtk", legacy_vtk(binary=False).replace(b"5 6 4", b"5 6 400"), "cells do not fit"),
        ("a.dae", b"1", "format is unknown"),
        ("a.pcd", pcd(SURVEY * np.nan), "All its points are NaN"),
        ("a.pcd", pcd(SURVEY * 1e200), "as large as"),
        ("a.pcd", pcd().replace(b" z ", b" w "), "no fields x, y and z"),
        ("a.off", off().replace("1.0 1.0", "1.0 one"), "Line 5 has something else.*1.0 one"),
        ("a.off", off(polygons=[[0, 1, 2], [0, 1, 7]]), "Line 11 names a vertex"),
        ("a.obj", obj(polygons=[[-1, 1, 2]]), "Line 11 names a vertex"),
        ("a.ply", ply(polygons=[[0, 1, -1]], order="<"), "names a vertex"),
        ("a.ply", ply().replace(b"double y", b"real y"), "Line 7 is not valid"),
        ("a.ply", ply(SURVEY, []).replace(b"vertex 60", b"vertex 50"), "50 rows.*holds 60"),
        (
            "a.stl",
            stl(binary=False).replace("vertex 0.0 0.0 0.0\n", "", 1),
            "Line 4 starts a facet",
        ),
        ("a.off", off().replace("7 3", "7000000000 3"), "promises 7,000,000,000"),
        ("a.ply", ply(order="<").replace(b"face 3", b"face 3000000000"), "promises 3,000,000,000"),
        ("a.pcd", pcd(data="binary").replace(b"S 60", b"S 6000000000"), "promises 6,000,000,000"),
        ("a.pcd", pcd(data="binary_compressed").replace(b"S 60", b"S 6000000000"), "promises"),
        ("a.stl", stl(binary=True)[:80] + b"\xff" * 54 + b"\0", "promises 4,294,967,295"),
        ("a.vtk", "# vtk DataFile Version 4.2\n\nASCII\nPOINTS 9000000000 float\n", "claims 9,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_files(name, content, message):
    refused(write(name, content), message)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("field", [100, 107], ids=["records", "points"])
def test_a_las_header_that_claims_billions(name, field):
    content = bytearray(las(name).read_bytes())
    struct.pack_into("<I", content, field, 4_000_000_000)
    refused(write(name, content), "4,000,000,000")


def test_what_is_no_file():
    refused("absent.ply", "No such file")
    Path("folder.ply").mkdir()
    refused("folder.ply", "not a file")


def test_reading_loads_no_torch():
    write("a.off", off())
    script = "import pcx, sys; pcx.read_points('a.off'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
