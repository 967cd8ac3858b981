"""Tiny datasets, and repos that hold them, for the publisher's tests. conftest.py loads the fixtures."""

import json
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from selftrain import __version__
from selftrain.configs import expanded
from selftrain.errors import HubError
from selftrain.manifest import Manifest, digest, sha256
from selftrain.publisher import connection, preflight, publish
from tests.support.cases import config

REPO = "evalstate/scratch"
RUNS = expanded({"a": config(n=10), "b": config(n=20)})
MORE_RUNS = RUNS | expanded({"c": config(n=30)})
CARD = b"""---
configs:
- config_name: default
  data_files:
  - split: trajectories
    path: data/trajectories.parquet
---
# A tiny dataset
"""
EARLIER = {"README.md": b"# Earlier\n", "configs.json": b'{"old": {}}', "simulate.py": b"print(1)\n"}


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


def release(runs):
    return f"data-{digest(runs)[:12]}"


def read(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def stored(repo, revision="main"):
    return {
        n: content for n, content in repo.commits[repo.resolve(revision)].items() if n != ".gitattributes"
    }


def assert_refused(hub, tiny_build, target, runs, match):
    """Both before computing and when pushing, with nothing written."""
    with pytest.raises(HubError, match=match):
        preflight(target, runs)
    with pytest.raises(HubError, match=match):
        publish(tiny_build(runs), target)
    assert hub.writes == []
