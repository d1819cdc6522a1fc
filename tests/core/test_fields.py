"""Colours, normals and other fields, from the file to the model and back to a file."""

from pathlib import Path

import h5py
import laspy
import numpy as np
import pytest
import pyvista
import torch
import torch.nn.functional as F
import trimesh
from pypcd4 import Encoding, PointCloud

import pcx
from file_writers import write
from pcx.data.preparation import prepare
from pcx.training.augmentation import augmented
from zoo import Sums

RANDOM = np.random.default_rng(0)
POINTS = (RANDOM.random((40, 3)) * 4 + 1).round(3)
COLORS = RANDOM.integers(0, 256, (40, 3), np.uint8)
NORMALS = F.normalize(torch.tensor(RANDOM.normal(size=(40, 3)))).numpy().round(4)
LABELS = np.arange(40) % 3


def text(*columns, between=" "):
    rows = zip(*(np.asarray(own).reshape(40, -1).tolist() for own in columns), strict=True)
    return "".join(between.join(str(v) for own in row for v in own) + "\n" for row in rows)


def ply(names, body):
    properties = "".join(f"property {name}\n" for name in names.split(","))
    return write(
        "a.ply", f"ply\nformat ascii 1.0\nelement vertex 40\n{properties}end_header\n{body}"
    )


def las():
    header = laspy.LasHeader(point_format=3)
    header.scales = np.full(3, 0.001)
    data = laspy.LasData(header)
    data.xyz, data.classification = POINTS, LABELS
    data.red, data.green, data.blue = COLORS.T.astype("u2") * 257
    data.write("a.laz")
    return "a.laz"


def pcd(encoding):
    packed = PointCloud.encode_rgb(COLORS)
    PointCloud.from_xyzrgb_points(np.column_stack([POINTS, packed]).astype("f4")).save(
        "a.pcd", encoding
    )
    return "a.pcd"


def vtp():
    cloud = pyvista.PolyData(POINTS)
    cloud["RGB"], cloud["Normals"] = COLORS, NORMALS
    cloud.save("a.vtp")
    return "a.vtp"


def npz():
    np.savez("a.npz", points=POINTS, colors=COLORS / 255, normals=NORMALS, labels=LABELS)
    return "a.npz"


def counted_bin():
    rows = np.column_stack([POINTS, NORMALS, COLORS, 0 * LABELS, LABELS])
    return write("a.bin", np.append(40, rows).astype("f4").tobytes())


def ptx():
    pose = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 0 0 1\n"
    local = np.column_stack([POINTS[:, 1], 10 - POINTS[:, 0], POINTS[:, 2]])
    return write("a.ptx", f"41\n1\n{pose}0 0 0 0.5 0 0 0\n" + text(local, LABELS / 4, COLORS))


def e57():
    pye57 = pytest.importorskip("pye57")
    names = ["cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"]
    with pye57.E57("a.e57", mode="w") as file:
        file.write_scan_raw(
            dict(zip(names, map(np.ascontiguousarray, [*POINTS.T, *COLORS.T]), strict=True))
        )
    return "a.e57"


def exported(name):
    trimesh.PointCloud(POINTS, COLORS).export(name)
    return name


XYZ, RGB = "float x,float y,float z", "uchar red,uchar green,uchar blue"
FILES = {
    "binary ply": (lambda: exported("a.ply"), "color"),
    "glb": (lambda: exported("a.glb"), "color"),
    "broken lines": (lambda: ply(f"{XYZ},{RGB}", text(POINTS, COLORS, between="\n")), "color"),
    "diffuse": (
        lambda: ply(
            f"{XYZ},float nx,float ny,float nz,{RGB.replace(' ', ' diffuse_')},int scalar_Label",
            text(POINTS, NORMALS, COLORS, LABELS),
        ),
        "color normal label",
    ),
    "las": (las, "color label"),
    **{
        str(e): (lambda e=e: pcd(e), "color") for e in (Encoding.BINARY, Encoding.BINARY_COMPRESSED)
    },
    "early pcd": (
        lambda: write("a.pcd", "COLUMNS x y z\nPOINTS 40\nDATA ascii\n" + text(POINTS)),
        "",
    ),
    "pcd as text": (
        lambda: write(
            "a.pcd",
            "FIELDS x y z _ rgb\nCOUNT 1 1 1 0 1\nPOINTS 40\nDATA ascii\n"
            + text(POINTS, COLORS @ [65536, 256, 1]),
        ),
        "color",
    ),
    "csv": (
        lambda: write("a.csv", "X;Y;Z;R;G;B;Class\n" + text(POINTS, COLORS, LABELS, between=";")),
        "color label",
    ),
    "xyzrgb": (lambda: write("a.xyzrgb", text(POINTS, COLORS / 255)), "color"),
    "xyzn": (lambda: write("a.xyzn", text(POINTS, NORMALS)), "normal"),
    "pts": (lambda: write("a.pts", "40\n" + text(POINTS, LABELS, COLORS)), "color"),
    "ids that restart": (lambda: write("a.txt", text(np.arange(40) % 25, POINTS)), ""),
    "obj": (lambda: write("a.obj", text(["v"] * 40, POINTS, COLORS / 255)), "color"),
    "off": (lambda: write("a.off", "COFF\n40 0 0\n" + text(POINTS, COLORS)), "color"),
    "vtp": (vtp, "color normal"),
    "npz": (npz, "color normal label"),
    "bin": (counted_bin, "color normal label"),
    "ptx": (ptx, "color"),
    "e57": (e57, "color"),
}


@pytest.mark.parametrize("form", FILES)
def test_readers_keep_fields_by_name(form):
    make, names = FILES[form]
    cloud = pcx.read_cloud(path := make())
    np.testing.assert_allclose(cloud.points, POINTS, atol=1e-5)
    np.testing.assert_array_equal(cloud.points, pcx.read_points(path))
    for _ in range(2):  # The second time from the cache.
        sampled = pcx.load_data(path, points=40).fields
        for name in names.split():
            expected = {"color": COLORS / 255, "normal": NORMALS, "label": LABELS}[name]
            np.testing.assert_allclose(cloud.fields[name], expected, atol=1e-5)
            np.testing.assert_allclose(sampled[name][0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(RANDOM.permutation(40), POINTS), "x or an id.*files.columns"),
        (
            "".join(",".join(f"{v:.3f}".replace(".", ",") for v in p) + "\n" for p in POINTS),
            "decimal commas",
        ),
    ],
)
@pytest.mark.usefixtures("command_wording")
def test_ambiguous_tables_are_refused(content, message):
    with pytest.raises(pcx.PcxError, match=message):
        pcx.read_cloud(write("a.txt", content))


def test_columns_can_be_named():
    path = write("a.txt", text(RANDOM.permutation(40), POINTS, COLORS))
    cloud = pcx.read_cloud(path, columns=["id", "x", "y", "z", "red", "green", "blue"])
    np.testing.assert_allclose(cloud.points, POINTS)
    assert set(cloud.fields) == {"id", "color"}


def test_the_files_that_others_wrote(test_data):
    expected = np.loadtxt(test_data / "cases/expected.csv", delimiter=",", skiprows=1)
    colored = {
        "colour_on_next_line",
        "diffuse_colours",
        "packed_rgb",
        "scanobjectnn_raw",
        "open3d",
        "scanner",
    }
    for path in (test_data / "cases").iterdir():
        if path.stem == "commas_for_both":
            with pytest.raises(pcx.PcxError, match="decimal commas"):
                pcx.read_cloud(path)
        elif path.suffix != ".md":
            cloud = pcx.read_cloud(path)
            np.testing.assert_allclose(cloud.points, expected[:, :3], atol=1e-5, err_msg=path.name)
            if path.stem in colored:
                np.testing.assert_allclose(cloud.fields["color"] * 255, expected[:, 3:6], atol=0.01)
            if path.stem in ("diffuse_colours", "scanobjectnn_raw"):
                np.testing.assert_allclose(cloud.fields["normal"], expected[:, 6:], atol=1e-4)


@pytest.mark.parametrize("suffix", ["stl", "glb"])
def test_meshes_give_normals(suffix):
    trimesh.creation.icosphere(3).export(f"ball.{suffix}")
    cloud, batch = pcx.read_cloud(f"ball.{suffix}"), pcx.load_data(f"ball.{suffix}").batch([0])
    assert (cloud.fields["normal"] * cloud.points).sum(1).min() > 0.98
    assert (batch.fields["normal"] * batch.points).sum(2).min() > 0.98


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "pye57", None)
    with pytest.raises(pcx.PcxError, match=r"extra `e57`.*pip install pye57"):
        pcx.read_cloud(write("a.e57", "1"))


GREEN, UP = np.tile([0.0, 1, 0], (40, 1)), np.tile([0.0, 0, 1], (40, 1))


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.usefixtures("command_wording")
def test_only_directions_turn(named):
    net = Sums(np.eye(9).tolist())
    fields = {"fields": {"rgb": GREEN, "normals": UP}} if named else {}
    data = pcx.load_data(POINTS if named else np.hstack([POINTS, GREEN, UP]), up="z", **fields)
    model = pcx.wrap(net, up="y", inputs=["xyz", "color", "normal"])
    assert prepare(data, model.card).batch([0]).inputs[0, 0, 3:].tolist() == [0, 1, 0, 0, 1, 0]
    with pytest.raises(pcx.PcxError, match=r"wrap\.inputs"):
        prepare(data, pcx.wrap(net, up="y").card)


def test_inputs_come_in_the_models_order_and_ranges():
    model = pcx.wrap(Sums(np.eye(7).tolist()), inputs=["color:0..255", "intensity", "xyz"])
    data = pcx.load_data(POINTS, fields={"intensity": LABELS, "color": COLORS / 255})
    sums = model(prepare(data, model.card).batch([0]).inputs).detach()[0]
    np.testing.assert_allclose(sums, np.column_stack([COLORS, LABELS, POINTS]).sum(0), rtol=1e-5)
    with pytest.raises(pcx.PcxError, match="model takes 0 to 1"):
        prepare(
            pcx.load_data(np.hstack([POINTS, COLORS])),
            pcx.wrap(Sums(np.eye(6).tolist()), inputs="xyz,color").card,
        )


def test_a_model_that_sees_only_colour():
    points, colors = RANDOM.random((2, 6, 40, 3))
    model = pcx.wrap(Sums([(0, 0, 0, 0, 1, 0)]), outputs=["green"], inputs=["xyz", "color"])
    data = pcx.load_data(points, fields={"color": colors})
    results = pcx.interpret(model, data, ["integrated-gradients", "channels", "saliency"])
    values = results["integrated-gradients"].arrays["values"]
    np.testing.assert_allclose(values, colors[..., 1] - 0.5, atol=1e-5)
    assert results["channels"].metrics == {"share.xyz": 0, "share.color": 1}
    assert (np.sign(results["saliency"].arrays["saliency"]) == np.sign(values)).all()


def test_channels_are_weighed_by_their_effect():
    values = RANDOM.random((8, 40, 1))
    data = pcx.load_data(np.dstack([values] * 3), fields={"intensity": values})
    model = pcx.wrap(Sums([(1, 0, 0, 3)]), task="regression", inputs=["xyz", "intensity"])
    shares = pcx.interpret(model, data, "channels")["channels"].metrics
    assert shares == pytest.approx({"share.xyz": 0.25, "share.intensity": 0.75}, abs=1e-4)


def bending(x_i, x_j, n_i, n_j):
    return torch.cat([x_i, x_j, (n_i * n_j).sum(-1, keepdim=True)], dim=-1)


def test_a_kernel_gets_the_normals_of_each_edge():
    from pcx.nn import PointConvolution

    layer, x, n = PointConvolution(bending, 3, 8).eval(), torch.randn(1, 9, 3), torch.randn(1, 9, 3)
    near = torch.cdist(x[0], x[0]).topk(4, largest=False).indices
    edges = bending(x[0, :, None].expand(-1, 4, -1), x[0, near], n[0, :, None], n[0, near])
    expected = F.leaky_relu(layer.norm(layer.linear(edges).mT), 0.2).amax(2)
    torch.testing.assert_close(layer(x, 4, normals=n)[0], expected)


def test_training_learns_from_a_field_and_the_checkpoint_names_it():
    labels, points = np.arange(40) % 2, RANDOM.random((40, 32, 3))
    colors = np.eye(3)[labels, None] + np.zeros((32, 1))
    data = pcx.load_data(points, labels=labels, fields={"color": colors, "normal": points}, up="z")
    options = {"train": {"batch_size": 6}, "dgcnn": {"k": 4}}
    pcx.train(
        "dgcnn",
        data,
        "m",
        kernel=bending,
        preset="tiny",
        epochs=5,
        inputs=["color"],
        options=options,
    )
    model = pcx.load_model(weights="m", kernel=bending)
    assert list(model.card.input_columns) == ["xyz", "color", "normal"]
    metrics = pcx.interpret(model, data, "channels")["channels"].metrics
    assert min(metrics["accuracy"], metrics["accuracy.xyz"]) > 0.9
    assert metrics["accuracy.color"] < 0.75


def test_augmented_normals_stay_normal_to_the_surface():
    normal = F.normalize(torch.tensor([1.0, 2, 3]), dim=0).expand(5, 20, 3)
    points = torch.linalg.cross(torch.randn(5, 20, 3), normal)
    card = pcx.ModelCard(
        model="any", up="z", fields=[pcx.Field.parse(n) for n in ("color", "normal")]
    )
    changed = augmented(torch.cat([points, normal, normal], 2), pcx.Recipe(turn=180, scale=2), card)
    assert ((changed[..., :3] - changed[:, :1, :3]) * changed[..., 6:]).sum(2).abs().max() < 1e-5
    assert torch.equal(changed[..., 3:6], normal)


@pytest.mark.parametrize("kind", ["ply", "csv", "npz"])
def test_export_keeps_the_fields(kind, cli):
    cli("run --interpreter cam --up y --out out --data", FILES["diffuse"][0]())
    cli("export out --format", kind)
    fields = pcx.read_cloud(Path("out/export", f"a.{kind}")).fields
    np.testing.assert_allclose(fields["color"], COLORS / 255, atol=1e-6)
    np.testing.assert_allclose(fields["normal"], NORMALS, atol=1e-6)
    np.testing.assert_array_equal(fields["label"], LABELS)


def test_a_graph_loaders_batches_are_taken_apart():
    from types import SimpleNamespace

    sizes = torch.tensor([30, 50, 30, 40])
    owners = torch.arange(4).repeat_interleave(sizes)
    batch = SimpleNamespace(
        pos=torch.rand(150, 3), batch=owners, y=torch.arange(4), normal=torch.rand(150, 3)
    )
    data = pcx.load_data([batch, batch])
    assert (data.labels.tolist(), [len(c) for c in data.clouds]) == (
        [0, 1, 2, 3] * 2,
        sizes.tolist() * 2,
    )
    np.testing.assert_array_equal(data.fields["normal"][5], batch.normal[30:80])


@pytest.mark.parametrize(
    "table",
    [
        "id,name,drag\n1,one,0.25\n0,zero,0.5\n9,nine,1\n",
        "id,drag,\n0,0.5,\n1,0.25,\n",
        "\ufeffResults\r\nid;drag\r\n\r\n0.stl;0,5\r\n1.stl;0,25\r\n2.stl;\r\n",
    ],
)
def test_targets_are_matched_by_id(table):
    data = pcx.load_data(np.stack([POINTS] * 3), targets=f"{write('t.csv', table)}:drag")
    np.testing.assert_array_equal(data.targets[:, 0], [0.5, 0.25, np.nan])


@pytest.mark.parametrize("suffix", ["npz", "h5"])
def test_a_stack_keeps_every_array_with_a_value_for_each_point(suffix):
    heat = np.arange(80.0).reshape(2, 40)
    arrays = {"data": np.stack([POINTS] * 2), "heat": heat, "rgb": np.stack([COLORS] * 2)}
    arrays["weight"] = np.ones(2)
    if suffix == "npz":
        np.savez("a.npz", **arrays)
    else:
        with h5py.File("a.h5", "w") as file:
            file.update(arrays)
    fields = pcx.load_data(f"a.{suffix}").fields
    assert set(fields) == {"color", "heat"}
    np.testing.assert_array_equal(fields["heat"][1], heat[1])
