"""Holds the manual to what it says of inputs. The cases are read from its own tables."""

import re
import textwrap
from pathlib import Path

import h5py
import numpy as np
import pytest
import pyvista
import torch
import trimesh
from torch.utils.data import DataLoader, TensorDataset

import pcx
from file_writers import rows, write

MANUAL = (Path(__file__).parents[1] / "docs/data.md").read_text(encoding="utf-8")
RANDOM = np.random.default_rng(0)
POINTS = RANDOM.random((40, 3)).round(4)
NORMALS = (POINTS - 0.5) / np.linalg.norm(POINTS - 0.5, axis=1, keepdims=True)
COLOURS = RANDOM.integers(256, size=(40, 3))
CLOUDS, LABELS, PARTS = (
    RANDOM.random((6, 40, 3)),
    np.arange(6) % 2,
    RANDOM.integers(3, size=(6, 40)),
)


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def row_of(start):
    """The cells of the manual's table row that begins so."""
    (line,) = re.findall(rf"(?m)^\| {re.escape(start)}.*", MANUAL)
    return line.strip("|").split("|")


class Echo(torch.nn.Module):
    """Answers with its inputs, so that a result shows what it was given."""

    def __init__(self, channels):
        super().__init__()
        self.register_buffer("identity", torch.eye(channels))

    def forward(self, inputs):
        return inputs @ self.identity


def given_to_model(source, *fields):
    width = 3 + sum(pcx.Field.parse(field).channels for field in fields)
    outputs = [f"channel {number}" for number in range(width)]
    model = pcx.wrap(Echo(width), outputs=outputs, inputs=["xyz", *fields], layout="channels_last")
    results = pcx.interpret(model, source, "regression", points=len(POINTS))
    return results["regression"].arrays["predicted"][0]


def table(name, header, *columns):
    lines = (",".join(map(str, row)) for row in np.column_stack(columns).tolist())
    return write(name, "\n".join([header, *lines]))


def test_the_formats_are_those_that_can_be_read():
    cells = re.findall(r"(?m)^\| (`\.[^|]*)\|", MANUAL)
    assert {suffix for cell in cells for suffix in quoted(cell)} == pcx.Readers().suffixes


@pytest.mark.parametrize("example", quoted(row_of("Names the axes")[0]))
def test_each_way_to_name_the_axes(example):
    headers = {
        "X (m)": "Z (m),X (m),Y (m)",
        "//X Y Z": "//Z,X,Y",
        "pos_x": "pos_z,pos_x,pos_y",
        "Easting": "Elevation,Easting,Northing",
        "Points:0": "Points:2,Points:0,Points:1",
    }
    table("scan.csv", headers[example], POINTS[:, [2, 0, 1]])
    assert pcx.read_points("scan.csv") == pytest.approx(POINTS)


@pytest.mark.parametrize(
    ("field", "spelling"),
    [
        (field, spelling)
        for field in ("color", "normal", "intensity", "label")
        for spelling in quoted(row_of(f"`{field}` |")[1])
    ],
)
def test_each_name_of_a_field_reaches_the_model(field, spelling):
    stored = {"color": COLOURS, "normal": NORMALS}.get(field, COLOURS[:, :1])
    names = [f"normal_{axis}" for axis in "xyz"] if spelling == "normal_x" else spelling.split()
    if len(names) == stored.shape[1]:
        table(file := "scan.csv", ",".join(["x,y,z", *names]), POINTS, stored)
    else:
        np.savez(file := "scan.npz", points=POINTS, **{spelling: stored})
    expected = np.c_[POINTS, stored / 255 if field == "color" else stored]
    assert given_to_model(file, field) == pytest.approx(expected, abs=1e-6)


def with_normals(suffix):
    path, both = Path(f"scan.{suffix}"), np.c_[POINTS, NORMALS]
    if suffix == "ply":
        names = "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
        write(path, f"ply\nformat ascii 1.0\nelement vertex 40\n{names}end_header\n{rows(both)}")
    elif suffix == "pcd":
        from pypcd4 import PointCloud

        names = ("x", "y", "z", "normal_x", "normal_y", "normal_z")
        PointCloud.from_points(both, names, (np.float32,) * 6).save(path)
    elif suffix == "vtp":
        cloud = pyvista.PolyData(POINTS)
        cloud["Normals"] = NORMALS
        cloud.save(path)
    elif suffix == "h5":
        with h5py.File(path, "w") as file:
            file["points"], file["normals"] = POINTS, NORMALS
    elif suffix == "npy":
        np.save(path, both)
    else:
        np.savetxt(path, both)
    return path


@pytest.mark.parametrize("suffix", ["ply", "pcd", "vtp", "h5", "npy", "xyzn", "txt"])
def test_the_normals_of_a_file_reach_the_model(suffix):
    inputs = given_to_model(with_normals(suffix), "normal")
    assert inputs == pytest.approx(np.c_[POINTS, NORMALS], abs=1e-6)


@pytest.mark.parametrize("suffix", ["ply", "off", "obj", "stl", "glb"])
def test_a_mesh_gives_the_normals_of_its_faces(suffix):
    trimesh.creation.icosphere(3).export(f"ball.{suffix}")
    points, normals = np.split(given_to_model(f"ball.{suffix}", "normal"), 2, axis=1)
    assert (points * normals).sum(1) == pytest.approx(1, abs=0.02)


def test_the_forms_of_an_input():
    fields = {"color": COLOURS / 255, "spectrum": RANDOM.random((40, 8)), "wind": NORMALS}
    data = pcx.load_data(POINTS, fields=fields | {"intensity": COLOURS[:, 0]})
    inputs = given_to_model(data, "color:0..255", "spectrum:8", "wind:direction")
    assert inputs == pytest.approx(np.c_[POINTS, COLOURS, fields["spectrum"], NORMALS], abs=1e-4)
    with pytest.raises(pcx.PcxError, match="the model takes 0 to 1"):
        given_to_model(data, "intensity:0..1")


def test_the_example_of_targets():
    write("drag.csv", textwrap.dedent(re.search(r"(?m)^    id,drag.*\n(    .*\n)+", MANUAL)[0]))
    ids = ["van_07", "bus_02", "sedan_01"]
    targets = pcx.load_data(CLOUDS[:3], ids=ids, targets="drag.csv").targets
    np.testing.assert_array_equal(targets, [[0.42, np.nan], [np.nan] * 2, [0.31, 0.12]])
    targets = pcx.load_data(CLOUDS[:3], ids=ids, targets="drag.csv:lift").targets
    np.testing.assert_array_equal(targets[:, 0], [np.nan, np.nan, 0.12])


def test_items_of_a_torch_data_set_with_and_without_its_loader():
    tensors = [torch.tensor(own) for own in (CLOUDS, LABELS, PARTS)]
    dicts = [{"points": p, "label": y, "segment": s} for p, y, s in zip(*tensors, strict=True)]
    for items in (TensorDataset(*tensors), dicts):
        for source in (items, DataLoader(items, batch_size=4)):
            batch = pcx.load_data(source).batch(range(6))
            assert batch.points.numpy() == pytest.approx(CLOUDS)
            assert batch.labels.tolist() == LABELS.tolist()
            assert batch.parts.tolist() == PARTS.tolist()


@pytest.mark.parametrize("batch_size", [None, 1, 4])
def test_pyg_data_of_different_sizes(batch_size):
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader as GraphLoader

    clouds = [torch.tensor(cloud[: 30 + row]).float() for row, cloud in enumerate(CLOUDS)]
    graphs = [
        Data(pos=cloud, normal=-cloud, y=torch.tensor([label]))
        for cloud, label in zip(clouds, LABELS, strict=True)
    ]
    data = pcx.load_data(GraphLoader(graphs, batch_size) if batch_size else graphs)
    assert data.labels.tolist() == LABELS.tolist()
    for row, cloud in enumerate(clouds):
        assert data.clouds[row] == pytest.approx(cloud.numpy())
        assert data.fields["normal"][row] == pytest.approx(-cloud.numpy())


def test_a_pyg_network_on_its_own_loader_gives_its_own_scores():
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader as GraphLoader
    from torch_geometric.nn import MLP, global_max_pool

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.points, self.head = MLP([3, 16, 32], plain_last=False), MLP([32, 16, 2])

        def forward(self, data):
            return self.head(global_max_pool(self.points(data.pos), data.batch))

    graphs = [
        Data(pos=torch.tensor(cloud[: 30 + row]).float(), y=torch.tensor([row % 2]))
        for row, cloud in enumerate(CLOUDS)
    ]
    net, loader = Net().eval(), GraphLoader(graphs, 4)
    results = pcx.interpret(pcx.wrap(net), loader, ["accuracy", "gradcam"])
    expected = torch.cat([net(batch) for batch in loader]).detach().numpy()
    assert results["accuracy"].arrays["scores"] == pytest.approx(expected, abs=1e-5)
    assert results["gradcam"].arrays["values"].shape == (6, 35)


def test_the_limits_of_size():
    fewest = int(re.search(r"\d+", row_of("A cloud that must be filled up")[1])[0])
    assert len(pcx.load_data(POINTS[:fewest], points=64).clouds[0]) == 64
    with pytest.raises(pcx.PcxError, match="too few points"):
        pcx.load_data(POINTS[: fewest - 1], points=64)
    most = int(re.sub(r"\D", "", row_of("Points given to a model")[1]))
    with pytest.raises(pcx.PcxError, match=f"from 1 to {most:,}"):
        pcx.load_data(POINTS, points=most + 1)
