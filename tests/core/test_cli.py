import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import pcx

ECA = "run --model dgcnn --interpreter eca --limit 10"


def test_the_bare_command(cli):
    summary = cli("run --model dgcnn --interpreter eca").stdout
    assert "demonstration model" in summary
    assert pcx.load_results("pcx-results/run-1")["eca"].metrics["accuracy"] >= 0.9
    assert Path("pcx-results/run-1/report.html").exists()


def test_json_is_the_result_file_and_repeats(cli):
    first, second = (cli(f"{ECA} --json").stdout for _ in range(2))
    assert first == Path("pcx-results/run-1/result.json").read_text()
    assert json.loads(first)["format"] == 2
    assert json.loads(first)["results"] == json.loads(second)["results"]


def test_flags_override_the_config_and_the_recorded_command_repeats_both(cli):
    Path("c.toml").write_text(
        '\ufeffinterpreter = ["entropy"]\r\nlimit = 4\r\nseed = 1\r\n'
        '[entropy]\r\ngamma = 0.5\r\nlayers = ["conv1", "conv3"]\r\n',
        encoding="utf-8",
    )
    first = json.loads(cli("run --config c.toml --seed 2 --set entropy.gamma=0.25 --json").stdout)
    provenance = first["provenance"]
    assert (provenance["seed"], provenance["data"]["objects"]) == (2, 4)
    assert provenance["interpreters"]["entropy"]["options"]["gamma"] == 0.25
    assert list(first["results"]["entropy"]["metrics"]) == ["conv1", "conv3"]
    Path("c.toml").unlink()
    again = json.loads(cli("", *shlex.split(provenance["command"])[1:]).stdout)
    assert again["results"] == first["results"]


def test_train_then_run(cli):
    cli("train --kernel neighbor --preset tiny --epochs 1 --limit 20 --points 64 --out m")
    provenance = json.loads(cli(f"{ECA} --weights m --json").stdout)["provenance"]
    assert (provenance["model"]["kernel"], provenance["data"]["points"]) == ("neighbor", 64)
    assert not any("demonstration" in note for note in provenance["notes"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --interpreter ecaa", "Did you mean 'eca'"),
        (f"{ECA} --kernel nope", "no kernel 'nope'"),
        (f"{ECA} --set eca.colour=1", "no eca option 'colour'"),
        (f"{ECA} --set entropy.gamma=1", "not part of this run"),
        (f"{ECA} --set dgcnn.k=many", "dgcnn.k='many'"),
        (f"{ECA} --set k", "PART.OPTION=VALUE"),
        (f"{ECA} --data absent", "absent does not exist"),
        (f"{ECA} --weights absent", "Cannot read the weights absent"),
        (f"{ECA} --split val", "no split 'val'"),
        (f"{ECA} --points 5", "5 points has no 20 neighbours"),
        (f"{ECA} --device abacus", "Cannot use the device"),
        (f"{ECA} --config bad.toml", "line 1"),
        (f"{ECA} --config typo.toml", "Did you mean 'limit'"),
        (f"{ECA} --classes typo.toml", "--weights"),
        (f"{ECA} --out bad.toml", "Cannot write"),
        ("train --preset huge", "no dgcnn preset 'huge'"),
        ("train --set train.epochs=0", "greater than 0"),
        ("list nothing", "no part 'nothing'"),
    ],
)
def test_wrong_usage_exits_with_2_and_one_message(cli, line, message):
    Path("bad.toml").write_text("[eca\n")
    Path("typo.toml").write_text("limt = 3")
    result = cli(line, code=2)
    assert message in result.stderr
    assert (len(result.stderr.splitlines()), result.stdout) == (1, "")
    assert not Path("pcx-results").exists()


def test_folders_named_like_plugins(cli):
    for name in ("shapes", "files"):
        Path(name).mkdir()
        np.save(f"{name}/one.npy", np.random.default_rng(0).random((64, 3)))
    for flags, objects in (("", 10), ("--data files", 1), ("--data ./shapes", 1)):
        assert (
            json.loads(cli(f"{ECA} --json --up y {flags}").stdout)["provenance"]["data"]["objects"]
            == objects
        )
    assert "./shapes" in cli(f"{ECA} --data shapes", code=2).stderr
    for command in ("train --preset tiny", "compare --kernel edge --seeds 1"):
        assert "Wrote" in cli(f"{command} --epochs 1 --limit 20 --points 64").stdout


def test_a_strangers_report_is_not_replaced(cli):
    Path("report.html").write_text("mine")
    assert "--overwrite" in cli(f"{ECA} --out .", code=2).stderr
    assert not Path("result.json").exists()


def test_list_shows_a_parts_options(cli):
    assert "--set dgcnn.widths=64,64,128,256" in cli("list dgcnn").stdout
    assert "--set train.batch_size=32" in cli("list train").stdout
