"""The points' labels, from the layouts in which they are published to a model's classes."""

from pathlib import Path

import laspy
import numpy as np
import pytest

import pcx
from scenes import by_colour, room, room_data

POINTS, COLOURS, LABELS = room(2000)
BYTES = np.rint(255 * COLOURS)


def scored(data, **options):
    result = pcx.interpret(by_colour(**options), data, "segmentation")["segmentation"]
    return result.metrics.get("accuracy"), result.arrays.get("confusion", np.zeros(1)).sum()


def write_las(path, classes):
    las = laspy.create(point_format=7, file_version="1.4")
    las.header.scales = np.full(3, 1e-4)
    las.x, las.y, las.z = POINTS.T
    las.red, las.green, las.blue = (257 * BYTES.T).astype(np.uint16)
    las.classification = classes
    las.write(path)


@pytest.mark.parametrize("blocks", [{}, {"block_size": None, "points": 2000}])
@pytest.mark.usefixtures("command_wording")
def test_las_classes_by_their_standard_names_or_a_map(blocks):
    write_las("a.las", np.take([2, 6, 9], LABELS))
    assert scored("a.las", classes=["ground", "Building", "water"], **blocks) == (1, 2000)
    with pytest.raises(pcx.PcxError, match=r"9 \(water\).*--label-map 9=ignore"):
        scored("a.las", classes=["ground", "building", "roof"], **blocks)
    kept = (LABELS < 2).sum()
    for mapping in ("9=ignore", "*=ignore", {"water": None}):
        data = pcx.load_data("a.las", label_map=mapping)
        assert scored(data, classes=["ground", "building", "roof"], **blocks) == (1, kept)
    assert scored(pcx.load_data("a.las", label_map="2=floor,6=1,9=ceiling"), **blocks) == (1, 2000)


def test_las_that_holds_the_models_own_numbers_or_nothing():
    write_las("own.las", LABELS)
    assert scored("own.las") == (1, 2000)
    for unset in (0, 1):
        write_las(f"{unset}.las", np.full(2000, unset))
        assert scored(f"{unset}.las") == (None, 0)


@pytest.mark.usefixtures("command_wording")
def test_labels_in_another_order_are_refused():
    data = room_data((POINTS, COLOURS, (LABELS + 1) % 3))
    with pytest.raises(pcx.PcxError, match=r"numbered otherwise.*--label-map"):
        scored(data)
    assert scored(pcx.load_data(data, label_map={1: 0, 2: 1, 0: 2})) == (1, 2000)


def test_a_table_with_its_own_column_and_a_map_in_a_file(cli):
    codes = np.where(np.arange(2000) < 100, 255, LABELS)
    np.savetxt("a.csv", np.c_[POINTS, BYTES, codes], delimiter=",", header="x,y,z,r,g,b,truth")
    Path("map.txt").write_text("# Not labelled\r\n255 = ignore\r\n", encoding="utf-8-sig")
    assert scored("a.csv") == (None, 0)
    with pytest.raises(pcx.PcxError, match="255=ignore"):
        scored(pcx.load_data("a.csv", label_field="truth"))
    assert scored(pcx.load_data("a.csv", label_field="truth", label_map="map.txt")) == (1, 1900)
    with pytest.raises(pcx.PcxError, match="no field 'truht'"):
        scored(pcx.load_data("a.csv", label_field="truht"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1=wall,1=floor", "both to wall and to floor"),
        ("1=", "LABEL=CLASS"),
        ("1=wal", "'wall'"),
        ("absent.txt", "neither"),
    ],
)
def test_bad_maps(text, cause):
    with pytest.raises(pcx.PcxError, match=cause):
        scored(room_data((POINTS, COLOURS, LABELS), label_map=text))


def test_semantic_kitti():
    for folder in ("velodyne", "labels"):
        Path("sequences/00", folder).mkdir(parents=True)
    sweep, labels = Path("sequences/00/velodyne/0.bin"), Path("sequences/00/labels/0.label")
    np.c_[POINTS, COLOURS[:, 0]].astype("<f4").tofile(sweep)
    (np.take([40, 252, 0], LABELS) + (7 << 16)).astype("<u4").tofile(labels)
    cloud = pcx.read_cloud(sweep, columns=4)
    assert {cloud.label_names[code] for code in cloud.fields["label"]} == {"road", "car", None}
    assert set(cloud.fields["instance"]) == {7}
    np.testing.assert_array_equal(cloud.fields["intensity"], COLOURS[:, 0])
    assert set(pcx.load_data("sequences").fields["label"][0]) == {0, 40, 252}
    np.full(2000, 10, "<u4").tofile(labels)
    assert set(pcx.load_data("sequences").fields["label"][0]) == {10}
    labels.write_bytes(bytes(40))
    with pytest.raises(pcx.PcxError, match="label beside it has values for 10"):
        pcx.read_cloud(sweep)


def test_scannet_and_pointcept():
    Path("scannet").mkdir()
    np.save("scannet/scene0_vert.npy", np.c_[POINTS, BYTES].astype("f4"))
    np.save("scannet/scene0_sem_label.npy", np.take([2, 1, 22], LABELS).astype("u4"))
    np.save("scannet/scene0_ins_label.npy", LABELS)
    assert scored("scannet") == (1, (LABELS < 2).sum())  # Its benchmark ignores the ceiling.
    Path("pointcept/scene0").mkdir(parents=True)
    for name, values in {"coord": POINTS, "color": BYTES.astype("u1"), "segment20": LABELS}.items():
        np.save(f"pointcept/scene0/{name}.npy", values)
    assert scored("pointcept") == (1, 2000)


def test_s3dis_as_published_and_as_arrays():
    (folder := Path("Area_1/office_1/Annotations")).mkdir(parents=True)
    np.savetxt("Area_1/office_1/office_1.txt", np.c_[POINTS, BYTES], "%.3f")
    for label, name in enumerate(("floor", "wall", "ceiling")):
        np.savetxt(folder / f"{name}_1.txt", np.c_[POINTS, BYTES][label == LABELS], "%.3f")
    assert scored("Area_1") == (1, 2000)
    np.save("Area_1_office_1.npy", np.c_[POINTS, BYTES, np.take([1, 2, 0], LABELS)])
    assert scored("Area_1_office_1.npy") == (1, 2000)


def test_the_real_scenes(test_data):
    expected = {
        "aerial": {"ground", "building"},
        "scannet": {"bed", "toilet"},
        "semantickitti": {"road", "pole"},
    }
    for name, classes in expected.items():
        model = pcx.train(
            "dgcnn",
            test_data / "data/scenes" / name,
            task="segmentation",
            preset="tiny",
            epochs=1,
            points=1024,
            options={"train": {"block_size": 40, "point_shares": 0.07}},
        )
        assert classes <= set(model.card.class_names)
