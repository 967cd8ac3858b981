"""`--verify`."""

import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

from selftrain.cli import main
from selftrain.manifest import FORMAT_VERSION, Manifest
from selftrain.tables.layouts import LAYOUTS
from tests.support.cases import (
    alter,
    command,
    contents,
    power_law,
    raw,
    rehash,
    released,
    rewrite,
    spiked,
    write,
)

RUNS = {
    "spikes": raw(covariance=spiked(25, 5), signal=[1, 1], trials=200),
    "power": raw(covariance=power_law(2), n=300, trials=3),
    "ridge": raw(covariance=spiked(1e6), n=300, ridge=0.1, trials=3),
    "stop": raw(n=200, igcv=True, trials=4),
    "steep": raw(covariance=power_law(3), igcv=True, trials=4),
    "flat": raw(n=30, rho=0.5, sigma=0, igcv=True, trials=4),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    assert (
        main(
            ["--configs", str(write(folder / "runs.json", RUNS)), "--out", str(folder / "out"), "--no-cache"]
        )
        == 0
    )
    return folder / "out"


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def as_if_other_code_made_it(folder):
    (folder / "source/selftrain/__init__.py").write_text("")
    rehash(folder)
    return folder


@pytest.fixture(params=[1, 2, 3, "ours", "other code"])
def any_format(request, tmp_path):
    """A dataset of each format. Today's comes twice: with this code in source/, and with other code."""
    if isinstance(request.param, int):
        return released(request.param, tmp_path / "out")
    out = request.getfixturevalue("out")
    return out if request.param == "ours" else as_if_other_code_made_it(out)


def test_an_untouched_build_verifies_without_the_cache(cli, out, tmp_path):
    status, said = cli("--verify", out)
    assert (status, "6 of 6 runs" in said, "card and checks table follow" in said) == (0, True, True)
    assert said.endswith("Checked by hash alone: the figures.\n")
    assert "1 of 6 runs" in cli("--verify", out, "--only", "stop")[1]
    assert not (tmp_path / "cache").exists()


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the kernel named is for x86")
def test_it_verifies_under_another_blas_kernel(original):
    done = subprocess.run(command("--verify", original), env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"})
    assert done.returncode == 0


def test_a_changed_file_fails_its_hash(cli, out):
    (out / "plots/runs_1.png").write_bytes(b"")
    status, said = cli("--verify", out)
    assert (status, "plots/runs_1.png" in said) == (1, True)


@pytest.mark.parametrize(
    ("name", "column", "row"),
    [
        ("trajectories", "sim_risk", 1),
        ("trajectories", "sim_B_se", 1),
        ("igcv", "igcv", 1),
        ("selection", "gain", 0),
        ("trials", "risk", 5),
        ("directions", "sim_survival", 2),
        ("checks", "observed", 0),
        ("stopping", "risk", 1),
        ("selection", "tuned_ridge_risk", 0),
        ("trajectories", "closed_form_B", 1),
    ],
)
def test_one_altered_value_is_caught_though_the_manifest_matches(cli, out, name, column, row):
    alter(out, name, column, row)
    status, said = cli("--verify", out)
    assert (status, column in said) == (1, True)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("igcv.csv", b",200,", b",201,"),
        ("README.md", b"6 simulated", b"7 simulated"),
        ("REPORT.md", b"6 runs", b"7 runs"),
    ],
)
def test_an_altered_csv_or_card_is_caught_too(cli, out, name, old, new):
    (out / name).write_bytes((out / name).read_bytes().replace(old, new, 1))
    rehash(out)
    assert cli("--verify", out)[0] == 1


@pytest.mark.parametrize("page", ["README.md", "REPORT.md"])
@pytest.mark.parametrize("change", [lambda lines: [*lines, b"More.\n"], lambda lines: lines[:-1]])
def test_a_page_that_is_longer_or_shorter_is_caught(cli, out, page, change):
    lines = (out / page).read_bytes().splitlines(keepends=True)
    (out / page).write_bytes(b"".join(change(lines)))
    rehash(out)
    status, said = cli("--verify", out, "--only", "flat")
    assert (status, f"{page} differs from its tables" in said) == (1, True)


@pytest.mark.parametrize("copy", ["trajectories.csv", "data/default/trajectories.parquet"])
def test_a_copy_of_a_table_may_not_differ_in_a_last_bit(cli, out, copy):
    is_csv = copy.endswith(".csv")
    table = pq.read_table(out / ("data/trajectories.parquet" if is_csv else copy))
    risks = np.nextafter(table["sim_risk"].to_numpy(), np.inf)
    table = table.set_column(table.column_names.index("sim_risk"), "sim_risk", pa.array(risks))
    (csv.write_csv if is_csv else pq.write_table)(table, out / copy)
    rehash(out)
    status, said = cli("--verify", out)
    assert (status, f"{copy} is not its" in said, "sim_risk" in said) == (1, True, True)


@pytest.mark.parametrize("other_code", [False, True])
def test_the_checks_cover_the_runs_that_are_not_recomputed(cli, out, other_code):
    alter(as_if_other_code_made_it(out) if other_code else out, "trajectories", "sim_risk", 1)
    status, said = cli("--verify", out, "--only", "stop")
    assert (status, "the results fail their checks" in said) == (1, True)


def test_a_release_tag_that_is_not_the_datas_is_caught(cli, any_format):
    rehash(any_format, release="data-000000000000")
    status, said = cli("--verify", any_format)
    assert (status, "release tag is not that of the data:\n  data-000000000000" in said) == (1, True)


@pytest.mark.parametrize(("share", "status"), [(0.5, 0), (2, 1)])
@pytest.mark.parametrize(
    ("name", "column", "of_risk"),
    [("trajectories", "sim_risk", 1e-9), ("trajectories", "sim_se", 1e-9), ("igcv", "igcv", 1e-6)],
)
def test_a_value_may_be_off_by_the_documented_tolerance_and_no_more(
    cli, tmp_path, name, column, of_risk, share, status
):
    """The format is an older one, so that the checks cannot catch what the comparison misses."""
    old = released(3, tmp_path / "out")
    run_id = pq.read_table(old / f"data/{name}.parquet")["run_id"][0].as_py()
    curve = pq.read_table(old / "data/trajectories.parquet", filters=[("run_id", "=", run_id)])
    risk = max(curve["sim_risk"].to_pylist())
    alter(old, name, column, change=lambda value: value + share * (1e-6 * value + of_risk * risk))
    found, said = cli("--verify", old, "--only", run_id)
    assert (found, f"{name}.{column}" in said) == (status, bool(status))


def test_a_default_split_that_is_not_its_table_is_caught(cli, out):
    shutil.copy(out / "data/default/igcv.parquet", out / "data/default/selection.parquet")
    rehash(out)
    status, said = cli("--verify", out)
    assert (status, "data/default/selection.parquet" in said) == (1, True)


def test_each_lost_file_is_named_though_the_manifest_matches(cli, any_format):
    manifest = Manifest.read(any_format)
    names = [name for name in manifest.files if not name.startswith("source/")]
    assert {"README.md", "igcv.csv", "data/directions.parquet"} < {*names}
    for name in names:
        saved = (any_format / name).read_bytes()
        (any_format / name).unlink()
        rehash(any_format)
        status, said = cli("--verify", any_format, "--only", "spikes")  # a run with no rows in some tables
        assert (status, said.endswith(f"files are missing:\n  {name}\n")) == (1, True), said
        (any_format / name).write_bytes(saved)
        manifest.write(any_format)


@pytest.mark.parametrize("lost", ["plots", "source"])
def test_a_lost_folder_is_named(cli, any_format, lost):
    shutil.rmtree(any_format / lost)
    rehash(any_format)
    status, said = cli("--verify", any_format)
    assert (status, f"files are missing:\n  {lost}/" in said) == (1, True)


def test_figures_cannot_be_dropped_together_with_their_links(cli, any_format):
    shutil.rmtree(any_format / "plots")
    for page in any_format.glob("*.md"):
        page.write_bytes(re.sub(rb"!\[.*", b"", page.read_bytes()))
    rehash(any_format)
    status, said = cli("--verify", any_format)
    assert (status, "these pages show none" in said) == (1, True)


def test_a_module_lost_from_our_own_source_is_named(cli, out):
    (out / "source/selftrain/build.py").unlink()
    rehash(out)
    status, said = cli("--verify", out)
    assert (status, said.endswith("missing:\n  source/selftrain/build.py\n")) == (1, True)


def test_a_column_lost_from_every_copy_is_named(cli, any_format):
    table = pq.read_table(any_format / "data/trajectories.parquet")
    rewrite(any_format, "trajectories", table.drop_columns("sim_risk"))
    status, said = cli("--verify", any_format)
    assert (status, "sim_risk is missing" in said) == (1, True)


def test_a_column_lost_from_any_one_file_is_named(cli, any_format):
    for path in [*any_format.glob("data/**/*.parquet"), *any_format.glob("*.csv")]:
        saved = path.read_bytes()
        table = csv.read_csv(path) if path.suffix == ".csv" else pq.read_table(path)
        lost = max(table.column_names, key=lambda name: table[name].null_count)
        (csv.write_csv if path.suffix == ".csv" else pq.write_table)(table.drop_columns(lost), path)
        rehash(any_format)
        status, said = cli("--verify", any_format)
        assert (status, path.name in said, f"{lost} is missing" in said) == (1, True, True), said
        path.write_bytes(saved)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda table: table.append_column("note", table["t"]), "note does not belong"),
        (lambda table: table.append_column("t", table["t"]), "t should be one column of int64"),
        (
            lambda table: table.set_column(2, "t", table["t"].cast("string")),
            "t should be one column of int64",
        ),
    ],
)
def test_an_added_or_retyped_column_is_named(cli, out, change, fault):
    rewrite(out, "trials", change(pq.read_table(out / "data/trials.parquet")))
    status, said = cli("--verify", out)
    assert (status, fault in said) == (1, True)


def test_a_dataset_cannot_pass_for_one_of_a_format_with_fewer_files_or_columns(cli, out):
    for version, fault in [
        (1, "no such files for these runs:\n  REPORT.md"),
        (2, "theory_gain does not belong"),
    ]:
        rehash(out, format_version=version)
        status, said = cli("--verify", out)
        assert (status, fault in said) == (1, True), said


def test_no_column_is_marked_for_a_format_that_is_yet_to_come():
    for layout in LAYOUTS.values():
        assert layout.schema_in(FORMAT_VERSION) == layout.schema


def test_added_files_are_named_and_added_code_fails(cli, out):
    (out / "notes.txt").touch()
    status, said = cli("--verify", out)
    assert (status, "notes.txt" in said) == (0, True)
    (out / "source/selftrain/extra.py").touch()
    assert cli("--verify", out)[0] == 1


def test_after_a_download_only_the_users_own_files_are_named(cli, hub, original, tmp_path):
    from huggingface_hub import snapshot_download

    hub.create("evalstate/small", contents(original))
    out = Path(snapshot_download("evalstate/small", repo_type="dataset", local_dir=tmp_path / "fetched"))
    assert (out / ".cache/huggingface").is_dir() and (out / ".gitattributes").is_file()
    assert "Not part of" not in cli("--verify", out)[1]
    for name in [".git/HEAD", "notes.txt", "plots/mine.png", *(f".venv/lib/{i}.py" for i in range(30))]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).touch()
    status, said = cli("--verify", out)
    assert (status, said.endswith("not checked:\n  .venv/\n  notes.txt\n  plots/mine.png\n")) == (0, True)


def test_the_datasets_code_is_never_run(cli, out):
    (out / "source/selftrain/__init__.py").write_text("open('ran', 'w')")
    rehash(out)
    status, said = cli("--verify", out)
    assert (status, (out.parent / "ran").exists()) == (0, False)
    assert said.endswith("by hash alone: the figures, README.md, REPORT.md, the checks table, source/.\n")


def test_another_sampler_version_names_the_package_to_install(cli, out):
    rehash(out, sampler_version=99, package_version="9.9")
    status, said = cli("--verify", out)
    assert (status, "install selftrain 9.9" in said) == (2, True)


def test_a_manifest_cannot_reach_outside_its_folder(cli, out):
    manifest = json.loads((out / "manifest.json").read_text())
    write(out / "manifest.json", manifest | {"files": {"../secret": "0"}})
    assert cli("--verify", out)[0] == 2
