import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

import pcx
from file_writers import CORNERS, off, pcd, write

SCAN = np.random.default_rng(0).random((3000, 3)) * [4, 2, 1] + [665e3, 5648e3, 200]


class Height:
    """Gives each point its height as the model sees it."""

    needs = frozenset()

    def __init__(self, options, run):
        self.rows = pcx.Rows()

    def update(self, trace):
        self.rows.add(values=trace.batch.points[..., 1], filters=trace.batch.points[..., 0])

    def result(self):
        return pcx.Result(arrays=dict(self.rows))


@pytest.mark.parametrize("in_a_file", [True, False])
def test_each_point_gets_the_value_of_the_nearest_that_was_seen(demo, in_a_file):
    with_gaps = np.insert(SCAN, [5, 900], np.nan, axis=0)
    source = write("scan.pcd", pcd(with_gaps)) if in_a_file else with_gaps
    results = pcx.interpret(
        demo, pcx.load_data(source, up="z"), [Height], points=200, seed=int(in_a_file)
    )
    (carried,) = pcx.carry_back(results, None if in_a_file else source)
    np.testing.assert_array_equal(carried.points, SCAN)
    seen = pcx.load_data(source, points=200).clouds[0]
    nearest = np.linalg.norm(SCAN[:, None] - seen, axis=2).argmin(1)
    assert list(carried.values) == ["height.values"]
    np.testing.assert_array_equal(
        carried.values["height.values"], results["height"].arrays["values"][0, nearest]
    )
    assert np.corrcoef(carried.values["height.values"], SCAN[:, 2])[0, 1] > 0.8


def test_export_in_each_format(cli):
    (
        write("data/mug/a b.pcd", pcd(SCAN)),
        write("data/mug/a_b.off", off()),
        write("data/car/c.off", off()),
    )
    cli("run --data data --interpreter cam --seed 3 --ignore-labels --up y --out out")
    for kind in ("ply", "csv", "npz"):
        cli("export out --format", kind)
    assert len(list(Path("out/export").iterdir())) == 9
    arrays = np.load("out/export/a_b.npz")
    table = np.genfromtxt("out/export/a_b.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(table["camvalues"].astype("f4"), arrays["cam.values"])
    np.testing.assert_array_equal(pcx.read_points("out/export/a_b.csv"), SCAN)
    np.testing.assert_array_equal(trimesh.load("out/export/a_b.ply").vertices, SCAN)
    np.testing.assert_array_equal(pcx.read_points("out/export/c.ply"), CORNERS)


def test_a_sample_of_a_split_with_parts(cli):
    cli("run --data shapes --limit 3 --points 100 --set shapes.seed=5 --interpreter cam --out out")
    results = pcx.load_results("out")
    (carried,) = pcx.carry_back(results, objects=results.objects.ids[2])
    np.testing.assert_array_equal(carried.values["cam.values"], results["cam"].arrays["values"][2])


def test_values_of_some_objects_go_to_those_objects(demo, shapes):
    results = pcx.interpret(demo, shapes, ["saliency"], options={"saliency": {"objects": 3}})
    carried, arrays = list(pcx.carry_back(results)), results["saliency"].arrays
    assert [one.id for one in carried] == [shapes.ids[row] for row in arrays["objects"]]
    np.testing.assert_array_equal(
        [one.values["saliency.values"] for one in carried], arrays["values"]
    )


def test_export_needs_the_same_data_and_spares_other_files(cli):
    write("data/a.pcd", pcd(SCAN))
    cli("run --data data --interpreter cam --out out")
    shutil.move("data", "moved")
    assert "--data" in cli("export out", code=2).output
    assert (
        "not written by pcx"
        in cli("export out --data moved --out", write("mine/a.ply", "mine").parent, code=2).output
    )
    assert "no explained object 'b'" in cli("export out --data moved --object b", code=2).output
    cli("export out --data moved")
    write("moved/a.pcd", pcd(SCAN[::-1]))
    assert "has changed" in cli("export out --data moved", code=2).output


def test_results_without_per_point_values(demo, shapes):
    with pytest.raises(pcx.PcxError, match="no value for each point"):
        pcx.carry_back(pcx.interpret(demo, shapes, ["accuracy"]))
