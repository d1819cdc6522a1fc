import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pcx
from pcx.figures import Table, View


@pytest.fixture(scope="module")
def results(demo, shapes):
    return pcx.interpret(demo, shapes, ["accuracy", "cam", "eca", "entropy"], examples=3)


@pytest.fixture(scope="module")
def other(demo, shapes):
    return pcx.interpret(demo, shapes, "accuracy")


def test_round_trip(results):
    pcx.save_results(results, "out")
    loaded = pcx.load_results("out")
    assert loaded.provenance == results.provenance
    np.testing.assert_equal(loaded.objects.model_dump(), results.objects.model_dump())
    assert list(loaded) == list(results)
    for name, result in results.items():
        np.testing.assert_equal(loaded[name].model_dump(), result.model_dump())


def test_loading_needs_no_torch(results):
    pcx.save_results(results, "out")
    script = "import pcx, sys; pcx.load_results('out'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_new_result_replaces_only_what_pcx_wrote(results, other):
    pcx.save_results(results, "out")
    pcx.render(results, "out")
    Path("out/notes.txt").write_text("mine")
    pcx.save_results(other, "out")
    archive = json.loads(Path("out/result.json").read_text())["arrays"]
    assert {path.name for path in Path("out").glob("[!.]*")} == {
        "notes.txt",
        "result.json",
        archive,
    }


@pytest.mark.usefixtures("command_wording")
def test_an_edited_file_is_the_users(other):
    (report,) = pcx.render(other, "out")
    report.write_text("edited")
    pcx.save_results(other, "out")
    with pytest.raises(pcx.PcxError, match="--overwrite"):
        pcx.render(other, "out")
    assert report.read_text() == "edited"
    pcx.render(other, "out", overwrite=True)
    assert report.read_text() != "edited"


@pytest.mark.parametrize("writes", range(3))
def test_a_full_disk_leaves_the_earlier_result_whole(results, other, monkeypatch, writes):
    pcx.save_results(results, "out")
    calls = iter(range(100))

    def fsync(_):
        if next(calls) == writes:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(pcx.PcxError, match="No space left"):
        pcx.save_results(other, "out")
    assert list(pcx.load_results("out")) == list(results)
    pcx.save_results(other, "out")
    assert list(pcx.load_results("out")) == ["accuracy"]


def test_a_renderer_cannot_write_outside_the_folder(other):
    class Stray:
        def __init__(self, options): ...

        def render(self, results):
            return {"../outside": b""}

    with pytest.raises(pcx.PcxError, match="leads out of"):
        pcx.render(other, "out", Stray)


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 3}', "Upgrade"), ("[1", "damaged"), ("[]", "damaged")]
)
def test_unreadable_results(text, message):
    Path("result.json").write_text(text)
    with pytest.raises(pcx.PcxError, match=message):
        pcx.load_results(".")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pcx.Result(metrics={"x": float("nan")}), "finite"),
        (lambda: pcx.Result(arrays={"x": [object()]}), "only numbers"),
        (lambda: Table(title="t", columns={"a": [1], "b": [1, 2]}), "equally long"),
        (lambda: View(name="v", points=np.ones((1, 4, 3)), values=np.ones((1, 5))), "each point"),
    ],
)
def test_malformed_results_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
