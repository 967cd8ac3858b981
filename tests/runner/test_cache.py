"""The cache of finished runs: what is reused, and what never is."""

import ast
import errno
import os
import shutil
from pathlib import Path

import pytest

from selftrain import project
from selftrain.runner import environment, workers
from selftrain.runner.environment import without_prose
from tests.support.cases import contents, raw


def test_only_edited_and_corrupt_runs_are_recomputed(build, computed, tmp_path):
    runs = {str(seed): raw(seed=seed, T=0) for seed in (1, 2, 3)}
    build(runs)
    first = contents(tmp_path / "out")
    one, two, three = (tmp_path / "cache").iterdir()
    one.write_bytes(one.read_bytes()[:-1] + b"!")
    shutil.copy(three, two)
    computed.clear()
    build(runs)
    assert (len(computed), contents(tmp_path / "out")) == (2, first)
    computed.clear()
    build(runs | {"2": raw(seed=2, T=1)})
    assert computed == [2]


@pytest.mark.parametrize("changed", ["sampler_code", "numpy", "blas"])
def test_another_environment_does_not_reuse_the_cache(build, computed, monkeypatch, changed):
    build({"a": raw()})
    other = workers.environment() | {changed: "other"}
    monkeypatch.setattr(workers, "environment", lambda: other)
    build({"a": raw()})
    assert computed == [1, 1]


def test_a_read_only_cache_serves_its_runs_and_is_named_when_one_is_missing(
    build, computed, tmp_path, read_only
):
    build({"a": raw()})
    with read_only(tmp_path / "cache"):
        assert build({"a": raw()})[0] == 0
        status, said = build({"a": raw(seed=2)})
    assert (status, computed) == (2, [1])
    assert f"cannot write to the cache {tmp_path / 'cache'}: Permission denied" in said


def test_a_cache_that_refuses_a_file_is_asked_only_once(build, tmp_path, monkeypatch):
    """On Windows a folder's mode says nothing of this, so `tempfile` would go on trying other names."""
    refused, os_open = [], os.open

    def refuse(path, *rest, **options):
        if not Path(path).is_relative_to(tmp_path / "cache"):
            return os_open(path, *rest, **options)
        refused.append(path)
        assert len(refused) < 10
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "open", refuse)
    status, said = build({"a": raw()})
    assert (status, "cannot write to the cache" in said, len(refused)) == (2, True, 1)


SOURCE = '''
"""A module."""
def fit(x, kind):
    """Fit x."""  # quickly
    if kind == "the usual kind":
        raise ValueError(f"bad {kind}")
    for name in "risk bias variance".split():
        x = einsum("ij, jk -> ik", x, x[f"sim_{name}"]) * 0.5
    return x, f"it needs {x} rows, or more"
'''


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"""A module."""', ""),
        ("Fit x.", "Solve."),
        ("quickly", "slowly"),
        ("(x, kind)", "(\n    x,\n    kind,\n)"),
    ],
)
def test_rewording_is_no_change_of_logic(old, new):
    assert old in SOURCE
    assert without_prose(SOURCE.replace(old, new)) == without_prose(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.5", "0.25"),
        ("==", "!="),
        ("usual", "other"),
        ("bad {kind}", "bad {x.pop()}"),
        ("rows, or more", "rows, or fewer"),
        ("ValueError", "StopIteration"),
        ("risk bias", "bias risk"),
        ("-> ik", "-> ki"),
        ("sim_", "theory_"),
        ("    return", "        return"),
    ],
)
def test_any_other_edit_is_a_change_of_logic(old, new):
    assert without_prose(SOURCE.replace(old, new)) != without_prose(SOURCE)


@pytest.mark.parametrize(
    ("name", "counts"),
    [("generator/summary.py", True), ("configs/settings.py", True), ("generator/theory/exact.py", False)],
)
def test_the_key_follows_the_logic_of_the_sampler_and_not_the_theory(tmp_path, monkeypatch, name, counts):
    monkeypatch.setattr(project, "source_files", lambda: {f"selftrain/{name}": tmp_path / "edited.py"})
    keys = []
    for addition in ("", "# a remark\n", "KEPT_TRIALS = 4\n"):
        (tmp_path / "edited.py").write_text((project.PACKAGE / name).read_text("utf-8") + addition, "utf-8")
        keys.append(environment.sampler_code.__wrapped__())
    assert keys[0] == keys[1]
    assert (keys[1] != keys[2]) == counts


def imports_of(path):
    """The dotted names that a module imports, at its top or inside a function."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_sampler_imports_the_theory():
    """If one did, a change to the theory would leave stale runs in the cache."""
    files = [*environment.sampler_files().values(), *(project.PACKAGE / "runner").glob("*.py")]
    imported = {name for path in files for name in imports_of(path)}
    assert "selftrain.generator.engines" in imported
    assert [name for name in imported if "theory" in name.split(".")] == []
