"""Tiny datasets, and repos that hold them. Only tests that use the Hub may need its newest client."""

import json
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from selftrain import __version__
from selftrain.manifest import Manifest, sha256
from selftrain.publisher import connection
from tests.support.pushes import CARD, REPO, RUNS, read, release


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch):
    """The stand-in speaks plain HTTP, and loading the system's certificates for each client is slow."""
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)


@pytest.fixture
def lfs(monkeypatch):
    """Large files go by Git LFS, as with HF_HUB_DISABLE_XET=1."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)


@pytest.fixture
def waits(monkeypatch):
    """The waits between retries, which are recorded and not sat through."""
    recorded = []
    monkeypatch.setattr(connection, "sleep", recorded.append)
    return recorded


@pytest.fixture
def tiny_build(tmp_path_factory, waits):
    """Write a small dataset folder: its data follows from `runs`, and `extra` adds or replaces files."""

    def write(runs=RUNS, extra=None, version=__version__):
        folder, table = tmp_path_factory.mktemp("build"), BytesIO()
        pq.write_table(pa.table({"run_id": list(runs)}), table)
        files = {
            "README.md": CARD,
            "configs.json": json.dumps(runs).encode(),
            "data/trajectories.parquet": table.getvalue(),
            "trajectories.csv": "\n".join(runs).encode(),
            "source/selftrain/py.typed": b"",
            **(extra or {}),
        }
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        Manifest(
            sampler_version=1,
            package_version=version,
            repo_id=REPO,
            release=release(runs),
            environment={},
            files={name: sha256(folder / name) for name in files},
        ).write(folder)
        return folder

    return write


@pytest.fixture
def repo(hub, tiny_build):
    """A repo that holds a tagged release of RUNS."""
    repo = hub.create(REPO, read(tiny_build()))
    repo.tags[release(RUNS)] = repo.head
    return repo
