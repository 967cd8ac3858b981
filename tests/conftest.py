"""Shared fixtures. Loading this file confines the Hugging Face clients to a stand-in on loopback."""

import atexit
import io
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest
from filelock import FileLock

# Matplotlib finds its folder on import, and would keep its list of fonts in the user's home.
os.environ["MPLCONFIGDIR"] = tempfile.mkdtemp(prefix="selftrain-matplotlib-")
os.environ["MPLBACKEND"] = "agg"  # on a desktop, pyplot would open windows

from selftrain.cli import main
from selftrain.configs import expanded, read_runs
from selftrain.runner import workers
from selftrain.tables.layouts import LAYOUTS
from selftrain.tables.view import view
from tests.support.cases import reduced_catalogue, write
from tests.support.permissions import bound_by_permissions
from tests.support.standin import WRITE_TOKEN, StandIn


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
        HF_HUB_DISABLE_SYMLINKS="1",  # Wine claims to make them, and makes none
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_XET_TELEMETRY_ENABLED="0",
        no_proxy=",".join(
            filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), "127.0.0.1"])
        ),
    )


atexit.register(shutil.rmtree, os.environ["MPLCONFIGDIR"], ignore_errors=True)
STAND_IN = StandIn()
confine_clients(STAND_IN.url)


@pytest.fixture
def hub(monkeypatch: pytest.MonkeyPatch) -> StandIn:
    """An empty stand-in Hub, with a write token in the environment."""
    from huggingface_hub import HfFileSystem, constants
    from huggingface_hub.utils._xet import abort_xet_session

    STAND_IN.reset()
    shutil.rmtree(constants.HF_XET_CACHE, ignore_errors=True)  # Xet remembers what it takes the Hub to hold
    abort_xet_session()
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
    """A build of every experiment, with few trials. Tests only read it, so xdist's workers share one."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "reduced"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "out").exists():  # a build appears whole or not at all
            configs = write(folder / "runs.json", expanded(reduced_catalogue()))
            flags = ["--configs", configs, "--out", folder / "out", "--cache-dir", folder / "cache"]
            assert main(list(map(str, flags))) == 0
    return folder / "out"


@pytest.fixture(scope="session")
def published(reduced):
    """That build's tables, and its runs as the report reads them."""
    tables = {name: pq.read_table(reduced / f"data/{name}.parquet") for name in LAYOUTS}
    return tables, view(tables, read_runs(reduced / "configs.json"))


@pytest.fixture
def computed(monkeypatch):
    """The seeds of the blocks that are sampled."""
    seeds, summarise = [], workers.summarise
    monkeypatch.setattr(
        workers, "summarise", lambda config, *rest: seeds.append(config.seed) or summarise(config, *rest)
    )
    return seeds


@pytest.fixture
def read_only():
    """Within `with read_only(folder)`, nothing can be made in it, not even by root."""
    if sys.platform == "win32":
        pytest.skip("needs POSIX: Windows ignores a folder's mode")

    @contextmanager
    def locked(folder):
        folder.chmod(0o555)
        with bound_by_permissions():
            yield
        folder.chmod(0o755)

    return locked


class Terminal(io.StringIO):
    """Within `with terminal`, stderr is a terminal."""

    def __enter__(self):
        self._stderr, sys.stderr = sys.stderr, self

    def __exit__(self, *_):
        sys.stderr = self._stderr

    def isatty(self):
        return True

    def shows(self, text):
        """Whether another thread draws `text` within half a minute."""
        return any(text in self.getvalue() or time.sleep(0.01) for _ in range(3000))


@pytest.fixture
def terminal(monkeypatch):
    """On it, every bar is drawn almost at once."""
    monkeypatch.setattr("selftrain.progress.QUIET_SECONDS", 0.001)
    monkeypatch.setattr("selftrain.progress.TICK_SECONDS", 0.01)
    return Terminal()
