import os
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

import pcx
from drawn import lack
from pcx.base.wording import in_command
from pcx.cli import main

pytest_plugins = ["browsing"]


@pytest.fixture(autouse=True)
def _seeded_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _scratch_cache(tmp_path_factory):
    os.environ["PCX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


_TEST_DATA = os.environ.get("PCX_TEST_DATA") and Path(os.environ["PCX_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def test_data():
    """The folder of real data, which belongs to others and is not in the repository."""
    if not (_TEST_DATA and _TEST_DATA.is_dir()):
        pytest.skip("needs real data: set PCX_TEST_DATA")
    return _TEST_DATA


@pytest.fixture(scope="session")
def demo():
    return pcx.load_model("dgcnn")


@pytest.fixture(scope="session")
def shapes():
    return pcx.load_data("shapes", limit=20)


@pytest.fixture(scope="session")
def opengl():
    from pcx_plugins.renderers.opengl import require_opengl

    try:
        require_opengl()
    except pcx.PcxError:
        lack("OpenGL")


@pytest.fixture
def command_wording():
    """Errors name flags, as the command prints them."""
    with in_command():
        yield


@pytest.fixture
def cli():
    """Runs a `pcx` command line in this process, and checks its exit code."""

    def run(line, *more, code=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
