"""Scenes are cut as their model was trained, and every result returns to all their points."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import pcx
from helpers import scramble_norms
from pcx.data.grid import cut
from scenes import Picks, by_colour, room, room_data
from textbook_segmenter import TextbookSegmenter


def returned_inputs(data, width, **options):
    """What each point's network input was, by way of a regressor that returns it."""
    names = [f"c{column}" for column in range(width)]
    model = pcx.wrap(Picks(width, range(width)), outputs=names, block_size=1, points=256, **options)
    results = pcx.interpret(model, data, "regression")
    return [
        np.column_stack([one.values[f"regression.point_{name}"] for name in names])
        for one in pcx.carry_back(results, data)
    ]


def cells(points):
    shifted = points - points.min(0)
    return shifted, (shifted[:, :2] // 1) @ [100, 1]


@pytest.mark.parametrize("seed", range(12))
def test_every_point_is_in_a_block_that_is_no_wider_than_asked(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.integers(200, 3000), 3)) + random.uniform(-1e6, 1e6, 3)
    blocks = pcx.Blocks(size=random.uniform(1, 4), overlap=int(random.integers(1, 4)))
    count, up = int(random.integers(16, 400)), "yz"[seed % 2]
    made = cut(points, blocks, count, up, seed)
    assert made.rows.shape[1] == count
    assert set(made.rows.ravel()) == set(range(len(points)))
    across = np.delete(points, "xyz".index(up), 1)
    assert np.ptp(across[made.rows], axis=1).max() <= 1.05 * blocks.size
    assert made.distinct == [len(set(rows)) for rows in made.rows]
    assert len(set(made.names)) == len(made.rows)


def test_the_inputs_are_those_of_the_s3dis_recipe():
    points, colours, _ = whole = room(1200, corner=(870_000, 6_617_000, 180))
    (found,) = returned_inputs(room_data(whole), 9, inputs="xyz,color,scene_xyz", up="z")
    shifted, keys = cells(points)
    expected = np.c_[shifted, colours, shifted / shifted.max(0)]
    for key in np.unique(keys):
        expected[keys == key, :2] -= shifted[keys == key, :2].min(0) + 0.5
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("origin", ["mean", "corner", "scene"])
def test_other_origins_and_the_height(origin):
    points, colours, labels = room(256 * 6)
    points[:, :2] = np.indices((3, 2)).reshape(2, -1).T.repeat(256, 0) + 0.9 * points[:, :2] / [
        3,
        2,
    ]
    points[::256, :2] //= 1
    data = room_data((points, colours, labels))
    (found,) = returned_inputs(data, 4, inputs="xyz,height", block_origin=origin)
    blocks = points.reshape(6, 256, 3)
    origins = {"mean": blocks.mean(1), "corner": blocks.min(1), "scene": points.min(0)[None]}
    np.testing.assert_allclose(
        found[:, :3], (blocks - origins[origin][:, None]).reshape(-1, 3), atol=1e-5
    )
    np.testing.assert_allclose(found[:, 3], points[:, 2], atol=1e-5)


def test_a_function_makes_the_inputs():
    def inputs(block):
        return np.c_[block.points - block.scene_upper, block.fields["color"][:, :1]]

    points, colours, _ = whole = room(3000)
    (found,) = returned_inputs(room_data(whole), 4, block_inputs=inputs)
    np.testing.assert_allclose(found, np.c_[points - points.max(0), colours[:, 0]], atol=1e-5)
    with pytest.raises(pcx.PcxError, match=r"\(256, 4\). It gives \(256, 3\)"):
        returned_inputs(room_data(whole), 4, block_inputs=lambda block: block.points)


def test_a_scene_with_another_axis_up_is_turned_before_it_is_cut():
    points, colours, labels = whole = room(1200)
    lying = room_data((points[:, [0, 2, 1]] * [1, 1, -1], colours, labels), up="y")
    upright, turned = (
        returned_inputs(data, 6, inputs="xyz,scene_xyz", up="z")[0]
        for data in (room_data(whole), lying)
    )
    np.testing.assert_allclose(turned, upright, atol=1e-5)


@pytest.mark.usefixtures("command_wording")
def test_a_scene_on_its_side_is_refused():
    net = Picks(3, [2, 2, 2])
    net.pick.weight.data = torch.tensor([[0, 0, -900.0], [0, 0, 0], [0, 0, 900]])
    net.pick.bias = torch.nn.Parameter(torch.tensor([9.0, 0, -2241]))
    model = pcx.wrap(net, classes=3, block_size=1, points=256, up="z")
    points, colours, labels = room()
    lying = points[:, [0, 2, 1]] * [1, 1, -1], colours, labels
    with pytest.raises(pcx.PcxError, match="--up y"):
        pcx.interpret(model, room_data(lying, up=None), "segmentation")
    for data in (room_data(lying, up="y"), room_data((points, colours, labels), up=None)):
        assert pcx.interpret(model, data, "segmentation")["segmentation"].metrics["accuracy"] > 0.99


def test_ready_cut_blocks_know_their_scene_by_their_ids():
    points, colours, labels = room(1200)
    keys = cells(points)[1]
    blocks = [(points[own], colours[own], labels[own]) for own in keys == np.unique(keys)[:, None]]
    ids, options = [f"office.{n}" for n in range(6)], {"inputs": "xyz,scene_xyz"}
    (whole,) = returned_inputs(room_data((points, colours, labels)), 6, **options)
    sample = room_data(*blocks, ids=ids, limit=2)
    for name, found in zip(sample.ids, returned_inputs(sample, 6, **options), strict=True):
        np.testing.assert_allclose(
            found, whole[keys == np.unique(keys)[ids.index(name)]], atol=1e-5
        )
    with pytest.raises(pcx.PcxError, match=r"SCENE.0, SCENE.1"):
        returned_inputs(room_data(*blocks), 6, **options)


@pytest.mark.parametrize("overlap", [1, 2])
def test_each_point_is_scored_once_in_its_files_order(overlap):
    rooms = [room(5000), room(700, seed=1)]
    rooms[0][2][:500] = (rooms[0][2][:500] + 1) % 3
    data = room_data(*rooms)
    results = pcx.interpret(by_colour(), data, "segmentation", block_overlap=overlap)
    result, expected = results["segmentation"], [colours.argmax(1) for _, colours, _ in rooms]
    assert result.metrics["accuracy"] == pytest.approx(1 - 500 / 5700)
    assert result.arrays["confusion"].sum() == 5700
    np.testing.assert_array_equal(result.arrays["point_classes"][0], expected[0])
    np.testing.assert_array_equal(result.arrays["point_classes"][1], [*expected[1], *[-1] * 4300])
    for one, classes in zip(pcx.carry_back(results, data), expected, strict=True):
        np.testing.assert_array_equal(one.values["segmentation.point_classes"], classes)


def test_a_region_is_in_the_scenes_own_terms():
    points, *_ = whole = room(1200, corner=(50, 60, 0))
    data, inside = room_data(whole), np.linalg.norm(points - [51, 61, 0], axis=1) <= 0.4
    regions = {"point:700": np.arange(1200) == 700, "sphere:51,61,0,0.4": inside}
    for region, expected in [*regions.items(), (inside, inside)]:
        results = pcx.interpret(by_colour(), data, "integrated-gradients", region=region)
        (one,) = pcx.carry_back(results, data)
        values = one.values["integrated-gradients.values"]
        np.testing.assert_array_equal(np.nan_to_num(values) != 0, expected)
        assert np.isnan(values[points[:, 0] > 52.1]).all() or isinstance(region, str)


def test_invalid_returns_and_lone_points():
    points, colours, labels = room(3000, corner=(5000, 7000, 0))
    points[5], points[6] = 0, (5020, 7020, 1)
    result = pcx.interpret(by_colour(), room_data((points, colours, labels)), "segmentation")
    labels[5] = -1
    np.testing.assert_array_equal(result["segmentation"].arrays["point_classes"][0], labels)


def test_other_units_are_refused():
    points, colours, labels = room()
    with pytest.raises(pcx.PcxError, match="units that the model was trained on"):
        pcx.interpret(by_colour(), room_data((1000 * points, colours, labels)), "segmentation")


@pytest.mark.usefixtures("command_wording")
def test_a_scene_is_never_thinned_unasked():
    for name, count in (("scene", 30_000), ("object", 6000)):
        points, colours, labels = room(count)
        np.savez(f"{name}.npz", points=points, color=colours, label=labels)
    model = by_colour(block_size=None, points=None)
    with pytest.raises(pcx.PcxError, match=r"wrap.block_size=SIDE.*--points"):
        pcx.interpret(model, "scene.npz", "segmentation")
    assert (
        pcx.interpret(model, "scene.npz", "segmentation", points=500).provenance.data.points == 500
    )
    assert pcx.interpret(model, "object.npz", "segmentation").provenance.data.points == 6000


def test_a_changed_scene_is_not_exported():
    data = room_data(room(1000))
    results = pcx.interpret(by_colour(), data, "segmentation")
    with pytest.raises(pcx.PcxError, match="has changed since"):
        list(pcx.carry_back(results, replace(room_data(room(1000, seed=1)), name=data.name)))


def test_training_on_scenes(cli):
    Path("rooms").mkdir()
    for seed in range(4):
        points, colours, labels = room(3000, seed=seed)
        np.savez(f"rooms/{seed}.npz", points=points, color=colours, label=10 * labels + 1)
    flags = "--data rooms --up z"
    cli(
        f"train --task segmentation {flags} --preset tiny --inputs xyz,color --points 128 "
        "--epochs 8 --set train.block_size=1 --out m"
    )
    cli(f"run --weights m {flags} --interpreter segmentation --out r --renderer csv")
    results = pcx.load_results("r")
    assert results.provenance.model.class_names == ("1", "11", "21")
    assert len(results.provenance.data.scenes) == 1
    assert results["segmentation"].metrics["accuracy"] > 0.9


def test_a_public_checkpoint_gives_its_own_networks_scores():
    network, inputs = scramble_norms(TextbookSegmenter()).eval(), torch.rand(2, 100, 9)
    torch.save({f"module.{name}": own for name, own in network.state_dict().items()}, "s3dis.t7")
    found = pcx.load_model(weights="s3dis.t7")(inputs)
    torch.testing.assert_close(found, network(inputs.mT).mT, atol=1e-4, rtol=1e-4)


def test_the_public_s3dis_network(test_data):
    model = pcx.load_model(weights=test_data / "data/checkpoints/dgcnn_s3dis_area6.t7")
    data = pcx.load_data(test_data / "data/s3dis/rooms/Area_6_office_20.ply", up="z")
    result = pcx.interpret(model, data, "segmentation")["segmentation"]
    assert result.metrics["accuracy"] == pytest.approx(0.933, abs=0.006)
    assert result.arrays["class_names"][11] == "board"
