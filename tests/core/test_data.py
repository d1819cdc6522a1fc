from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import pcx
from file_writers import off, write
from pcx.data import spool
from pcx.data.axes import Turn
from pcx.data.preparation import prepare

CLOUDS = np.random.default_rng(0).normal(size=(40, 50, 3))
LABELS = np.repeat([0, 1, 2], [20, 10, 10])


def labelled(**more):
    return pcx.load_data(CLOUDS, labels=LABELS, class_names=["a", "Big b", "c"], **more)


def card(**fields):
    return pcx.ModelCard(model="any", **fields)


def test_batches_can_be_iterated_again_and_end_short():
    data = labelled()
    for _ in range(2):
        assert [len(batch.points) for batch in data] == [32, 8]
    np.testing.assert_allclose(next(iter(data)).points, CLOUDS[:32], rtol=1e-6)


def test_limit_draws_every_object_equally_often():
    data = pcx.load_data(CLOUDS, labels=[0] * 30 + [1] * 9 + [2])
    counts = np.mean(
        [np.bincount(data.labels[data.sample(8, s)], minlength=3) for s in range(400)], 0
    )
    np.testing.assert_allclose(counts, [6, 1.8, 0.2], atol=0.1)
    assert labelled(limit=6).ids == labelled(limit=6).ids != labelled(limit=6, seed=1).ids


def test_data_without_splits_gets_a_fixed_disjoint_one():
    train, test = labelled(split="train"), labelled(split="test", seed=5)
    assert sorted([*train.ids, *test.ids], key=int) == labelled().ids
    assert test.labels.tolist() == [0, 0, 1, 2]


def test_turning_is_a_rotation_that_carries_up_to_up():
    matrix = Turn("z", "y")(np.eye(3))
    assert np.linalg.det(matrix) == 1
    assert matrix[2].tolist() == [0, 1, 0]
    np.testing.assert_array_equal(Turn("y", "z")(matrix), np.eye(3))


def test_modelnet_is_turned_onto_its_own_y_up_release(test_data):
    original = pcx.load_data(test_data / "data/modelnet40/test.npz").take([0])
    release = test_data / "data/native/modelnet40_normal_resampled/airplane/airplane_0627.txt"
    unit = pcx.Normalization(kind="unit_sphere")
    turned = prepare(original, card(up="y", normalization=unit)).clouds[0]
    gaps = np.linalg.norm(turned[:, None] - unit(pcx.read_points(release)), axis=2).min(1)
    assert gaps.mean() < 0.02  # Facing backwards, it is 0.06.


def test_only_modelnets_classes_are_mirrored():
    names = [
        "bathtub",
        "bed",
        "chair",
        "desk",
        "dresser",
        "monitor",
        "night_stand",
        "sofa",
        "table",
        "toilet",
    ]
    for classes, sign in ((names, 1), (names[:3], -1)):
        data = pcx.load_data(CLOUDS, labels=LABELS, class_names=classes, up="z")
        turned = prepare(data, card(up="y")).clouds[0]
        np.testing.assert_allclose(turned, CLOUDS[0][:, [0, 2, 1]] * [1, 1, sign], rtol=1e-6)


def test_survey_coordinates_keep_their_detail():
    unit = card(normalization=pcx.Normalization(kind="unit_sphere"))
    near, far = (prepare(pcx.load_data(CLOUDS + shift), unit).clouds[0] for shift in (0, 5e6))
    np.testing.assert_allclose(near, far, atol=1e-6)
    assert np.linalg.norm(near, axis=1).max() == pytest.approx(1)


@pytest.mark.parametrize("count", [20, 50, 120])
def test_parts_follow_their_points_to_any_count(count):
    data = replace(labelled(), parts=np.tile(np.arange(50), (40, 1)))
    batch = prepare(data, card(points=count)).batch([7])
    np.testing.assert_allclose(batch.points[0], CLOUDS[7][batch.parts[0]], rtol=1e-6)
    assert len(batch.parts.unique()) == min(count, 50)


def test_labels_are_matched_by_name():
    model = card(classes=4, class_names=("c", "other", "big_b", "a"))
    assert prepare(labelled(), model).labels[[0, 20, 30]].tolist() == [3, 2, 0]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (card(classes=2, class_names=("a", "x")), "does not know.*Big b, c.*pcx train"),
        (card(classes=5), "3 classes and the model 5"),
    ],
)
def test_classes_that_cannot_be_matched(model, message):
    with pytest.raises(pcx.PcxError, match=message):
        prepare(labelled(), model)


def test_all_bad_objects_are_named_together():
    clouds = list(CLOUDS)
    clouds[3], clouds[13], clouds[39] = CLOUDS[0] * np.nan, CLOUDS[0] * 0, CLOUDS[0, :4]
    with pytest.raises(pcx.PcxError, match=r"(?s)'3'.*NaN.*'13'.*one place.*'39'.*too few"):
        prepare(pcx.load_data(clouds), card())


def test_points_that_are_not_finite_go_with_their_parts():
    clouds = CLOUDS.copy()
    clouds[7, ::2, 1] = np.inf
    data = prepare(replace(pcx.load_data(clouds), parts=np.tile(np.arange(50), (40, 1))), card())
    assert set(data.parts[7]) == set(range(1, 50, 2))
    np.testing.assert_allclose(data.clouds[7], CLOUDS[7][data.parts[7]], rtol=1e-6)
    assert data.notes[0] == "25 NaN or infinite points were dropped (1 of 40 objects)."


def test_a_cloud_that_float32_would_blur_is_refused():
    with pytest.raises(pcx.PcxError, match=r"from the origin.*Centre"):
        prepare(pcx.load_data(CLOUDS[0] + 5e6), card()).digest()


def test_unequal_clouds_get_their_median_size_wherever_the_small_one_is():
    data = prepare(pcx.load_data([CLOUDS[0, :25], CLOUDS[1], CLOUDS[2, :40]]), card())
    assert data.batch([0, 1, 2]).points.shape == (3, 40, 3)
    assert data.notes == (
        "25 points were filled up to 40 by repeating some (1 of 3 objects).",
        "40 of 50 points are used (1 of 3 objects).",
    )


@pytest.mark.parametrize(
    "cloud",
    [
        CLOUDS[0].T,
        CLOUDS[:1].transpose(0, 2, 1),
        CLOUDS[0].tolist(),
        CLOUDS[:1].tolist(),
        list(CLOUDS[0]),
        torch.tensor(CLOUDS[0], requires_grad=True),
    ],
)
def test_forms_of_one_cloud(cloud):
    (found,) = pcx.load_data(cloud).clouds
    np.testing.assert_array_equal(found, CLOUDS[0])


def test_a_data_frames_columns_are_found_by_name():
    class Frame:
        columns = ["id", "z", "x", "y"]

        def __array__(self):
            return np.ones((50, 4))

        def __getitem__(self, names):
            return CLOUDS[0][:, ["xyz".index(name) for name in names]]

    np.testing.assert_array_equal(pcx.load_data(Frame()).clouds[0], CLOUDS[0])


class Items(torch.utils.data.Dataset):
    classes = {"b": 1, "a": 0, "c": 2}

    def __init__(self, item):
        self.item = item

    def __len__(self):
        return len(CLOUDS)

    def __getitem__(self, index):
        return self.item(torch.tensor(CLOUDS[index]), torch.tensor(LABELS[index : index + 1]))


@pytest.mark.parametrize(
    "source",
    [
        TensorDataset(torch.tensor(CLOUDS), torch.tensor(LABELS)),
        Items(lambda points, label: (points.T, int(label))),
        Items(lambda points, label: {"points": points, "label": label}),
        Items(lambda points, label: SimpleNamespace(pos=points, y=label)),
        Items(lambda points, label: (points, "abc"[label])),
        DataLoader(Items(lambda *item: item), batch_size=13),
        list(zip(CLOUDS, LABELS, strict=True)),
    ],
)
def test_torch_data_sets(source):
    data = pcx.load_data(source)
    np.testing.assert_array_equal(list(data.clouds), CLOUDS)
    np.testing.assert_array_equal(data.labels, LABELS)
    assert data.class_names == (None if isinstance(source, list | TensorDataset) else tuple("abc"))


@pytest.mark.parametrize("budget", [1000, 1 << 27])
def test_a_data_set_that_shuffles_is_read_once(budget, monkeypatch):
    def item(points, label):
        order = torch.randperm(50)
        return points[order], label, order

    monkeypatch.setattr(spool, "_MOST_BYTES_HELD", budget)
    data = pcx.load_data(Items(item))
    for row in (39, 0, 39):
        np.testing.assert_array_equal(data.clouds[row], CLOUDS[row][data.parts[row]])


def test_a_list_of_files():
    data = pcx.load_data([write("b.off", off()), write("a/a.off", off())])
    assert data.ids == ["b.off", "a/a.off"]
    assert len(np.unique(prepare(data, card(points=1500)).clouds[1], axis=0)) == 1500


def test_normals_follow_and_turn_with_their_points():
    normals = CLOUDS / np.linalg.norm(CLOUDS, axis=2, keepdims=True)
    data = pcx.load_data(np.dstack([CLOUDS, normals]), up="z")
    inputs = (
        prepare(data, card(points=30, up="y", fields=[pcx.Field.parse("normal")])).batch([4]).inputs
    )
    torch.testing.assert_close(
        inputs[..., 3:], torch.nn.functional.normalize(inputs[..., :3], dim=2)
    )
    assert prepare(data, card()).batch([4]).inputs.shape == (1, 50, 3)
    with pytest.raises(pcx.PcxError, match=r"takes 1 channels.*3 wide"):
        prepare(data, card(fields=[pcx.Field(name=pcx.UNNAMED)]))


@pytest.mark.parametrize(
    ("source", "labels", "message"),
    [
        (CLOUDS[..., :2], None, "shaped"),
        ([], None, "no objects"),
        (7, None, "must be a path"),
        ([CLOUDS[0], "text"], None, "Item 1 of the list"),
        (CLOUDS, LABELS + 0.5, "whole numbers"),
        (CLOUDS, LABELS[1:], "40 objects but 39 labels"),
        ("shapes", LABELS, "for arrays"),
    ],
)
def test_what_is_no_data(source, labels, message):
    with pytest.raises(pcx.PcxError, match=message):
        pcx.load_data(source, labels=labels)
