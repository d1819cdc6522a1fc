"""The png and window renderers."""

import ctypes.util
import os
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import pyvista
from PIL import Image

import pcx
from drawn import need, pole, results_of, study
from pcx.figures import Chart, Clouds, Series, View
from pcx_plugins.renderers.scene import SceneOptions
from pcx_plugins.renderers.window import Browser

SMALL = {"png": {"dpi": 60}}
RENDER = [sys.executable, "-m", "pcx", "render", "out"]
SCREENLESS = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
with_opengl = pytest.mark.usefixtures("opengl")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="takes Linux's OpenGL away")


@with_opengl
def test_every_chart_and_cloud_is_drawn_and_names_stay_text():
    names, before = ("$\\nonsense$", "<b>&", "_hidden"), dict(matplotlib.rcParams)
    files = pcx.render(study(names[::-1]), "out", "png", options=SMALL)
    folder = Path("out/png/method")
    charts = ["bars", "boxes", "curves", "map", "spread"]
    assert sorted(file.stem for file in folder.glob("*.svg")) == charts
    assert sorted(file.stem for file in folder.glob("*.png")) == sorted([*charts, "maps", "shifts"])
    assert len(files) == 12 + 4 * 4 + 2 * 3
    assert set(ElementTree.parse(folder / "bars.svg").getroot().itertext()) >= set(names)
    assert "_hidden" in ElementTree.parse(folder / "curves.svg").getroot().itertext()
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("up", ["y", "z"])
@with_opengl
def test_a_picture_is_upright_and_compared_views_share_a_scale(up):
    points = pole("xyz".index(up)) + 5000
    height = points.sum(2) - 15000
    views = tuple(
        View(name=name, points=points, values=size * height, quantity="pull", scale="diverging")
        for name, size in (("strong", -1), ("weak", 0.01))
    )
    pcx.render(results_of(Clouds(title="Pole", views=views), up=up), "out", "png", options=SMALL)
    strong, weak = (np.array(Image.open(f"out/png/method/pole/{v.name}.png"), int) for v in views)
    rows, columns = np.nonzero(strong[..., 3] == 255)
    assert np.ptp(rows) > 8 * np.ptp(columns)
    assert strong[0, 0, 3] == 0
    blueness = [picture[rows, columns, 2] - picture[rows, columns, 0] for picture in (strong, weak)]
    assert blueness[0][0] > 80
    assert abs(blueness[0][-1]) < 10
    assert abs(blueness[1]).max() < 10


@with_opengl
def test_objects_can_be_chosen_by_name():
    pcx.render(study(), "out", "png", options={"png": {"dpi": 60, "objects": "object_4"}})
    assert {file.name[:8] for file in Path("out/png/method/maps").iterdir()} == {"object_4"}
    with pytest.raises(pcx.PcxError, match=r"no drawn object 'object_3'.*object_0, object_1"):
        pcx.render(study(), "out", "png", options={"png": {"objects": "object_3"}})


@with_opengl
def test_degenerate_figures_are_drawn():
    values = np.array([[np.nan] * 5, [0] * 5, [np.inf, 1, 1, 1, 1]])
    view = View(name="", points=np.zeros((3, 5, 3)), values=values, emphasis=True)
    series = (Series(name="none", y=[]), Series(name="nan", y=[np.nan]), Series(name="one", y=[1]))
    kinds = ("bar", "line", "scatter", "box", "histogram")
    results = results_of(
        Clouds(title="Flat", views=(view,)),
        Clouds(title="None", objects=[], views=(View(name="", points=np.zeros((0, 5, 3))),)),
        *(Chart(title=kind, kind=kind, series=series) for kind in kinds),
    )
    assert len(pcx.render(results, "out", "png", options=SMALL)) == 1 + 3 + 2 * 5
    for row in "123":
        assert np.array(Image.open(f"out/png/method/flat/{row}.png"))[..., 3].any()


@on_linux
def test_without_opengl_the_package_is_named_and_the_other_renderers_go_on():
    pcx.save_results(study(), "out")
    environment = SCREENLESS | {
        "VTK_DEFAULT_OPENGL_WINDOW": "vtkEGLRenderWindow",
        "__EGL_VENDOR_LIBRARY_FILENAMES": "absent.json",
    }
    renderers = ["--renderer", "png", "--renderer", "window", "--renderer", "html"]
    done = subprocess.run([*RENDER, *renderers], env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    if "apt install" not in done.stderr and ctypes.util.find_library("OSMesa"):
        pytest.skip("OSMesa cannot be hidden from VTK")
    (message,) = done.stderr.splitlines()
    assert "apt install libegl1" in message
    assert "needs a screen" in message
    assert Path("out/report.html").exists()


@with_opengl
def test_the_windows_keys_reach_every_object_view_and_figure():
    results = study()
    figures = [("method", figure) for figure in results["method"].figures[:2]]
    plotter = pyvista.Plotter(shape=(1, 2), off_screen=True, window_size=[400, 200])
    Browser(plotter, figures, results, SceneOptions())
    plotter.show(auto_close=False)

    def press(*keys):
        for key in keys:
            plotter.iren.interactor.SetKeySym(key)
            plotter.iren.interactor.KeyPressEvent()
        return [pane.actors["upper_left"].GetText(2).splitlines()[1] for pane in plotter.renderers]

    assert press() == ["object_0 (1 of 4): low", "object_0 (1 of 4): high"]
    assert press("Left", "Down", "Down") == [
        "object_4 (4 of 4): signed",
        "object_4 (4 of 4): votes",
    ]
    assert press("n", "Right", "Down") == [f"object_0, far (2 of 2): shift {s}" for s in (0, 2)]
    assert plotter.renderers[0].camera.position == plotter.renderers[1].camera.position
    plotter.close()


@on_linux
@with_opengl
def test_the_window_opens_on_a_screen_and_closes_with_q():
    pcx.save_results(study(), "out")
    script = f"""
        "$@" --renderer window & pcx=$!
        window=$({need("xdotool")} search --sync --onlyvisible --name '^pcx$') || exit 9
        while kill -0 $pcx; do xdotool mousemove --window $window 99 99 key q; sleep 0.2; done
        wait $pcx
    """
    command = [need("xvfb-run"), "-a", "timeout", "90", "sh", "-c", script, "sh", *RENDER]
    done = subprocess.run(command, env=SCREENLESS, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "No file was written.\n"), done.stderr


@with_opengl
def test_ids_that_are_long_or_not_latin(demo, shapes):
    ids = ["椅子の模型" * 30, "x" * 400]
    results = pcx.interpret(demo, replace(shapes.take([0, 1]), ids=ids), "cam")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        files = pcx.render(results, "out", "png", options={"png": {"dpi": 50}})
    assert len(files) == 5
    assert max(len(file.name.encode()) for file in files) < 150
