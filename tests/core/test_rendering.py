import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pcx
from drawn import study
from pcx.figures import Clouds, Table, View
from pcx.results.sketches import sketch


@pytest.mark.usefixtures("opengl")
def test_a_saved_result_is_drawn_without_torch_and_as_it_was():
    results = study()
    pcx.save_results(results, "saved")
    direct = pcx.render(results, "direct", ["html", "csv", "ply", "vtk"])
    renderers = [f"--renderer={name}" for name in ("html", "csv", "ply", "vtk", "png")]
    program = "import sys; sys.modules['torch'] = None; from pcx.cli import main; main()"
    command = [sys.executable, "-c", program, "render", "saved", "--set=png.dpi=50", *renderers]
    subprocess.run(command, check=True)
    for file in direct:
        assert Path("saved", *file.parts[1:]).read_bytes() == file.read_bytes()
    assert Path("saved/png/method/maps.png").exists()


def test_render_keeps_what_a_user_changed(cli):
    cli("render", pcx.save_results(study(), "out"))
    Path("out/report.html").write_text("mine")
    assert "--overwrite" in cli("render out", code=2).stderr
    cli("render out --out elsewhere")
    assert Path("out/report.html").read_text() == "mine"
    cli("render out --overwrite")
    assert Path("out/report.html").read_bytes() == Path("elsewhere/report.html").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("render absent", "Give a whole folder"),
        ("render out --renderer pgn", "no renderer 'pgn'"),
        ("render out --set png.dpi=99", "not part of this run"),
        ("render out --set html.megabytes=0", "html.megabytes='0'"),
    ],
)
def test_wrong_usage(cli, line, message):
    pcx.save_results(study(), "out")
    assert message in cli(line, code=2).stderr


def test_a_broken_renderer_stops_no_other():
    class Broken:
        def __init__(self, options):
            pass

        def render(self, results):
            raise ZeroDivisionError

    with pytest.raises(pcx.PluginError, match=r"'broken' failed.*others? renderers wrote"):
        pcx.render(study(), "out", [Broken, "csv"])
    assert Path("out/csv/metrics.csv").exists()


def test_figures_refuse_what_cannot_be_drawn():
    with pytest.raises(ValueError, match="one name for each"):
        Clouds(title="", names=("a",), views=(View(name="", points=np.zeros((2, 1, 3))),))
    with pytest.raises(ValueError, match="worst_first"):
        Table(title="", columns={"a": [1]}, objects=[0], worst_first="b")


def test_sketches_keep_proportions_within_a_bounded_size():
    box = np.random.default_rng(0).random((2, 2048, 3)) * [4, 2, 1] + 1000
    extents = np.ptp(sketch(box, 100).astype(int), axis=1)
    np.testing.assert_allclose(extents, [[254, 127, 63.5]] * 2, atol=2)
    for objects in (10, 2468, 11_000, 74_000):
        assert objects * sketch(box, objects)[0].nbytes <= 2_250_000
