import json
from pathlib import Path

import numpy as np
import pytest

import pcx
from file_writers import CORNERS, SURVEY, hdf5, las, off, ply, rows, sweep, write


def tree(*names):
    for number, name in enumerate(names):
        write(f"data/{name}", off(CORNERS * [1, 1, 1 + number]))
    return "data"


def objects(data):
    names = [None] * len(data) if data.labels is None else np.array(data.class_names)[data.labels]
    return dict(zip(data.ids, names, strict=True))


@pytest.mark.parametrize("pattern", ["{c}/{s}/{n}", "{s}/{c}/{n}", "archive/{c}/{s}/more/{n}"])
def test_class_and_split_folders_in_either_order(pattern):
    places = [("cup", "Train", "a"), ("cup", "test", "b"), ("bed", "Train", "c")]
    tree(*(pattern.format(c=c, s=s, n=n) + ".off" for c, s, n in places))
    assert objects(pcx.load_data("data", "train")) == {"a": "cup", "c": "bed"}
    test = pcx.load_data("data")
    assert (objects(test), test.class_names, test.split) == ({"b": "cup"}, ("bed", "cup"), "test")


def test_class_folders_alone_and_a_class_named_train():
    data = pcx.load_data(tree("car/1.off", "train/1.off"))
    assert objects(data) == {"car/1.off": "car", "train/1.off": "train"}
    assert pcx.load_data("data", options={"files": {"classes": "car"}}).class_names == ("car",)


@pytest.mark.parametrize("folders", [("", ""), ("scans/", "scans/"), ("", "old/")])
def test_a_flat_folder_runs_with_any_classifier(folders, cli):
    data = pcx.load_data(tree(f"{folders[0]}a.off", f"{folders[1]}b.OFF"))
    assert objects(data) == {"a": None, "b": None}
    result = json.loads(
        cli("run --data data --interpreter eca --json --allow-unusual-input").stdout
    )
    assert "agreement" in result["results"]["eca"]["metrics"]
    assert any("no up axis" in note for note in result["provenance"]["notes"])


def test_strays_are_no_class_and_no_object():
    tree("bed/a.off", "cup/b.off", "cup/._b.off", "__MACOSX/cup/b.off", ".git/c.off", "demo.off")
    tree("results/export/a.off", "results/.pcx-files.json")
    for name in (".DS_Store", "cup/Thumbs.db", "docs/README.txt", "cup/source.txt", "parts.csv"):
        write(f"data/{name}", "Made on 3 May 2024 from 12 scans\nby us\n")
    write("data/cup/c.txt", rows(SURVEY))
    Path("data/bed/circle").symlink_to("..")
    data = pcx.load_data("data", points=60)
    assert objects(data) == {"a": "bed", "b": "cup", "c": "cup"}
    assert data.notes == (
        "Files that are not used: cup/source.txt, demo.off, docs/README.txt, parts.csv.",
    )


def test_a_broken_table_among_tables_is_no_stray():
    write("data/a.txt", rows(SURVEY)), write("data/b.txt", ""), write("data/README.txt", "Hello")
    with pytest.raises(pcx.PcxError, match=r"^data/b\.txt: It is empty"):
        pcx.load_data("data")


def test_a_few_files_do_not_decide_a_folders_layout():
    tree("a.off", "b.off", "test/c.off")
    np.save("data/test.npy", SURVEY)
    write("data/scan.fbx", "")
    data = pcx.load_data("data", points=60)
    assert (data.ids, data.notes) == (
        ["a", "b", "c", "test"],
        ("Files that are not used: scan.fbx.",),
    )
    hdf5("data/stack.h5", data=SURVEY.reshape(2, 30, 3)), write("data/d.xyz", "")
    with pytest.raises(
        pcx.PcxError, match=r"(?s)d\.xyz: It is empty.*stack\.h5: It holds 2 clouds"
    ):
        pcx.load_data("data")


def test_up_axes():
    tree("night_stand/test/night_stand_0201.off")
    known = ["data", "data/night_stand/test", las("a.laz"), write("a.bin", sweep(4).tobytes())]
    assert [pcx.load_data(path).up for path in known] == ["z"] * 4
    path = write("a.ply", ply())
    assert (pcx.load_data(path).up, pcx.load_data(path, up="y").up) == (None, "y")


def test_the_command_and_the_api_agree(cli, demo):
    tree("chair/a.off", "table/b.off", "table/c.off")
    result = json.loads(cli("run --data data --up z --interpreter eca --json").stdout)
    results = pcx.interpret(demo, pcx.load_data("data", up="z"), ["eca"])
    assert result["provenance"]["data"] == results.provenance.data.model_dump()
    assert result["results"]["eca"]["metrics"] == results["eca"].metrics


def test_training_on_class_folders(cli):
    tree(*(f"{'ab'[number % 2]}/{number}.off" for number in range(10)))
    cli("train --data data --preset tiny --epochs 1 --points 64 --out a.safetensors")
    card = pcx.load_model("dgcnn", weights="a.safetensors").card
    assert (card.class_names, card.training["objects"]) == (("a", "b"), {"train": 9, "test": 1})


def test_a_folder_without_points(cli):
    write("data/a.jpg", "")
    assert ".ply" in cli("run --data data --interpreter eca", code=2).output


def test_modelnet_as_published(test_data):
    native = test_data / "data/native"
    train = pcx.load_data(native / "ModelNet40", "train")
    assert (len(train), train.up, objects(train)["bathtub_0001"]) == (7, "z", "bathtub")
    assert objects(pcx.load_data(native / "ModelNet10")) == {"chair_0890": "chair"}
    assert objects(pcx.load_data(native / "ModelNet40_npy")) == {"car_0248": "car"}
