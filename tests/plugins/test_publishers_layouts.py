import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import pcx
from file_writers import hdf5, rows, write
from pcx.data.preparation import prepare
from pcx_plugins.datasets import hdf5_shards
from pcx_plugins.datasets.shapenet_names import CATEGORIES

CLOUDS = np.random.default_rng(0).random((5, 48, 3)).astype(np.float32)
PARTS = (CLOUDS[..., 0] * 4).astype(np.uint8)


def names(data):
    return [data.class_names[label] for label in data.labels]


@pytest.mark.parametrize("budget", [0, 1 << 20])
def test_modelnet_hdf5(budget, monkeypatch):
    monkeypatch.setattr(hdf5_shards, "MOST_BYTES_HELD", budget)
    for shard, part in (("train0", slice(2)), ("train1", slice(2, 4)), ("test0", slice(4, 5))):
        labels = np.array([[1], [0], [0], [1], [1]], np.uint8)[part]
        hdf5(f"data/ply_data_{shard}.h5", data=CLOUDS[part], label=labels, normal=-CLOUDS[part])
    write("data/shape_names.txt", "bed\r\ncup\r\n")
    write("data/ply_data_test_0_id2file.json", '["cup/cup_0080.ply"]')
    train, test = pcx.load_data("data", "train"), pcx.load_data("data")
    assert (names(train), train.up, test.ids) == (["cup", "bed", "bed", "cup"], "y", ["cup_0080"])
    card = pcx.ModelCard(model="any", points=30, fields=[pcx.Field.parse("normal")])
    inputs = prepare(train, card).batch(range(4)).inputs
    np.testing.assert_array_equal(inputs, np.dstack([CLOUDS, -CLOUDS])[:4, :30])


def test_a_large_compressed_stack(monkeypatch):
    monkeypatch.setattr(hdf5_shards, "MOST_BYTES_HELD", 0)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("data", data=CLOUDS, chunks=(2, 16, 1), compression="gzip")
    np.testing.assert_array_equal(list(pcx.load_data("a.h5").clouds), CLOUDS)


def test_scanobjectnn():
    mask = np.where(PARTS > 0, 4.0, -1.0)
    for split in ("training", "test"):
        for variant, label in (("", 4), ("_augmentedrot_scale75", 14)):
            name = f"h5_files/main_split/{split}_objectdataset{variant}.h5"
            hdf5(name, data=CLOUDS, label=[label] * 5, mask=mask)
    data = pcx.load_data("h5_files", "train")
    assert (names(data)[0], data.up, data.part_names[1]) == ("toilet", "y", "object")
    assert "scale75 is used" in data.notes[0]
    np.testing.assert_array_equal(list(data.parts), PARTS > 0)
    plain = pcx.load_data("h5_files", options={"hdf5": {"variant": "objectdataset"}})
    alone = pcx.load_data("h5_files/main_split/test_objectdataset.h5")
    assert names(plain) == names(alone) == ["chair"] * 5


def test_shapenet_part_hdf5():
    hdf5("data/ply_data_val0.h5", data=CLOUDS, label=[3] * 5, pid=PARTS + 8)
    write(
        "data/all_object_categories.txt",
        "".join(f"{name.title()} {id_}\n" for id_, name in CATEGORIES.items()),
    )
    data = pcx.load_data("data")
    assert {data.part_names[part] for part in data.parts[0]} == {
        f"car {part}" for part in ("roof", "hood", "wheel", "body")
    }


def test_ones_own_hdf5_with_names_as_labels():
    data = pcx.load_data(hdf5("a.hdf5", points=CLOUDS, labels=[b"cup", b"bed"] * 2 + [b"cup"]))
    assert (names(data)[:2], data.up, data.split) == (["cup", "bed"], None, None)


def test_bad_shards_are_named_together():
    for number in range(3):
        path = hdf5(f"data/train{number}.h5", data=CLOUDS)
        write(path, path.read_bytes()[: 900 if number else None])
    with pytest.raises(pcx.PcxError, match=r"(?s)train1\.h5 is cut short.*train2\.h5 is cut"):
        pcx.load_data("data")


def test_modelnet_resampled():
    ids = ["bed_0001", "tv_stand_0001", "tv_stand_0002"]
    for name, cloud in zip(ids, CLOUDS, strict=False):
        write(f"data/{name[:-5]}/{name}.txt", rows(np.hstack([cloud, -cloud]), ","))
    write("data/modelnet40_shape_names.txt", "bed\ncup\ntv_stand\n")
    write("data/modelnet40_train.txt", "bed_0001\ncup_0001\ntv_stand_0001\n")
    write("data/modelnet40_test.txt", "tv_stand_0002\n")
    data = pcx.load_data("data", "train", points=30)
    assert (data.ids, data.labels.tolist(), data.up) == (ids[:2], [0, 2], "y")
    assert data.notes[0] == "Only 2 of the 3 listed objects exist. Absent: cup_0001."
    np.testing.assert_array_equal(data.batch([0, 1]).inputs, np.dstack([CLOUDS, -CLOUDS])[:2, :30])


def shapenet(normals):
    objects = [("02958343", "a", 8), ("03001627", "b", 12), ("02958343", "c", 8)]
    for (synset, name, first), cloud, parts in zip(objects, CLOUDS, PARTS, strict=False):
        if normals:
            write(f"data/{synset}/{name}.txt", rows(np.c_[cloud, -cloud, parts + first]))
        else:
            write(f"data/{synset}/points/{name}.pts", rows(cloud))
            write(f"data/{synset}/points_label/{name}.seg", rows(parts[:, None] + 1))
    for split, chosen in (("train", objects[:2]), ("test", objects[2:])):
        entries = [f"shape_data/{synset}/{name}" for synset, name, _ in chosen]
        write(f"data/train_test_split/shuffled_{split}_file_list.json", json.dumps(entries))
    return "data"


@pytest.mark.parametrize("normals", [False, True])
@pytest.mark.parametrize("count", [30, 100])
def test_shapenet_part(normals, count):
    data = pcx.load_data(shapenet(normals), "train", points=count)
    assert (names(data), data.up, data.part_names[3:5]) == (
        ["car", "chair"],
        "y",
        ("car body", "chair back"),
    )
    batch = data.batch([0, 1])
    assert ((batch.points[..., 0] * 4).long() + 4 * batch.labels[:, None] == batch.parts).all()
    cars = pcx.load_data("data", "train", options={"shapenet-part": {"classes": "Car"}})
    assert cars.ids == pcx.load_data("data/02958343", "train").ids == ["car/a"]


def test_shapenet_labels_that_do_not_fit():
    pcx.load_data(shapenet(normals=False), "train")
    write("data/02958343/points_label/a.seg", "1\n" * 47)
    write("data/03001627/points_label/b.seg", "5\n" * 48)
    Path("data/02958343/points_label/c.seg").unlink()
    with pytest.raises(pcx.PcxError, match=r"(?s)a\.seg.*47 lines for 48.*chair has no part 5"):
        pcx.load_data("data", "train")
    with pytest.raises(pcx.PcxError, match=r"c\.seg.*No such file"):
        pcx.load_data("data", "test")


def test_the_publishers_own_files(test_data):
    native = test_data / "data/native"
    data = pcx.load_data(native / "modelnet40_normal_resampled")
    stored = np.loadtxt(
        native / "modelnet40_normal_resampled/airplane/airplane_0627.txt", delimiter=","
    )
    np.testing.assert_array_equal(data.clouds[0], stored[:1024, :3])

    data = pcx.load_data(native / "shapenetcore_partanno_segmentation_benchmark_v0_normal")
    used = {data.part_names[part] for parts in data.parts for part in parts}
    assert used == {"skateboard deck", "table top", "table leg"}

    data = pcx.load_data(native / "shapenetcore_partanno_segmentation_benchmark_v0/02958343", "val")
    height = {
        name: data.clouds[0][data.parts[0] == part, 1].mean()
        for part, name in enumerate(data.part_names)
    }
    assert (min(height, key=height.get), max(height, key=height.get)) == ("car wheel", "car roof")


def test_ones_own_scans_get_none_of_modelnets_facts():
    tree = np.column_stack(
        [CLOUDS[0, :, :2].repeat(10, 0), np.linspace(0, 38, 10 * len(CLOUDS[0]))]
    )
    write("data/oak/oak_0001.txt", rows(tree, ","))
    for name, content in (("shape_names", "oak\nash\n"), ("train", ""), ("test", "oak_0001\n")):
        write(f"data/modelnet40_{name}.txt", content)
    hdf5("shards/ply_data_test0.h5", data=tree[None], label=[0])
    write("shards/shape_names.txt", "oak\nash\n")
    for source in ("data", "shards"):
        data = pcx.load_data(source, points=50)
        assert data.up is None
        assert data.clouds[0][:, 2].max() > 30


def test_ones_own_categories_in_shapenet_parts_layout():
    for name, cloud, parts in zip("ab", CLOUDS, PARTS, strict=False):
        write(f"data/0001/points/{name}.pts", rows(cloud))
        write(f"data/0001/points_label/{name}.seg", "".join(f"{p + 1}\n" for p in parts))
    write("data/synsetoffset2category.txt", "Pine tree\t0001\n")
    for split, name in (("train", "a"), ("test", "b")):
        write(
            f"data/train_test_split/shuffled_{split}_file_list.json", f'["shape_data/0001/{name}"]'
        )
    data = pcx.load_data("data")
    assert (data.ids, data.up, data.part_names[0]) == (["pine tree/b"], None, "pine tree part 1")
    np.testing.assert_array_equal(data.parts[0], PARTS[1])


def test_shards_with_a_class_name_for_each_object_and_an_outer_folder():
    import json

    kinds = [*CATEGORIES.values()]
    hdf5("data/hdf5_data/test0.h5", data=CLOUDS[[0] * 16], label=np.arange(16)[:, None])
    write("data/hdf5_data/test0_id2name.json", json.dumps([name.title() for name in kinds]))
    write("data/hdf5_data/test0_id2file.json", json.dumps([f"x/{name}_1.pts" for name in kinds]))
    data = pcx.load_data("data")
    assert (names(data), data.up, data.ids[3]) == (kinds, "y", "car_1")


def test_a_val_split_is_scored_where_there_is_no_test_split():
    for split in ("train", "val"):
        hdf5(f"data/{split}.h5", data=CLOUDS, label=[0, 1, 0, 1, 0])
    model = pcx.train("dgcnn", "data", preset="tiny", epochs=1)
    assert model.card.training["objects"] == {"train": 5, "test": 5}
    assert "accuracy" in model.card.training["test"]
