"""The runs, files and helpers that the publisher's tests share."""

import pytest

from selftrain.configs import expanded
from selftrain.errors import HubError
from selftrain.manifest import digest
from selftrain.publisher import preflight, publish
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
EARLIER = {"README.md": b"# Earlier\n", "configs.json": b'{"old": {}}', "run_synthetic.py": b"print(1)\n"}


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
