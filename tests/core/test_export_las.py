"""`pcx export` as LAS and LAZ."""

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

import pcx
from scenes import by_colour, room

WKT = 'PROJCS["RGF93 / Lambert-93"]'


def exported(cli, source, kind):
    results = pcx.interpret(by_colour(), pcx.load_data(source, up="z"), "segmentation")
    pcx.save_results(results, "r", overwrite=True)
    cli(f"export r --format {kind}")
    return laspy.read(f"r/export/{source.rpartition('/')[2].partition('.')[0]}.{kind}")


@pytest.mark.parametrize("count", [3000, 110_000])
@pytest.mark.parametrize(("version", "form", "kind"), [("1.2", 3, "las"), ("1.4", 8, "laz")])
def test_all_of_the_file_is_kept(cli, version, form, kind, count):
    points, colours, labels = room(count, corner=(870_000, 6_617_000, 180))
    las, random = laspy.create(point_format=form, file_version=version), np.random.default_rng(0)
    las.header.offsets, las.header.scales = points.min(0), np.full(3, 1e-3)
    las.add_extra_dim(laspy.ExtraBytesParams("amplitude", "i2", scales=[0.01], offsets=[5]))
    las.vlrs.append(WktCoordinateSystemVlr(WKT))
    las.evlrs = VLRList([laspy.VLR("own", 1, "", b"kept")]) if version == "1.4" else None
    las.x, las.y, las.z = points.T
    las.red, las.green, las.blue = (65535 * colours.T).astype(np.uint16)
    las.gps_time, las.amplitude = 3e8 + random.random(count), random.random(count)
    las.return_number, las.classification = random.integers(1, 5, count), labels
    las.write("tile.laz")
    found = exported(cli, "tile.laz", kind)
    for name in las.points.array.dtype.names:
        np.testing.assert_array_equal(found.points.array[name], las.points.array[name], name)
    np.testing.assert_array_equal(found.xyz, las.xyz)
    np.testing.assert_array_equal(found.amplitude, las.amplitude)
    np.testing.assert_array_equal(found.segmentation_point_classes, labels)
    assert found.vlrs.get("WktCoordinateSystemVlr")[0].string == WKT
    assert [record.record_data for record in found.evlrs or ()] == [b"kept"] * (version == "1.4")
    again = exported(cli, f"r/export/tile.{kind}", "laz" if kind == "las" else "las")
    np.testing.assert_array_equal(again.segmentation_point_classes_2, labels)


def test_from_another_format(cli):
    points, colours, labels = room(3000, corner=(870_000, 6_617_000, 180))
    np.savez("scan.npz", points=points, color=colours, label=labels, range=points[:, 0] / 7)
    found = exported(cli, "scan.npz", "las")
    np.testing.assert_allclose(found.xyz, points, rtol=0, atol=1e-7)
    np.testing.assert_allclose(found.green / 65535, colours[:, 1], atol=1e-5)
    np.testing.assert_array_equal(found.classification, labels)
    np.testing.assert_array_equal(found["range"], points[:, 0] / 7)
