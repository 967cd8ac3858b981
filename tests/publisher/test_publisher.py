"""Pushing and downloading, through the real Hugging Face clients, against the stand-in Hub."""

import json

import datasets
import pytest
from pydantic import BaseModel

from selftrain.configs import expanded
from selftrain.configs.fields import Spiked
from selftrain.errors import HubError
from selftrain.manifest import Manifest
from selftrain.project import OFFICIAL_REPO
from selftrain.publisher import Target, download, plan, preflight, publish
from tests.support.cases import config
from tests.support.pushes import CARD, EARLIER, MORE_RUNS, REPO, RUNS, assert_refused, read, release, stored
from tests.support.standin import Reply


def test_a_first_push_is_one_tagged_commit_of_the_listed_files(hub, tiny_build, capsys):
    folder = tiny_build()
    expected = read(folder)
    (folder / "notes.txt").write_text("mine")
    preflight(Target(REPO), RUNS)
    assert hub.writes == []
    publish(folder, Target(REPO, tag="v1"))
    repo = hub.repos[REPO]
    assert stored(repo) == expected
    assert hub.writes.count("commit") == 1
    assert repo.tags == {release(RUNS): repo.head, "v1": repo.head}
    assert not repo.private
    assert f"{hub.url}/datasets/{REPO}/commit/{repo.head}" in capsys.readouterr().out


def test_load_dataset_returns_each_pushed_release(hub, tiny_build):
    publish(tiny_build(), Target(REPO))
    publish(tiny_build(MORE_RUNS), Target(REPO))
    for streaming in (False, True):
        for revision, runs in ((None, MORE_RUNS), (release(RUNS), RUNS)):
            rows = datasets.load_dataset(REPO, revision=revision, streaming=streaming)["trajectories"]
            assert [row["run_id"] for row in rows] == list(runs)


@pytest.mark.parametrize("xet", [False, True])
@pytest.mark.parametrize("create_pr", [False, True])
def test_an_unchanged_push_writes_nothing(hub, repo, tiny_build, capsys, create_pr, xet):
    hub.xet_only = xet
    publish(tiny_build(), Target(REPO, create_pr=create_pr))
    assert hub.writes == []
    assert "nothing to commit" in capsys.readouterr().out


@pytest.mark.parametrize("xet", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "change"),
    [
        ("README.md", CARD + b"A colleague's words.\n", "edited"),
        ("data/trajectories.parquet", b"other", "edited"),
        ("trajectories.csv", None, "deleted"),
    ],
    ids=["card", "large file", "deletion"],
)
def test_a_change_made_on_the_hub_is_named_and_kept_unless_overwritten(
    hub, repo, tiny_build, xet, name, content, change
):
    hub.xet_only = xet
    repo.commit({name: content})
    for target in (Target(REPO), Target(REPO, create_pr=True), Target(REPO, dry_run=True)):
        assert_refused(hub, tiny_build, target, RUNS, f"published:\n  {name} was {change}\n.*--overwrite")
    publish(tiny_build(), Target(REPO, overwrite=True))
    assert stored(repo) == read(tiny_build())


def test_a_file_added_on_the_hub_is_not_replaced_by_a_new_file_of_the_build(hub, repo, tiny_build):
    repo.commit({"REPORT.md": b"theirs"})
    with pytest.raises(HubError, match=r"REPORT\.md was added"):
        publish(tiny_build(extra={"REPORT.md": b"ours"}), Target(REPO))
    assert hub.writes == []


def test_a_new_field_at_its_default_redefines_nothing(hub, tiny_build, capsys):
    older = {
        run_id: {k: v for k, v in run.items() if k not in ("keep_share", "rules")}
        for run_id, run in RUNS.items()
    }
    repo = hub.create(REPO, read(tiny_build(older)))
    preflight(Target(REPO), RUNS)
    publish(tiny_build(), Target(REPO))
    assert stored(repo) == read(tiny_build())
    assert "anew" not in capsys.readouterr().out


@pytest.mark.parametrize(("shift", "redefined"), [(0.5, []), (2.0, ["a: covariance"])])
def test_a_new_field_inside_an_object_redefines_a_run_unless_at_its_default(monkeypatch, shift, redefined):
    class LaterSpiked(Spiked):
        shift: float = 0.5

    class Later(BaseModel):
        covariance: LaterSpiked

    monkeypatch.setattr(plan, "parse_config", Later.model_validate)
    later = RUNS | {"a": RUNS["a"] | {"covariance": RUNS["a"]["covariance"] | {"shift": shift}}}
    changes = plan.run_changes(RUNS, later)
    assert (changes.redefined, changes.remeasured) == (redefined, [])


def test_a_spectrum_as_release_2_wrote_it_is_the_same_run(hub, tiny_build):
    spectrum = {"kind": "spectrum", "eigenvalues": [4.0, 3.0, 2.0, 1.0]}
    runs = expanded({"a": config(n=2, covariance=spectrum)})
    repo = hub.create(REPO, read(tiny_build({"a": runs["a"] | {"covariance": spectrum}})))
    publish(tiny_build(runs), Target(REPO))
    assert stored(repo) == read(tiny_build(runs))


def test_a_published_run_that_is_refused_today_still_gets_its_defaults(hub, tiny_build):
    refused = {k: v for k, v in RUNS["a"].items() if k != "keep_share"} | {"trials": 0}
    repo = hub.create(REPO, read(tiny_build(RUNS | {"a": refused}, version="1.0.0")))
    publish(tiny_build(), Target(REPO))
    assert stored(repo) == read(tiny_build())


def test_only_a_newer_version_may_measure_a_run_anew_and_none_may_change_it(hub, tiny_build, capsys):
    repo = hub.create(REPO, read(tiny_build(version="1.9.0")))
    anew = RUNS | expanded({"a": config(n=10, trials=7, seed=9, engine="dense")})
    for runs, version, match in [
        (anew, "1.9.0", "newer than 1.9.0"),
        (anew, "1.8.0", "newer than 1.9.0"),
        (RUNS | expanded({"a": config(n=10, T=9, seed=9)}), "1.10.0", "redefined:\n  a: T\n"),
        ({"a": RUNS["a"]}, "1.10.0", "dropped"),
    ]:
        with pytest.raises(HubError, match=match):
            publish(tiny_build(runs, version=version), Target(REPO))
    preflight(Target(REPO), anew)
    publish(tiny_build(anew, version="1.10.0"), Target(REPO))
    assert "Runs measured anew (1):\n  a: trials, seed, engine" in capsys.readouterr().out
    assert stored(repo, release(RUNS)) == read(tiny_build(version="1.9.0"))
    assert stored(repo, release(anew)) == read(tiny_build(anew, version="1.10.0"))


def test_a_push_deletes_only_what_a_build_wrote(hub, tiny_build, capsys):
    repo = hub.create(REPO, read(tiny_build(extra={"plots/old.png": b"png"})) | {"notes.md": b"mine"})
    publish(tiny_build(), Target(REPO))
    assert stored(repo) == read(tiny_build()) | {"notes.md": b"mine"}
    assert "not part of this build:\n  notes.md" in capsys.readouterr().out


def test_a_new_card_leaves_the_release_tag_in_place(repo, tiny_build):
    first = repo.head
    publish(tiny_build(extra={"README.md": CARD + b"Reworded.\n"}), Target(REPO))
    assert repo.head != first
    assert repo.tags == {release(RUNS): first}


def test_the_earlier_release_is_tagged_and_then_loses_only_what_its_card_lists(hub, tiny_build, capsys):
    scripts = ["linear_selftrain.py", "run_synthetic.py", "validate_theory.py"]
    listed = sorted([*scripts, *(f"plots/{i}.png" for i in range(25))])
    others = ["logo.png", "mine/run_synthetic.py", "plots/mine/a.png", "plots/notes.txt", "simulate.py"]
    earlier = EARLIER | dict.fromkeys([*listed, *others, "plots/redrawn.png"], b"earlier")
    repo = hub.create(OFFICIAL_REPO, earlier)
    folder = tiny_build(extra={"plots/redrawn.png": b"new"})
    preflight(Target(OFFICIAL_REPO), RUNS)
    for dry_run in (True, False):
        publish(folder, Target(OFFICIAL_REPO, dry_run=dry_run))
        out = capsys.readouterr().out
        assert "\n  ".join(["Files to delete (28):", *listed]) in out
        assert "\n  ".join(["not part of this build:", *others]) in out
    assert [route for route in hub.writes if route in ("tag", "commit")] == ["tag", "commit", "tag"]
    assert stored(repo, "earlier-release") == earlier
    assert stored(repo) == dict.fromkeys(others, b"earlier") | read(folder)


def test_the_earlier_releases_names_are_anyones_after_the_first_push(hub, tiny_build):
    mine = {"run_synthetic.py": b"mine", "plots/mine.png": b"mine"}
    repo = hub.create(OFFICIAL_REPO, read(tiny_build()) | mine)
    publish(tiny_build(MORE_RUNS), Target(OFFICIAL_REPO))
    assert stored(repo) == read(tiny_build(MORE_RUNS)) | mine


def test_the_earlier_release_stays_if_it_cannot_be_tagged(hub, tiny_build):
    repo = hub.create(OFFICIAL_REPO, EARLIER)
    hub.fail("tag", 403)
    with pytest.raises(HubError, match="Nothing was committed"):
        publish(tiny_build(), Target(OFFICIAL_REPO))
    assert stored(repo) == EARLIER


def test_an_earlier_release_edited_since_its_tag_gets_a_second_tag(hub, tiny_build):
    repo = hub.create(OFFICIAL_REPO, EARLIER)
    first = repo.tags["earlier-release"] = repo.head
    edited = repo.commit({"README.md": b"# Edited\n"})
    publish(tiny_build(), Target(OFFICIAL_REPO))
    assert repo.tags == {
        "earlier-release": first,
        f"earlier-release-{edited[:7]}": edited,
        release(RUNS): repo.head,
    }


def test_private_creates_a_private_repo(hub, tiny_build):
    publish(tiny_build(), Target(REPO, private=True))
    publish(tiny_build(MORE_RUNS), Target(REPO, private=True))
    assert hub.repos[REPO].private
    assert stored(hub.repos[REPO]) == read(tiny_build(MORE_RUNS))


@pytest.mark.parametrize("later", [RUNS, MORE_RUNS], ids=["same data", "new data"])
def test_a_pull_request_leaves_main_alone_and_is_tagged_by_a_later_push(hub, tiny_build, capsys, later):
    repo = hub.create(REPO)
    for _ in range(2):
        publish(tiny_build(), Target(REPO, create_pr=True))
        assert f"{REPO}/discussions/1" in capsys.readouterr().out
    assert (stored(repo), repo.tags, len(repo.pulls)) == ({}, {}, 1)
    merged = repo.commit(stored(repo, "refs/pr/1"))
    publish(tiny_build(later), Target(REPO))
    assert repo.tags == {release(RUNS): merged, release(later): repo.head}


def test_a_pull_request_needs_no_rights_in_the_repo(hub, tiny_build, capsys):
    repo = hub.create("other/data", read(tiny_build()))
    preflight(Target("other/data", create_pr=True), MORE_RUNS)
    publish(tiny_build(MORE_RUNS), Target("other/data", create_pr=True))
    assert stored(repo, "refs/pr/1") == read(tiny_build(MORE_RUNS))
    assert f"owner should tag {repo.head} as {release(RUNS)}" in capsys.readouterr().out


def test_a_dry_run_shows_the_changes_and_needs_no_token(hub, tiny_build, capsys, monkeypatch):
    hub.create(REPO, read(tiny_build(extra={"plots/old.png": b"old"})))
    monkeypatch.delenv("HF_TOKEN")
    preflight(Target(REPO, dry_run=True), RUNS)
    publish(
        tiny_build(extra={"README.md": CARD + b"More.\n", "plots/new.png": b"new"}),
        Target(REPO, dry_run=True),
    )
    out = capsys.readouterr().out
    assert "Files to add (1):\n  plots/new.png\nFiles to change (2):\n  README.md\n  manifest.json\n" in out
    assert "Files to delete (1):\n  plots/old.png\n" in out
    assert "\nNo run is added, changed or dropped.\n" in out
    assert " # A tiny dataset\n+More.\n" in out
    assert hub.writes == []


def test_a_dry_run_leads_with_the_runs_and_the_tags_and_only_counts_the_source(hub, tiny_build, capsys):
    hub.create(REPO, read(tiny_build(MORE_RUNS)))
    runs = expanded({"a": config(n=10, seed=9), "b": config(n=20, T=9), "d": config(n=40)})
    folder = tiny_build(runs, extra={f"source/{i}.py": b"" for i in range(30)})
    publish(folder, Target(REPO, dry_run=True, overwrite=True, tag="v2"))
    assert capsys.readouterr().out.startswith(
        f"Dry run: nothing is written to {REPO}.\n"
        "Runs added (1):\n  d\n"
        "Runs measured anew (1):\n  a: seed\n"
        "Runs redefined (1):\n  b: T\n"
        "Runs dropped (1):\n  c\n"
        f"The present release would be tagged {release(MORE_RUNS)}.\n"
        f"This build would be tagged {release(runs)} and v2.\n"
        "Files to add (30):\n  30 in source/\n"
        "Files to change (4):\n"
    )


def test_a_dry_run_creates_no_repo_and_no_tag(hub, tiny_build, capsys):
    hub.create(OFFICIAL_REPO, EARLIER)
    publish(tiny_build(), Target(REPO, dry_run=True))
    assert "would be created" in capsys.readouterr().out
    publish(tiny_build(), Target(OFFICIAL_REPO, dry_run=True))
    assert "would be tagged earlier-release" in capsys.readouterr().out
    assert hub.writes == []


def test_download_fetches_the_listed_files_of_one_commit_without_a_token(
    hub, repo, tiny_build, tmp_path, monkeypatch
):
    monkeypatch.delenv("HF_TOKEN")
    repo.commit({"notes.md": b"unlisted"})
    hub.fail("resolve", lambda: repo.commit(read(tiny_build(MORE_RUNS))))
    hub.fail("resolve", "drop")
    download(REPO, tmp_path / "new")
    assert read(tmp_path / "new") == read(tiny_build())


def test_download_takes_a_revision_and_leaves_missing_files_absent(repo, tiny_build, tmp_path):
    repo.commit({"trajectories.csv": None})
    download(REPO, tmp_path / "main")
    download(f"{REPO}@{release(RUNS)}", tmp_path / "tagged")
    assert Manifest.read(tmp_path / "main").altered(tmp_path / "main") == ["trajectories.csv"]
    assert read(tmp_path / "tagged") == read(tiny_build())


@pytest.mark.parametrize(
    ("name", "match"),
    [
        ("evalstate/absent", "not on the Hub"),
        (f"{REPO}@v9", "not on the Hub"),
        (OFFICIAL_REPO, "no manifest"),
    ],
)
def test_download_says_what_it_cannot_find(hub, repo, tmp_path, name, match):
    hub.create(OFFICIAL_REPO, EARLIER)
    with pytest.raises(HubError, match=match):
        download(name, tmp_path)


def test_download_refuses_a_manifest_that_points_outside_its_folder(repo, tmp_path):
    manifest = json.loads(repo.files["manifest.json"]) | {"files": {"../outside": "0" * 64}}
    repo.commit({"manifest.json": json.dumps(manifest).encode(), "../outside": b"x"})
    with pytest.raises(HubError, match="no manifest"):
        download(REPO, tmp_path / "into")
    assert read(tmp_path) == {}


def test_listings_are_read_to_their_last_page(hub, repo, tiny_build, capsys):
    hub.page_size = 2
    repo.pulls += ["Fix a typo"] * 3
    for _ in range(2):
        publish(tiny_build(MORE_RUNS), Target(REPO, create_pr=True))
        assert f"{REPO}/discussions/4" in capsys.readouterr().out
    assert (hub.requests.count("pulls"), len(repo.pulls)) == (4, 4)
    hub.requests.clear()
    publish(tiny_build(), Target(REPO))
    assert (hub.requests.count("tree"), hub.writes) == (2 * 5, [])  # ten entries, on main and at its tag


def test_a_private_download_follows_redirects_and_keeps_its_token_from_the_cdn(hub, tiny_build, tmp_path):
    hub.create(REPO, read(tiny_build()), private=True)
    download(REPO, tmp_path)
    assert read(tmp_path) == read(tiny_build())
    assert {"small_file", "large_file"} <= set(hub.requests)


def test_a_csv_file_too_large_to_go_inline_is_uploaded_first(hub, repo, tiny_build):
    hub.most_inline = 5000
    folder = tiny_build(extra={"igcv.csv": b"0.5\n" * 2000})
    inline = {"uploadMode": "regular", "shouldIgnore": False}
    hub.fail("preupload", Reply({"files": [inline | {"path": n} for n in ("igcv.csv", "manifest.json")]}))
    with pytest.raises(HubError, match=r"igcv\.csv is too large to send inline"):
        publish(folder, Target(REPO))
    publish(folder, Target(REPO))
    assert stored(repo) == read(folder)
    assert "shard" in hub.writes
