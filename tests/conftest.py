"""Shared fixtures. Loading this file confines the Hugging Face clients to a stand-in on loopback."""

import atexit
import os
import shutil
import sys
import tempfile

import pytest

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
