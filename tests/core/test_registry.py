import subprocess
import sys
from pathlib import Path

import pytest
import torch

import installing
import pcx


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution with one module and one kernel entry point."""

    def install(distribution, name, source):
        module = distribution.replace("-", "_")
        (tmp_path / f"{module}.py").write_text(source)
        groups = {"pcx.kernels": {name: f"{module}:kernel"}}
        installing.install(tmp_path, distribution, groups, monkeypatch)

    return install


def test_a_part_is_listed_without_being_imported(install, cli):
    install("pcx-lazy", "lazy", 'def kernel(x_i, x_j):\n    """Mine."""\n    return x_j')
    assert "Mine. [pcx-lazy]" in cli("list").stdout
    assert "pcx_lazy" not in sys.modules
    assert pcx.Registry().find("kernel", "lazy").load()(1, 2) == 2


@pytest.mark.parametrize("source", ["import absent_module", "raise SystemExit(3)", "def ("])
def test_a_broken_plugin_is_named_and_stops_nothing_else(install, cli, source):
    install("pcx-broken", "broken", source)
    with pytest.raises(pcx.PluginError, match=r"'broken' \(from pcx-broken\)"):
        pcx.Registry().find("kernel", "broken").load()
    assert "pcx-broken" in cli("list").stdout
    assert pcx.load_model("dgcnn").card.kernel == "edge"


@pytest.mark.parametrize("fault", ["raise SystemExit(0)", "1 / 0"])
@pytest.mark.parametrize("command", ["train --preset tiny --epochs 1", "run --interpreter eca"])
def test_a_kernel_that_fails_in_a_pass_is_blamed_and_not_the_model(install, cli, command, fault):
    source = f"def kernel(x_i, x_j):\n    if len(x_j) > 50:\n        {fault}\n    return x_j.abs()"
    install("pcx-late", "late", source)
    model = pcx.load_model(kernel="late", preset="tiny", classes=10)
    pcx.save_model(model, "late.safetensors")
    weights = " --weights late.safetensors" if "run" in command else ""
    message = cli(f"{command}{weights} --kernel late --limit 20 --points 64", code=2).stderr
    assert "kernel 'late' (from pcx-late) failed" in message
    assert "pcx-interpret" not in message


def test_a_file_sees_its_own_siblings_and_hides_no_module():
    paths = list(sys.path)
    for folder, factor in (("one", 2), ("two", 3)):
        Path(folder).mkdir()
        Path(folder, "settings.py").write_text(f"FACTOR = {factor}")
        Path(folder, "json.py").write_text("from settings import *\nMine = lambda a, b: FACTOR * b")
        part = pcx.Registry().find("kernel", f"{folder}/json.py:Mine")
        assert (part.name, part.load()(0, 1)) == ("mine", factor)
    assert sys.path == paths
    assert hasattr(sys.modules["json"], "dumps")


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("mine.py", "FILE.py:NAME"),
        ("absent.py:h", "Cannot read absent.py"),
        ("mine.py:kernal", "Did you mean 'kernel'"),
        ("mine.py:number", "neither a function nor a class"),
        ("bad.py:h", "'h' (from bad.py) could not be imported: SyntaxError"),
    ],
)
def test_a_file_that_is_named_wrongly(cli, wanted, message):
    Path("mine.py").write_text("number = 1\ndef kernel(x_i, x_j): return x_j")
    Path("bad.py").write_text("def h(")
    assert message in cli(f"train --limit 20 --points 64 --kernel {wanted}", code=2).stderr


def test_a_fingerprint_follows_the_code_and_its_helpers_but_not_comments():
    def fingerprint(text="", helper="RATE = 0.1", name="h"):
        Path("rates.py").write_text(helper)
        Path("mine.py").write_text(
            f"from rates import RATE\ndef h(a, b): return b + 0 * RATE\n{text}"
        )
        return pcx.fingerprint(pcx.Registry().find("kernel", f"mine.py:{name}"))

    assert fingerprint() == fingerprint("# A comment.")
    assert fingerprint() == fingerprint(
        "import math\nK = 2\ndef other(a, b): return math.pi * K * a"
    )
    assert len({fingerprint(), fingerprint("RATE = 2"), fingerprint(helper="RATE = 0.25")}) == 3


def test_a_fingerprint_sees_what_a_closure_holds():
    def scaled(factor):
        return pcx.fingerprint(pcx.Registry().find("kernel", lambda a, b: torch.tanh(factor * b)))

    assert scaled(2) == scaled(2) != scaled(3)


def test_two_parts_of_one_name(install):
    install("pcx-rival", "edge", "")
    with pytest.raises(pcx.PcxError, match="same name") as error:
        pcx.Registry().find("kernel", "edge")
    assert "pcx-rival" in str(error.value)
    assert "pcx-interpret" in str(error.value)


def test_hooks_add_parts_and_a_failing_hook_hides_only_its_own():
    class Good:
        @pcx.hookimpl
        def pcx_kernels(self):
            return {"mine": max}

    class Bad:
        @pcx.hookimpl
        def pcx_kernels(self):
            raise RuntimeError("no licence")

    registry = pcx.Registry(installed=False)
    registry.register(Good())
    registry.register(Bad())
    registry.add("kernel", "added", min)
    assert [(p.name, p.load()) for p in registry.parts("kernel")] == [("added", min), ("mine", max)]
    with pytest.raises(pcx.PcxError, match="no licence"):
        registry.find("kernel", "other")
    assert "mine" not in [part.name for part in pcx.Registry().parts("kernel")]


@pytest.mark.parametrize("word", ["list", "--help", "run --help"])
def test_listing_and_help_import_nothing_heavy(word):
    command = [sys.executable, "-X", "importtime", "-m", "pcx", *word.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "sklearn", "pyvista", "pydantic", "pcx_plugins"}


def test_every_public_name_resolves():
    assert all(getattr(pcx, name) is not None for name in pcx.__all__)


HOOKS = """
import click
import numpy as np

import pcx


def read(path, request):
    rows = np.loadtxt(path)
    return pcx.Cloud(rows[:, :3], fields={"Heat": rows[:, 3]})


@click.command()
def hello():
    click.echo("Hello from a plugin")


@pcx.hookimpl
def pcx_readers():
    return {"heat": read}


@pcx.hookimpl
def pcx_commands():
    return {"hello": hello}
"""


def test_an_installed_package_adds_a_reader_and_a_command(cli, monkeypatch):
    Path("hooked.py").write_text(HOOKS)
    installing.install(Path(), "pcx-hooked", {"pcx": {"hooked": "hooked"}}, monkeypatch)
    Path("data").mkdir()
    Path("data/a.heat").write_text("".join(f"{n} {n % 3} {n % 5} {2 * n}\n" for n in range(30)))
    assert pcx.load_data("data").fields["Heat"][0].tolist() == list(range(0, 60, 2))
    assert cli("hello").output == "Hello from a plugin\n"
    assert "hello" in cli("--help").output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HOOKS.replace("pcx_readers", "pcx_reader"), "Did you mean 'pcx_readers'"),
        (HOOKS.replace("@pcx.hookimpl", ""), "must put @pcx.hookimpl"),
        (HOOKS.replace("pcx_readers()", "pcx_readers(x)"), "wrong arguments"),
        ("raise SystemExit", "could not be loaded"),
    ],
)
def test_a_faulty_package_of_hooks_is_reported_and_stops_nothing(text, message, cli, monkeypatch):
    Path("hooked.py").write_text(text)
    installing.install(Path(), "pcx-hooked", {"pcx": {"hooked": "hooked"}}, monkeypatch)
    listed = cli("list").output
    assert message in listed
    assert "'pcx-hooked'" in listed
    assert "gradcam" in listed
