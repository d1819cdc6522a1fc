import runpy
from pathlib import Path

import pytest

from installing import install_project
from pcx.cli.scaffold import Package
from pcx.plugins.parts import CHECKED_KINDS


@pytest.mark.parametrize("kind", CHECKED_KINDS)
def test_a_new_package_passes_its_test_and_works(kind, cli, monkeypatch):
    assert "pip install -e ./pcx-my-" in cli(f"new {kind} my-{kind}").stdout
    install_project(Path(f"pcx-my-{kind}"), monkeypatch)
    runpy.run_path(f"pcx-my-{kind}/test_pcx_my_{kind}.py")["test_conformance"]()
    assert f"[pcx-my-{kind}]" in cli("list").stdout
    if kind != "kernel":  # The tutorial's test runs that one.
        brief = "" if kind in ("interpreter", "renderer") else " --epochs 1 --points 64"
        cli(Package(kind, f"my-{kind}").usage.removeprefix("pcx ") + " --limit 20" + brief)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("edge", "already installed"),
        ("../up", "cannot be a name"),
        ("3d", "cannot be a name"),
        ("a b", "cannot be a name"),
        ("lambda", "taken"),
        ("interpret", "taken"),
    ],
)
def test_bad_names(cli, name, message):
    assert message in cli("new kernel", name, code=2).stderr
    assert not any(Path().iterdir())


def test_nothing_is_overwritten(cli):
    cli("new kernel mine")
    Path("pcx-mine/pcx_mine.py").write_text("my work")
    assert "not empty" in cli("new kernel mine", code=2).stderr
    assert Path("pcx-mine/pcx_mine.py").read_text() == "my work"
