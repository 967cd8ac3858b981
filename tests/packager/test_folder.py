"""The output folder: no file of the user's is ever lost, and ordinary use does not break it."""

import errno
import io
import json
import os
import shutil
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from selftrain.packager.folder import Output
from selftrain.runner import workers
from tests.support.cases import contents, raw
from tests.support.permissions import bound_by_permissions

TWO = {"a": raw(), "b": raw(n=20, igcv=True)}


def test_a_full_disk_leaves_the_previous_dataset(build, tmp_path, monkeypatch):
    build(TWO)
    before = contents(tmp_path / "out")

    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copyfile", full)
    status, said = build({"c": raw()})
    assert (status, "No space left" in said) == (2, True)
    assert contents(tmp_path / "out") == before
    assert not (tmp_path / ".out.selftrain/new").exists()


def test_a_second_build_is_turned_away(build, tmp_path):
    with Output(tmp_path / "out").claimed():
        status, said = build(TWO)
    assert (status, "another build" in said) == (2, True)


def test_a_kill_between_the_two_renames_is_undone(build, tmp_path):
    build(TWO)
    before = contents(tmp_path / "out")
    (tmp_path / "out").rename(tmp_path / ".out.selftrain/old")
    (tmp_path / ".out.selftrain/new").mkdir()
    with Output(tmp_path / "out").claimed():
        assert contents(tmp_path / "out") == before


@pytest.fixture
def held_open(monkeypatch):
    """Within `with held_open(path)`, its folder cannot be renamed, as on Windows. POSIX and Wine allow it."""
    held, rename = set(), Path.rename

    def as_on_windows(path, target):
        if path in held:
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(path, target)

    @contextmanager
    def hold(path):
        with path.open():
            held.add(path.parent)
            yield
            held.clear()

    monkeypatch.setattr(Path, "rename", as_on_windows)
    return hold


def test_an_open_file_is_found_before_computing(build, computed, tmp_path, held_open):
    build(TWO)
    before = contents(tmp_path / "out")
    computed.clear()
    with held_open(tmp_path / "out/igcv.csv"):
        status, said = build({"c": raw(seed=9)})
    assert (status, "close any file that is open" in said, computed) == (2, True, [])
    assert contents(tmp_path / "out") == before


def test_a_file_opened_during_the_build_costs_neither_the_dataset_nor_the_runs(
    build, computed, tmp_path, monkeypatch, held_open
):
    build(TWO)
    before = contents(tmp_path / "out")
    computed.clear()
    summarise = workers.summarise
    with ExitStack() as opened:

        def open_and_summarise(*block):
            opened.enter_context(held_open(tmp_path / "out/igcv.csv"))
            return summarise(*block)

        monkeypatch.setattr(workers, "summarise", open_and_summarise)
        status, said = build({"c": raw(seed=9)})
    assert (status, "close any file that is open" in said) == (2, True)
    assert contents(tmp_path / "out") == before
    assert (build({"c": raw(seed=9)})[0], computed) == (0, [9])


def left_beside_out(tmp_path):
    return [path for path in (tmp_path / ".out.selftrain").iterdir() if path.name != "lock"]


def test_read_only_files_and_folders_are_replaced(build, tmp_path):
    build(TWO)
    (tmp_path / "out/igcv.csv").chmod(0o444)  # which Windows would not delete
    (tmp_path / "out/data").chmod(0o555)  # and POSIX would not empty
    with bound_by_permissions():
        assert build({"a": raw()})[0] == 0
    assert left_beside_out(tmp_path) == []


def test_a_failed_clean_up_stops_neither_a_push_nor_the_next_build(hub, build, tmp_path, monkeypatch):
    def in_use(*_, **__):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    build(TWO)
    with monkeypatch.context() as patched:
        patched.setattr(os, "rmdir", in_use)
        assert build({"a": raw()}, "--push", "--repo-id", "evalstate/x")[0] == 0
        assert contents(tmp_path / "out").items() <= hub.repos["evalstate/x"].files.items()
        assert left_beside_out(tmp_path)
    assert build({"a": raw()})[0] == 0
    assert left_beside_out(tmp_path) == []


def test_a_rebuild_drops_the_files_of_runs_that_are_gone(build, tmp_path):
    build(TWO)
    assert (tmp_path / "out/igcv.csv").exists()
    assert build({"a": raw()})[0] == 0
    assert set(contents(tmp_path / "out")) == {
        "manifest.json",
        *json.loads((tmp_path / "out/manifest.json").read_text())["files"],
    }
    assert not (tmp_path / "out/igcv.csv").exists()


@pytest.mark.parametrize(
    ("previous", "mine"),
    [(False, "notes.txt"), (False, "manifest.json"), (True, "plots/mine.png"), (True, "README.md")],
)
def test_a_users_file_is_never_touched(build, computed, tmp_path, previous, mine):
    if previous:
        build(TWO)
    (tmp_path / "out").mkdir(exist_ok=True)
    (tmp_path / "out" / mine).write_text("mine")
    before = contents(tmp_path / "out")
    computed.clear()
    status, said = build({"c": raw(seed=9)})
    assert (status, mine in said, computed) == (2, True, [])
    assert contents(tmp_path / "out") == before


def test_a_file_added_during_the_build_is_kept(build, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    summarise = workers.summarise
    monkeypatch.setattr(
        workers, "summarise", lambda *block: (tmp_path / "out/late").touch() or summarise(*block)
    )
    assert build(TWO)[0] == 2
    assert list(contents(tmp_path / "out")) == ["late"]


@pytest.mark.parametrize("out", [".", "..", "runs.json"])
def test_out_cannot_be_the_working_folder_or_a_file(build, tmp_path, out):
    assert build(TWO, "--out", out)[0] == 2
    assert list(contents(tmp_path)) == ["runs.json"]


CLUTTER = [
    ".DS_Store",
    "data/.DS_Store",
    "data/._runs.parquet",
    "plots/Thumbs.db",
    "desktop.ini",
    "source/selftrain/__pycache__/cli.cpython-311.pyc",
]
CHECKPOINTS = [".ipynb_checkpoints/mine-checkpoint.ipynb", "source/.ipynb_checkpoints/mine-checkpoint.ipynb"]


def test_clutter_breaks_neither_verifying_nor_rebuilding_and_checkpoints_are_kept(cli, build, tmp_path):
    build({"a": raw()})
    clean = contents(tmp_path / "out")
    for name in CLUTTER + CHECKPOINTS:
        (tmp_path / "out" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "out" / name).write_text("mine")
    status, said = cli("--verify", "out")
    assert (status, [name for name in CLUTTER + CHECKPOINTS if name in said]) == (0, [])
    assert build({"a": raw()})[0] == 0
    assert contents(tmp_path / "out") == clean | dict.fromkeys(CHECKPOINTS, b"mine")


@pytest.mark.parametrize("name", ["mine.ipynb", "__pycache__/mine.ipynb", "my_desktop.ini", "Thumbs.db/x"])
def test_what_only_looks_like_clutter_is_the_users(build, tmp_path, name):
    (tmp_path / "out" / name).parent.mkdir(parents=True)
    (tmp_path / "out" / name).touch()
    status, said = build(TWO)
    assert (status, name in said) == (2, True)


def test_an_unwritable_parent_is_named_before_computing(build, computed, tmp_path, read_only):
    (tmp_path / "shared/mine").mkdir(parents=True)
    with read_only(tmp_path / "shared"):
        status, said = build(TWO, "--out", "shared/mine")
    assert (status, computed, ".selftrain" in said) == (2, [], False)
    assert f"such as {tmp_path / 'shared/mine/dataset'}" in said


def test_a_mount_point_is_refused_before_computing(build, computed, tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path / "out")
    status, said = build(TWO)
    assert (status, computed, "mount point" in said) == (2, [], True)


def test_a_tilde_is_the_home_folder(cli, build, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):  # Windows reads the second
        monkeypatch.setenv(name, str(tmp_path / "home"))
    assert build({"a": raw()}, "--out=~/x", "--cache-dir=~/kept")[0] == cli("--verify=~/x")[0] == 0
    assert {"x", "kept"} <= {path.name for path in (tmp_path / "home").iterdir()}
    assert not (tmp_path / "~").exists()


def test_no_output_encoding_causes_a_traceback(hub, build, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert build({"a": raw()}, "--out", "数据", "--push", "--dry-run", "--repo-id", "evalstate/x")[0] == 0
    stream.flush()
    assert rb"\u6570\u636e" in stream.buffer.getvalue()
