"""A push of the same runs with other data says why they differ, and by how much."""

import math
import os
import platform
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from selftrain.gaps import column_gaps
from selftrain.manifest import Manifest
from selftrain.publisher import Target, publish
from selftrain.verifier.values import RELATIVE
from tests.support.cases import alter, command, contents, raw, rehash, rewrite, write
from tests.support.pushes import REPO

RUNS = {"a": raw(n=60, igcv=True, trials=4), "b": raw(n=20)}
DRY_RUN = ("--push", "--dry-run", "--repo-id", REPO)


@pytest.fixture
def out(hub, build, tmp_path):
    """A build of RUNS, which the repo holds."""
    assert build(RUNS)[0] == 0
    hub.create(REPO, contents(tmp_path / "out"))
    return tmp_path / "out"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the kernel named is for x86")
def test_another_processors_kernel_is_named_with_the_size_of_its_effect(out):
    flags = ["--configs", write(out.parent / "runs.json", RUNS), "--no-cache", *DRY_RUN]
    environment = os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}
    said = subprocess.run(command(*flags), env=environment, capture_output=True, text=True, check=True).stdout
    assert "No run is added, changed or dropped.\nYet the data differ" in said
    assert re.search(r"\n  blas: .*, now .*Nehalem", said)
    assert 0 < float(re.search(r"largest change in a float is (\S+),", said)[1]) < RELATIVE
    assert "more than digits" not in said


@pytest.mark.parametrize("sign", [1, -1], ids=["a rise", "a fall"])
def test_the_largest_change_and_every_other_kind_of_change_are_named(out, capsys, sign):
    environment = Manifest.read(out).environment
    alter(out, "trials", "risk", change=lambda risk: risk + 3e-9 * max(1, risk))
    alter(out, "igcv", "igcv", change=lambda value: value + sign * 2e-7 * max(1, value))
    alter(out, "trajectories", "sim_std", change=lambda _: None)
    alter(out, "selection", "t_star_true", change=lambda t: t + 1)
    rewrite(out, "stopping", pq.read_table(out / "data/stopping.parquet")[1:])
    rewrite(out, "runs", pq.read_table(out / "data/runs.parquet").drop_columns("kappa"))
    rehash(out, environment=environment | {"cpu": "another"})
    publish(out, Target(REPO))
    assert (
        f"The two builds differ in:\n  cpu: {environment['cpu']}, now another\n"
        "The largest change in a float is 2e-07, in igcv.igcv (relative, or absolute for a value under 1).\n"
        "These differ by more than digits:\n"
        "  trajectories.sim_std in 1 of 8 rows\n"
        "  selection.t_star_true in 1 of 2 rows\n"
        "  stopping had 2 rows, and has 1\n"
        "  runs.kappa is gone\n"
    ) in capsys.readouterr().out


def test_a_change_in_a_negative_value_is_relative_to_its_size():
    (gaps,) = column_gaps(pa.table({"x": [-4.0, None, 1.0, None]}), pa.table({"x": [-5.0, None, None, 1.0]}))
    assert (gaps.gap.tolist(), gaps.size.tolist()) == ([1, 0, math.inf, math.inf], [4, 0, 1, 0])


@pytest.mark.usefixtures("out")
def test_runs_in_another_order_have_the_same_values(build):
    said = build(dict(reversed(RUNS.items())), *DRY_RUN)[1]
    assert "the same kind of processor.\nEvery run has the same values as before.\n" in said


@pytest.mark.usefixtures("out")
@pytest.mark.parametrize("runs", [RUNS, RUNS | {"c": raw()}], ids=["the same data", "a run added"])
def test_nothing_is_said_when_there_is_nothing_to_explain(build, runs):
    status, said = build(runs, *DRY_RUN)
    assert (status, "Yet the data differ" in said) == (0, False)
