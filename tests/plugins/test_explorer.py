"""The explorer's server, as the page and the command use it."""

import base64
import json
import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import nbclient
import nbformat
import numpy as np
import pytest
import torch

import pcx
from pcx_plugins.explorer.explorer import Explorer
from pcx_plugins.explorer.questions import Edits
from pcx_plugins.explorer.server import MOST_BYTES


@pytest.fixture(scope="module")
def explorer(demo, shapes):
    with pcx.explore(demo, shapes) as running:
        yield running


def request(url, body=None, **headers):
    address = urlsplit(url)
    connection = HTTPConnection("127.0.0.1", address.port)
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", address.path, content, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def ask(url, **question):
    status, text = request(f"{url}ask", {"object": 0, **question})
    assert status == 200, text
    last = json.loads(text.splitlines()[-1])
    return last.get("answer") or last["error"]


def values_of(answer, view=0):
    array = answer["arrays"][answer["clouds"][view]["values"]]
    codes = np.frombuffer(base64.b64decode(answer["codes"]), "<u2", array["size"], array["at"])
    return (codes + array["base"][0]) * array["step"]


@pytest.mark.parametrize("method", ["cam", "gradcam", "occlusion"])
def test_a_map_is_the_one_that_a_run_gives(explorer, demo, shapes, method):
    run = pcx.interpret(demo, shapes, method, objects=[shapes.ids[7]], target="lamp:chair")
    (expected,) = run[method].arrays["values"]
    answer = ask(explorer.url, method=method, object=7, target="lamp:chair")
    assert values_of(answer) == pytest.approx(expected, abs=2e-3 * float(np.ptp(expected)))


def test_the_scores_are_the_models_on_the_changed_cloud(explorer, demo, shapes):
    cloud = pcx.Session(demo, shapes).data.batch([3]).points
    center = cloud.mean(1)
    changed = (center + (cloud - center) * 0.5)[:, 100:]
    answer = ask(
        explorer.url, method="answer", object=3, edits={"scale": 0.5, "removed": [*range(100)]}
    )
    assert answer["scores"] == pytest.approx(demo(changed).softmax(1)[0].tolist(), abs=1e-4)
    assert answer["rows"] == [*range(100, cloud.shape[1])]


def test_directions_turn_and_a_dropped_colour_is_grey():
    card = pcx.ModelCard(
        model="net", fields=[pcx.Field.parse(name) for name in ("normal", "color")]
    )
    cloud = torch.tensor([[1.0, 0, 0, 1, 0, 0, 1, 0, 0], [-1, 0, 0, 0, 0, 1, 0, 1, 0]])
    turned = Edits(turn=90).applied_to(cloud, card, "z")
    assert turned[0].tolist() == pytest.approx([0, 1, 0, 0, 1, 0, 1, 0, 0], abs=1e-6)
    assert Edits(turn=90).applied_to(cloud, card, "y")[0, :3].tolist() == pytest.approx(
        [0, 0, -1], abs=1e-6
    )
    assert Edits(dropped=["color"]).applied_to(cloud, card, "z")[1].tolist()[3:] == [
        0,
        0,
        1,
        0.5,
        0.5,
        0.5,
    ]


def test_only_its_own_page_is_answered(explorer):
    url, question = explorer.url, {"method": "answer", "object": 0}
    assert request(url)[0] == request(url, Host="localhost:9")[0] == 200
    assert request(re.sub(r"[^/]+/$", "guess/", url))[0] == 403
    assert request(re.sub(r"[^/]+/$", "", url))[0] == 404
    for host in ("example.org", "localhost.example.org", ""):
        assert request(url, Host=host)[0] == 403
    for origin in ("http://example.org", "null", "http://localhost:9"):
        assert request(f"{url}ask", question, Origin=origin)[0] == 403


@pytest.mark.parametrize(
    "more",
    [
        {"options": {}},
        {"object": -1},
        {"edits": {"noise": 1e9}},
        {"region": [10**9]},
        {"target": "x" * 999},
    ],
)
def test_unbounded_questions_are_refused(explorer, more):
    assert request(f"{explorer.url}ask", {"method": "cam", "object": 0} | more)[0] == 422


def test_a_large_or_broken_body_is_refused(explorer):
    assert request(f"{explorer.url}ask", " " * (MOST_BYTES + 1))[0] == 413
    assert request(f"{explorer.url}ask", b"\xff{")[0] == 422


def test_wrong_questions_get_reasons_and_no_file_is_imported(explorer):
    Path("mine.py").write_text("open('ran', 'w')\nclass Mine: ...")
    for question, reason in [
        ({"method": "mine.py:Mine"}, "method"),
        ({"method": "clustering"}, "method"),
        ({"method": "cam", "object": 20}, "only 20 objects"),
        ({"method": "cam", "target": "dragon"}, "target"),
        ({"method": "filter", "filter": 9999}, "has the filters 0 to"),
        ({"method": "gradcam", "layer": "../x"}, "layer"),
        ({"method": "answer", "edits": {"removed": [*range(1024)]}}, "Press Undo"),
    ]:
        assert reason in ask(explorer.url, **question)
    assert not Path("ran").exists()


def test_a_port_that_is_taken_is_named(explorer, demo, shapes):
    session = pcx.Session(demo, shapes.take([0]))
    with pytest.raises(pcx.PcxError, match="Cannot listen on port"):
        Explorer(session, session.interpret("accuracy"), urlsplit(explorer.url).port)


def test_the_command_serves_a_saved_result_until_ctrl_c(cli, demo):
    pcx.save_model(demo, "model.safetensors")
    cli("run --weights model.safetensors --interpreter accuracy --limit 6 --seed 3 --out saved")
    scores = torch.tensor(pcx.load_results("saved")["accuracy"].arrays["scores"])
    command = [sys.executable, "-m", "pcx", "explore", ".", "--no-browser"]
    with subprocess.Popen(command, cwd="saved", stdout=subprocess.PIPE, text=True) as process:
        try:
            answer = ask(process.stdout.readline().strip(), method="answer", object=5)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert answer["scores"] == pytest.approx(scores.softmax(1)[5].tolist(), abs=1e-4)


def test_a_saved_result_takes_no_other_model_and_runs_no_code(cli):
    cli("run --interpreter accuracy --limit 4 --out saved")
    assert "other weights" in cli("explore saved --kernel center", code=2).output
    assert "fixes --limit" in cli("explore saved --limit 3", code=2).output
    Path("net.py").write_text(
        "from torch.nn import *\n"
        "def make(): return Sequential(Conv1d(3, 8, 1), AdaptiveMaxPool1d(1), Flatten())"
    )
    cli("run --model net.py:make --task embedding --interpreter feature-norm --limit 4 --out own")
    assert "Give it as --model" in cli("explore own", code=2).output


def test_a_session_of_results_refuses_other_data(demo):
    clouds = np.random.default_rng(0).random((2, 64, 3))
    results = pcx.interpret(demo, clouds, "cam", allow_unusual_input=True)
    assert len(pcx.Session.of(results, demo, clouds).data) == 2
    with pytest.raises(pcx.PcxError, match="not the data"):
        pcx.Session.of(results, demo, clouds[::-1])


def test_in_a_jupyter_kernel():
    cells = [
        "import pcx\nmodel, data = pcx.load_model(), pcx.load_data('shapes', limit=4)\n"
        "pcx.interpret(model, data, 'cam')",
        "explorer = pcx.explore(model, data)\nexplorer",
        "from http.client import HTTPConnection\nfrom urllib.parse import urlsplit\n"
        "address = urlsplit(explorer.url)\nconnection = HTTPConnection('127.0.0.1', address.port)\n"
        "connection.request('POST', address.path + 'ask', '{\"method\": \"cam\", \"object\": 1}')\n"
        "assert b'\"answer\"' in connection.getresponse().read()\nexplorer.close()",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, timeout=120).execute()
    report, live = (cell.outputs[-1].data["text/html"] for cell in notebook.cells[:2])
    assert "srcdoc=" in report
    assert 'src="http://localhost:' in live


def test_render_draws_any_object_whose_values_were_saved(cli, demo, shapes):
    cli("run --interpreter cam --limit 20 --examples 2 --out saved")
    saved = pcx.load_results("saved")
    other = int(np.setdiff1d(range(20), saved["cam"].figures[0].objects)[-1])
    direct = pcx.interpret(demo, shapes, "cam", objects=[shapes.ids[other]])["cam"].figures[0]
    (figure,) = pcx.with_objects_drawn(saved, shapes.ids[other])["cam"].figures
    assert figure.objects.tolist() == [other]
    for view, expected in zip(figure.views, direct.views, strict=True):
        assert np.array_equal(view.points, expected.points)
        assert view.values == pytest.approx(expected.values, abs=1e-4)
    cli(f"render saved --renderer ply --objects {shapes.ids[other]}")
    assert Path(f"saved/ply/objects/{shapes.ids[other]}.ply").exists()
    assert "Name them by id" in cli("render saved --objects worst:3", code=2).output
    assert "no object 'nothing'" in cli("render saved --objects nothing", code=2).output
    cli("run --interpreter accuracy --limit 20 --out bare")
    assert "No values were saved" in cli("render bare --objects worst:1", code=2).output


def test_every_bundled_interpreter_introduces_itself():
    for part in pcx.Registry().parts("interpreter"):
        if part.distribution == "pcx-interpret":
            assert all(getattr(part.load(), text) for text in ("title", "about", "yardstick")), part
