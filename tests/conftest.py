"""Shared fixtures. Loading this file confines the Hugging Face clients to a stand-in on loopback."""

import atexit
import os
import shutil
import sys
import tempfile

import pytest
from cases import catalogue, write

from selftrain.cli import main
from selftrain.configs import expanded
from tests.standin import WRITE_TOKEN, StandIn


def confine_clients(endpoint: str) -> None:
    """Replace the user's Hub settings and token, for this process and its children."""
    assert "huggingface_hub.constants" not in sys.modules, "the clients read their settings once, on import"
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE_", "HUGGING_FACE_", "TRANSFORMERS_OFFLINE")):
            del os.environ[name]
    home = tempfile.mkdtemp(prefix="selftrain-hf-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ.update(
        HF_ENDPOINT=endpoint,
        HF_HOME=home,
        HF_UPDATE_DOWNLOAD_COUNTS="0",  # that counter ignores the endpoint
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_XET="1",  # the stand-in takes large files by LFS only
        no_proxy=",".join(
            filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), "127.0.0.1"])
        ),
    )


STAND_IN = StandIn()
confine_clients(STAND_IN.url)


@pytest.fixture
def hub(monkeypatch: pytest.MonkeyPatch) -> StandIn:
    """An empty stand-in Hub, with a write token in the environment."""
    from huggingface_hub import HfFileSystem

    STAND_IN.reset()
    HfFileSystem.clear_instance_cache()
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    monkeypatch.setattr("datasets.config.USE_PARQUET_EXPORT", False)  # it would ask the dataset viewer's host
    return STAND_IN


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command line in an empty folder with its own cache. Returns the status and all it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def build(cli, tmp_path):
    """Build these configs into out/."""
    return lambda configs, *flags: cli("--configs", write(tmp_path / "runs.json", configs), *flags)


@pytest.fixture(scope="session")
def reduced(tmp_path_factory):
    """A build of every experiment, with few trials. Tests only read it."""
    folder = tmp_path_factory.mktemp("reduced")
    configs = write(folder / "runs.json", expanded(catalogue(seconds=0.02)))
    assert (
        main(["--configs", str(configs), "--out", str(folder / "out"), "--cache-dir", str(folder / "cache")])
        == 0
    )
    return folder / "out"
