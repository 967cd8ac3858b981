"""From the command line to the stand-in Hub and back, and the card that goes with it."""

import os
import re
import runpy
import subprocess

import pyarrow.parquet as pq
import pytest
from matplotlib import pyplot

from selftrain import project
from selftrain.configs import read_runs
from selftrain.manifest import digest
from selftrain.tables.layouts import LAYOUTS
from tests.support.cases import command, contents, raw
from tests.support.standin import READ_TOKEN, WRITE_TOKEN


def run_code_blocks(folder, monkeypatch):
    monkeypatch.chdir(folder)
    pyplot.switch_backend("agg")
    blocks, names = (
        re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.DOTALL),
        {},
    )
    for block in blocks:
        exec(block, names)
    assert len(pyplot.gca().lines) == 2
    pyplot.close("all")
    published = names["curves"].query(re.search(r"run_id == '.*'", blocks[0])[0])
    assert names["rows"].sim_risk.tolist() == published.sim_risk.tolist()
    return len(blocks)


def test_push_over_the_earlier_release_then_load_verify_and_run_the_card(
    hub, cli, reduced, tmp_path, monkeypatch
):
    from datasets import load_dataset

    repo = project.OFFICIAL_REPO
    hub.create(repo, {"README.md": b"old", "trajectories.csv": b"run_id,t\n", "generator.py": b"pass"})
    flags = ["--configs", reduced / "configs.json", "--cache-dir", reduced.parent / "cache"]
    status, said = cli(*flags, "--push", "--repo-id", repo)
    assert (status, "generator.py" in said, "/commit/" in said) == (0, True, True)
    assert contents(tmp_path / "out").items() <= hub.repos[repo].files.items()
    assert WRITE_TOKEN not in said
    assert not any(WRITE_TOKEN.encode() in content for content in contents(tmp_path).values())
    assert load_dataset(repo, "igcv")["train"].to_list() == pq.read_table("out/data/igcv.parquet").to_pylist()
    assert cli("--verify", repo, "--only", "u_shape*")[0] == 0
    assert run_code_blocks(tmp_path / "out", monkeypatch) == 5


@pytest.mark.usefixtures("hub")
def test_the_card_of_a_custom_build_runs_in_its_folder(build, tmp_path, monkeypatch):
    assert build({"my-run_1.5": raw(n=20, igcv=True, ridge=0.1, trials=2)})[0] == 0
    assert project.OFFICIAL_REPO not in (tmp_path / "out/README.md").read_text("utf-8")
    assert run_code_blocks(tmp_path / "out", monkeypatch) == 4


@pytest.mark.parametrize("token", ["", READ_TOKEN])
def test_write_access_is_checked_before_any_computing(hub, cli, tmp_path, monkeypatch, token):
    hub.create(project.OFFICIAL_REPO)
    monkeypatch.setenv("HF_TOKEN", token)
    status, said = cli("--push")
    assert (status, "token" in said) == (3, True)
    assert list(tmp_path.iterdir()) == []


def test_the_pages_show_every_figure_and_column(reduced):
    card, report = ((reduced / name).read_text("utf-8") for name in ("README.md", "REPORT.md"))
    figures = {path.name for path in (reduced / "plots").iterdir()}
    assert set(re.findall(r"\]\(plots/(.*)\)", report)) == figures
    # With so few trials, some runs feed no finding.
    assert figures - {"other_runs.png"} == {path.name for path in (project.ROOT / "plots").iterdir()}
    assert all(f"| `{column.name}` |" in card for layout in LAYOUTS.values() for column in layout.columns)
    assert "](REPORT.md)" in card
    assert not re.search(r"\b(nan|None|inf)\b", card + report)


def test_the_pages_do_not_rest_on_docstrings_or_assertions(build, tmp_path):
    build({"a": raw(experiment="u_shape", n=500, trials=1000)})
    python, *rest = command("--configs", "runs.json", "--out", "stripped", "--no-cache")
    subprocess.run([python, "-OO", *rest], check=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert contents(tmp_path / "stripped") == contents(tmp_path / "out")


def test_the_committed_card_can_be_read_in_a_minute():
    card = (project.ROOT / "dataset_card/README.md").read_text("utf-8").split("\n---\n", 1)[1]
    first_screen = card.split("\n## ")[0]
    assert len(re.sub(r"<details>.*?</details>", "", card, flags=re.DOTALL).split()) <= 1500
    assert 5 <= first_screen.count("\n- **") <= 7


def test_the_catalogue_keeps_every_run_of_release_1():
    """The digest is of release 1's ids and settings, without the fields that say how a run is measured."""
    fields = {"n", "p", "covariance", "signal", "T", "sigma", "n_fresh", "pseudo_label_sigma", "ridge"}
    fields |= {"design", "covariates", "igcv", "experiment"}
    runs = list(read_runs(project.CONFIGS).items())[:1138]
    settings = {run_id: run.model_dump(mode="json", include=fields) for run_id, run in runs}
    assert digest(settings)[:16] == "af57809357264b06"
    assert all(run.ridge_fresh is run.covariance_fresh is None and run.keep_share == 1 for _, run in runs)


def test_the_committed_card_and_plots_are_not_stale():
    refresh = runpy.run_path(str(project.ROOT / "dataset_card/refresh.py"))
    assert refresh["STAMP"].read_text().strip() == refresh["inputs_digest"](), (
        "run python dataset_card/refresh.py"
    )
