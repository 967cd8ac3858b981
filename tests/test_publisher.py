"""The publisher, through the real Hugging Face clients, against the stand-in Hub."""

import json
import os
import subprocess
import sys
import traceback
from io import BytesIO
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cases import config, format1, raw, write

from selftrain import __version__
from selftrain.configs import expanded
from selftrain.errors import HubError, InputError
from selftrain.manifest import Manifest, digest, sha256
from selftrain.project import OFFICIAL_REPO
from selftrain.publisher import Target, connection, download, preflight, publish, upload
from tests.standin import READ_TOKEN, WRITE_TOKEN, Reply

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


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The waits between retries, which are recorded and not sat through."""
    recorded = []
    monkeypatch.setattr(connection, "sleep", recorded.append)
    return recorded


@pytest.fixture
def build(tmp_path_factory):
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
def repo(hub, build):
    """A repo that holds a tagged release of RUNS."""
    repo = hub.create(REPO, read(build()))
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


def assert_refused(hub, build, target, runs, match):
    """Both before computing and when pushing, with nothing written."""
    with pytest.raises(HubError, match=match):
        preflight(target, runs)
    with pytest.raises(HubError, match=match):
        publish(build(runs), target)
    assert hub.writes == []


# Pushing


def test_a_first_push_is_one_tagged_commit_of_the_listed_files(hub, build, capsys):
    folder = build()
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


def test_load_dataset_returns_each_pushed_release(hub, build):
    publish(build(), Target(REPO))
    publish(build(MORE_RUNS), Target(REPO))
    for streaming in (False, True):
        for revision, runs in ((None, MORE_RUNS), (release(RUNS), RUNS)):
            rows = datasets.load_dataset(REPO, revision=revision, streaming=streaming)["trajectories"]
            assert [row["run_id"] for row in rows] == list(runs)


@pytest.mark.parametrize("xet", [False, True])
@pytest.mark.parametrize("create_pr", [False, True])
def test_an_unchanged_push_writes_nothing(hub, repo, build, capsys, create_pr, xet):
    hub.xet_only = xet
    publish(build(), Target(REPO, create_pr=create_pr))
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
    hub, repo, build, xet, name, content, change
):
    hub.xet_only = xet
    repo.commit({name: content})
    for target in (Target(REPO), Target(REPO, create_pr=True), Target(REPO, dry_run=True)):
        assert_refused(hub, build, target, RUNS, f"published:\n  {name} was {change}\n.*--overwrite")
    publish(build(), Target(REPO, overwrite=True))
    assert stored(repo) == read(build())


def test_a_file_added_on_the_hub_is_not_replaced_by_a_new_file_of_the_build(hub, repo, build):
    repo.commit({"REPORT.md": b"theirs"})
    with pytest.raises(HubError, match=r"REPORT\.md was added"):
        publish(build(extra={"REPORT.md": b"ours"}), Target(REPO))
    assert hub.writes == []


def test_a_new_field_at_its_default_redefines_nothing(hub, build, capsys):
    older = {
        run_id: {k: v for k, v in run.items() if k not in ("keep_share", "rules")}
        for run_id, run in RUNS.items()
    }
    repo = hub.create(REPO, read(build(older)))
    preflight(Target(REPO), RUNS)
    publish(build(), Target(REPO))
    assert stored(repo) == read(build())
    assert "anew" not in capsys.readouterr().out


def test_only_a_newer_version_may_measure_a_run_anew_and_none_may_change_it(hub, build, capsys):
    repo = hub.create(REPO, read(build(version="1.9.0")))
    anew = RUNS | expanded({"a": config(n=10, trials=7, seed=9, engine="dense")})
    for runs, version, match in [
        (anew, "1.9.0", "newer than 1.9.0"),
        (anew, "1.8.0", "newer than 1.9.0"),
        (RUNS | expanded({"a": config(n=10, T=9, seed=9)}), "1.10.0", "redefined: T"),
        ({"a": RUNS["a"]}, "1.10.0", "dropped"),
    ]:
        with pytest.raises(HubError, match=match):
            publish(build(runs, version=version), Target(REPO))
    preflight(Target(REPO), anew)
    publish(build(anew, version="1.10.0"), Target(REPO))
    assert 'Measured anew (1):\n  run "a": trials, seed, engine' in capsys.readouterr().out
    assert stored(repo, release(RUNS)) == read(build(version="1.9.0"))
    assert stored(repo, release(anew)) == read(build(anew, version="1.10.0"))


def test_a_push_deletes_only_what_a_build_wrote(hub, build, capsys):
    repo = hub.create(REPO, read(build(extra={"plots/old.png": b"png"})) | {"notes.md": b"mine"})
    publish(build(), Target(REPO))
    assert stored(repo) == read(build()) | {"notes.md": b"mine"}
    assert "not part of this build:\n  notes.md" in capsys.readouterr().out


def test_a_new_card_leaves_the_release_tag_in_place(repo, build):
    first = repo.head
    publish(build(extra={"README.md": CARD + b"Reworded.\n"}), Target(REPO))
    assert repo.head != first
    assert repo.tags == {release(RUNS): first}


def test_the_earlier_release_is_tagged_before_it_is_replaced(hub, build, capsys):
    repo = hub.create(OFFICIAL_REPO, EARLIER)
    preflight(Target(OFFICIAL_REPO), RUNS)
    publish(build(), Target(OFFICIAL_REPO))
    assert hub.writes.index("tag") < hub.writes.index("commit")
    assert stored(repo, "earlier-release") == EARLIER
    assert stored(repo) == EARLIER | read(build())
    assert "simulate.py" in capsys.readouterr().out


def test_the_earlier_release_stays_if_it_cannot_be_tagged(hub, build):
    repo = hub.create(OFFICIAL_REPO, EARLIER)
    hub.fail("tag", 403)
    with pytest.raises(HubError, match="Nothing was committed"):
        publish(build(), Target(OFFICIAL_REPO))
    assert stored(repo) == EARLIER


def test_an_earlier_release_edited_since_its_tag_gets_a_second_tag(hub, build):
    repo = hub.create(OFFICIAL_REPO, EARLIER)
    first = repo.tags["earlier-release"] = repo.head
    edited = repo.commit({"README.md": b"# Edited\n"})
    publish(build(), Target(OFFICIAL_REPO))
    assert repo.tags == {
        "earlier-release": first,
        f"earlier-release-{edited[:7]}": edited,
        release(RUNS): repo.head,
    }


def test_private_creates_a_private_repo(hub, build):
    publish(build(), Target(REPO, private=True))
    publish(build(MORE_RUNS), Target(REPO, private=True))
    assert hub.repos[REPO].private
    assert stored(hub.repos[REPO]) == read(build(MORE_RUNS))


@pytest.mark.parametrize("later", [RUNS, MORE_RUNS], ids=["same data", "new data"])
def test_a_pull_request_leaves_main_alone_and_is_tagged_by_a_later_push(hub, build, capsys, later):
    repo = hub.create(REPO)
    for _ in range(2):
        publish(build(), Target(REPO, create_pr=True))
        assert f"{REPO}/discussions/1" in capsys.readouterr().out
    assert (stored(repo), repo.tags, len(repo.pulls)) == ({}, {}, 1)
    merged = repo.commit(stored(repo, "refs/pr/1"))
    publish(build(later), Target(REPO))
    assert repo.tags == {release(RUNS): merged, release(later): repo.head}


def test_a_pull_request_needs_no_rights_in_the_repo(hub, build, capsys):
    repo = hub.create("other/data", read(build()))
    preflight(Target("other/data", create_pr=True), MORE_RUNS)
    publish(build(MORE_RUNS), Target("other/data", create_pr=True))
    assert stored(repo, "refs/pr/1") == read(build(MORE_RUNS))
    assert f"owner should tag {repo.head} as {release(RUNS)}" in capsys.readouterr().out


def test_a_dry_run_shows_the_changes_and_needs_no_token(hub, build, capsys, monkeypatch):
    hub.create(REPO, read(build(extra={"plots/old.png": b"old"})))
    monkeypatch.delenv("HF_TOKEN")
    preflight(Target(REPO, dry_run=True), RUNS)
    publish(
        build(extra={"README.md": CARD + b"More.\n", "plots/new.png": b"new"}), Target(REPO, dry_run=True)
    )
    out = capsys.readouterr().out
    assert "To add (1):\n  plots/new.png\nTo change (2):\n  README.md\n  manifest.json\n" in out
    assert "To delete (1):\n  plots/old.png\n" in out
    assert " # A tiny dataset\n+More.\n" in out
    assert hub.writes == []


def test_a_dry_run_creates_no_repo_and_no_tag(hub, build, capsys):
    hub.create(OFFICIAL_REPO, EARLIER)
    publish(build(), Target(REPO, dry_run=True))
    assert "would be created" in capsys.readouterr().out
    publish(build(), Target(OFFICIAL_REPO, dry_run=True))
    assert "would be tagged earlier-release" in capsys.readouterr().out
    assert hub.writes == []


# Refusals


@pytest.mark.parametrize(
    ("runs", "match"),
    [
        ({"a": RUNS["a"]}, 'run "b" would be dropped'),
        (RUNS | expanded({"a": config(n=10, sigma=2, seed=9)}), 'run "a" would be redefined: sigma\n'),
        (RUNS | expanded({"a": config(n=10, seed=9)}), 'measure its runs anew:\n  run "a": seed\n'),
    ],
)
def test_published_runs_are_kept_unless_overwritten(hub, repo, build, runs, match):
    assert_refused(hub, build, Target(REPO), runs, match)
    assert_refused(hub, build, Target(REPO, dry_run=True), runs, match)
    publish(build(runs), Target(REPO, overwrite=True))
    assert stored(repo) == read(build(runs))
    assert stored(repo, release(RUNS)) == read(build())


@pytest.mark.parametrize("files", [EARLIER, {"manifest.json": b"{}"}, {".gitignore": b"*.csv"}])
def test_a_foreign_repo_is_kept_unless_overwritten(hub, build, files):
    repo = hub.create(REPO, files)
    assert_refused(hub, build, Target(REPO), RUNS, "no manifest.json.*")
    publish(build(), Target(REPO, overwrite=True))
    assert stored(repo) == read(build())
    assert ".gitattributes" in repo.files


@pytest.mark.parametrize("configs", [None, b"{", b"[1]"])
def test_unreadable_published_runs_are_not_taken_for_none(hub, repo, build, configs):
    repo.commit({"configs.json": configs})
    assert_refused(hub, build, Target(REPO), RUNS, "published runs are unknown")


def test_a_newer_format_is_not_replaced(hub, repo, build):
    newer = json.loads(repo.files["manifest.json"]) | {"format_version": 99, "package_version": "9.0"}
    repo.commit({"manifest.json": json.dumps(newer).encode()})
    assert_refused(hub, build, Target(REPO), RUNS, r"install selftrain 9\.0")


def test_private_is_refused_on_a_public_repo(hub, repo, build):
    assert_refused(hub, build, Target(REPO, private=True, overwrite=True), RUNS, "it is public")


def test_a_tag_is_never_moved(hub, repo, build):
    repo.tags["v1"] = repo.head
    target = Target(REPO, tag="v1", overwrite=True)
    preflight(target, RUNS)
    publish(build(), target)
    assert_refused(hub, build, target, MORE_RUNS, "v1 already names")
    with pytest.raises(HubError, match="v1 already names"):
        publish(build(extra={"README.md": CARD + b"Reworded.\n"}), target)
    repo.commit({"notes.md": b"mine"})
    assert_refused(hub, build, target, RUNS, "v1 already names")


def test_a_release_tag_on_other_data_is_refused(hub, repo, build):
    repo.tags[release(MORE_RUNS)] = repo.head
    with pytest.raises(HubError, match="names other data"):
        publish(build(MORE_RUNS), Target(REPO))
    assert hub.writes == []


def test_an_edited_build_is_refused(hub, build):
    folder = build()
    (folder / "README.md").write_text("edited")
    with pytest.raises(HubError, match=r"have changed:\n  README\.md"):
        publish(folder, Target(REPO))
    assert hub.requests == []


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("token", "match"), [("", "no token"), (READ_TOKEN, "read-only"), ("hf_revoked", "401.*set HF_TOKEN")]
)
def test_a_token_that_cannot_write_is_refused(hub, build, monkeypatch, token, match, exists):
    if exists:
        hub.create(REPO)
    monkeypatch.setenv("HF_TOKEN", token)
    assert_refused(hub, build, Target(REPO), RUNS, match)


def test_the_owner_must_be_the_user_or_an_organisation_they_write_to(hub, build):
    hub.orgs = {"lab": "write", "club": "read", "firm": "no_access"}
    hub.create("other/data")
    preflight(Target("lab/new"), RUNS)
    assert_refused(hub, build, Target("club/new"), RUNS, "only under evalstate, lab")
    assert_refused(hub, build, Target("firm/new"), RUNS, "only under evalstate, lab;")
    assert_refused(hub, build, Target("other/data"), RUNS, "write access to other/data.*403")


@pytest.mark.parametrize(
    "repo_id", ["", "name", "a/b/c", "a/b c", "a/..", "a/b--c", "a/b.git", "a/b\n", "a/é"]
)
def test_a_malformed_repo_id_is_bad_input(repo_id):
    with pytest.raises(InputError, match="owner/name"):
        Target(repo_id)


@pytest.mark.parametrize("tag", ["", "v 1", "v1..2", "-v", "v.lock", "a/b", "main", "data-0123456789ab"])
def test_a_malformed_or_reserved_tag_is_bad_input(tag):
    with pytest.raises(InputError, match="--tag"):
        Target(REPO, tag=tag)


def test_a_pull_request_cannot_be_tagged():
    with pytest.raises(InputError, match="merge the pull request"):
        Target(REPO, create_pr=True, tag="v1")


# Faults

PUSH_ROUTES = [
    "info",
    "whoami",
    "create",
    "tree",
    "preupload",
    "batch",
    "upload",
    "validate",
    "commit",
    "tag",
]


@pytest.mark.parametrize("fault", [429, 500, "html", "portal", "drop", "lost"])
@pytest.mark.usefixtures("lfs")
def test_a_passing_fault_at_every_step_is_retried(hub, build, fault):
    for route in PUSH_ROUTES:
        hub.fail(route, fault)
    publish(build(), Target(REPO))
    repo = hub.repos[REPO]
    assert not any(hub.faults.values())
    assert stored(repo) == read(build())
    assert len(repo.commits) == 2
    assert repo.tags == {release(RUNS): repo.head}


@pytest.mark.parametrize("route", ["info", "resolve", "upload", "commit"])
@pytest.mark.usefixtures("lfs")
def test_a_hang_is_cut_short_and_retried(hub, repo, build, monkeypatch, capsys, route):
    monkeypatch.setattr(connection, "TIMEOUT", 0.3)
    hub.fail(route, "hang")
    publish(build(MORE_RUNS), Target(REPO))
    assert stored(repo) == read(build(MORE_RUNS))
    assert "did not answer for 0.3 seconds" in capsys.readouterr().err


@pytest.mark.parametrize("route", ["upload", "commit"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(429, "429"), (503, "503"), ("html", "502"), ("portal", "a web page"), ("drop", "connection .* failed")],
)
@pytest.mark.usefixtures("lfs")
def test_a_lasting_fault_ends_the_push_with_its_cause(hub, repo, build, route, fault, cause):
    hub.fail(route, fault, times=99)
    with pytest.raises(HubError, match=f"{REPO}: .*{cause}"):
        publish(build(MORE_RUNS), Target(REPO))
    assert hub.requests.count(route) == connection.ATTEMPTS
    assert len(repo.commits) == 1


def test_waits_grow_and_obey_retry_after_up_to_a_limit(hub, waits, monkeypatch):
    monkeypatch.setattr(connection, "LONGEST_WAIT", 10)
    hub.fail("info", 429)
    hub.fail("info", 503, times=3)
    preflight(Target(REPO), RUNS)
    assert waits == [7, 4, 8, 10]


def test_the_hubs_rate_limit_is_waited_out_and_its_reason_shown(hub, waits, capsys):
    hub.fail("info", Reply({"error": "Slow down, or upgrade"}, 429, {"RateLimit": '"api";r=0;t=290'}))
    hub.fail("info", Reply(b"", 503, {"RateLimit": '"api";r=400;t=290', "X-Error-Message": "Maintenance"}))
    preflight(Target(REPO), RUNS)
    assert waits == [291, 4]
    said = capsys.readouterr().err
    assert "429 Too Many Requests (Slow down, or upgrade); trying again in 291 seconds" in said
    assert "(Maintenance)" in said


@pytest.mark.parametrize("failures", [0, connection.ATTEMPTS - 1])
@pytest.mark.parametrize("create_pr", [False, True])
def test_a_commit_whose_reply_is_lost_is_found_and_not_repeated(
    hub, repo, build, capsys, create_pr, failures
):
    hub.fail("commit", 503, times=failures)
    hub.fail("commit", "lost")
    publish(build(MORE_RUNS), Target(REPO, create_pr=create_pr))
    assert len(repo.commits) == 2
    assert f"/commit/{repo.resolve('refs/pr/1' if create_pr else 'main')}" in capsys.readouterr().out


def test_a_commit_whose_fate_is_unknown_is_finished_by_the_next_push(hub, repo, build):
    hub.fail("validate", lambda: None)  # ours; the client asks again just before it commits
    hub.fail("validate", lambda: hub.fail("info", 503, times=99))
    hub.fail("commit", "lost")
    folder = build(MORE_RUNS, {"README.md": CARD + b"More.\n"})
    with pytest.raises(HubError, match=r"(?s)503.*whole or not at all"):
        publish(folder, Target(REPO))
    hub.faults.clear()
    publish(folder, Target(REPO))
    assert len(repo.commits) == 2
    assert repo.tags[release(MORE_RUNS)] == repo.head


@pytest.mark.parametrize("route", ["preupload", "commit"])
def test_someone_elses_commit_in_between_is_not_overwritten(hub, repo, build, route):
    hub.fail(route, lambda: repo.commit({"notes.md": b"theirs"}))
    with pytest.raises(HubError, match="someone else's commit"):
        publish(build(MORE_RUNS), Target(REPO, overwrite=True))
    assert stored(repo) == read(build()) | {"notes.md": b"theirs"}


def test_a_file_that_gitignore_would_drop_stops_the_push(hub, repo, build):
    before = repo.commit({".gitignore": b"*.csv\n"})
    with pytest.raises(HubError, match=r"\.gitignore.*\n  trajectories\.csv\nNothing was committed"):
        publish(build(MORE_RUNS), Target(REPO))
    assert repo.head == before


def test_a_silently_dropped_file_is_reported_and_that_commit_is_never_tagged(hub, repo, build):
    hub.discarded = {"data/trajectories.parquet"}
    with pytest.raises(HubError, match=r"only partly updated.*\n  data/trajectories\.parquet\n.*landed"):
        publish(build(MORE_RUNS), Target(REPO))
    partial = repo.head
    hub.discarded = set()
    publish(build(MORE_RUNS | expanded({"d": config(n=40)})), Target(REPO, overwrite=True))
    assert partial not in repo.tags.values()


def test_a_failed_tag_is_reported_and_added_by_the_next_push(hub, repo, build):
    hub.fail("tag", 500, times=connection.ATTEMPTS)
    with pytest.raises(HubError, match=r"complete at .* lacks a tag"):
        publish(build(MORE_RUNS), Target(REPO))
    publish(build(MORE_RUNS), Target(REPO))
    assert len(repo.commits) == 2
    assert repo.tags[release(MORE_RUNS)] == repo.head


def test_a_tag_taken_during_the_push_is_reported(hub, repo, build):
    hub.fail("commit", lambda: repo.tags.update(v1=repo.head))
    with pytest.raises(HubError, match=r"the tag v1 .* does not lead to"):
        publish(build(MORE_RUNS), Target(REPO, tag="v1"))


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("repo_id", [REPO, OFFICIAL_REPO], ids=["to be created", "to be tagged"])
def test_a_card_that_the_hub_rejects_stops_the_push_before_any_write(hub, build, waits, repo_id, dry_run):
    hub.create(OFFICIAL_REPO, EARLIER)
    folder = build(extra={"README.md": b"---\nlicense: no-such-license\n---\n"})
    with pytest.raises(HubError, match="must be a known license"):
        publish(folder, Target(repo_id, dry_run=dry_run))
    assert (hub.writes, waits) == ([], [])


def test_the_hubs_warnings_on_a_card_are_shown(hub, build, capsys):
    publish(build(extra={"README.md": b"---\npretty_name: ''\n---\n"}), Target(REPO, dry_run=True))
    assert '"pretty_name" is empty' in capsys.readouterr().err


@pytest.mark.parametrize("route", ["whoami", "auth", "resolve", "preupload", "commit", "tag"])
def test_the_token_is_never_shown_or_stored(hub, repo, build, capsys, caplog, route):
    hub.fail(route, 503)
    hub.fail(route, 403)
    folder = build(MORE_RUNS)
    with pytest.raises(HubError, match="Injected fault for <token>") as failure:
        publish(folder, Target(REPO))
    assert WRITE_TOKEN not in "".join(
        [*traceback.format_exception(failure.value), *capsys.readouterr(), caplog.text]
    )
    files = read(folder) | read(Path(os.environ["HF_HOME"])) | repo.files
    assert not [name for name, content in files.items() if WRITE_TOKEN.encode() in content]


# Xet


@pytest.mark.parametrize("route", ["xet_token", "xorb", "shard"])
@pytest.mark.parametrize("fault", [429, 503, "drop", "hang"])
def test_a_passing_fault_in_xet_is_announced_and_retried(hub, repo, build, monkeypatch, capsys, route, fault):
    if fault == "hang":
        monkeypatch.setattr(connection, "TIMEOUT", 1)
    hub.fail(route, fault, times=2)
    publish(build(MORE_RUNS), Target(REPO))
    assert stored(repo) == read(build(MORE_RUNS))
    assert "trying again in" in capsys.readouterr().err


@pytest.mark.parametrize("route", ["xet_token", "xorb", "shard"])
def test_a_lasting_fault_in_xet_ends_the_push_with_its_cause(hub, repo, build, route):
    hub.fail(route, 503, times=99)
    with pytest.raises(HubError, match=r"(?s)Xet storage failed.*503.*5 tries.*Nothing was committed"):
        publish(build(MORE_RUNS), Target(REPO))
    assert len(repo.commits) == 1


STALLED = """
import sys
from pathlib import Path
from selftrain.errors import HubError
from selftrain.publisher import Target, connection, publish
connection.TIMEOUT, connection.ATTEMPTS, connection.LONGEST_WAIT = 2, 1, 0
try:
    publish(Path(sys.argv[1]), Target(sys.argv[2]))
except HubError as error:
    print(error)
    sys.exit(error.status)
"""


def test_a_program_whose_transfer_stalls_for_good_still_exits(hub, repo, build):
    hub.fail("shard", "hang", times=99)
    line = [sys.executable, "-c", STALLED, build(MORE_RUNS), REPO]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (3, "")
    assert "did not end within 2 seconds" in done.stdout


def test_files_go_in_batches(hub, build, monkeypatch):
    monkeypatch.setattr(upload, "BATCH_BYTES", 150_000)
    floats = np.random.default_rng(0).random(50_000, np.float32).reshape(2, -1)  # Xet regroups their bytes
    folder = build(extra={f"plots/{i}.png": part.tobytes() for i, part in enumerate(floats)})
    publish(folder, Target(REPO))
    assert stored(hub.repos[REPO]) == read(folder)
    assert (hub.requests.count("shard"), hub.requests.count("commit")) == (2, 1)


# Downloading


def test_download_fetches_the_listed_files_of_one_commit_without_a_token(
    hub, repo, build, tmp_path, monkeypatch
):
    monkeypatch.delenv("HF_TOKEN")
    repo.commit({"notes.md": b"unlisted"})
    hub.fail("resolve", lambda: repo.commit(read(build(MORE_RUNS))))
    hub.fail("resolve", "drop")
    download(REPO, tmp_path / "new")
    assert read(tmp_path / "new") == read(build())


def test_download_takes_a_revision_and_leaves_missing_files_absent(repo, build, tmp_path):
    repo.commit({"trajectories.csv": None})
    download(REPO, tmp_path / "main")
    download(f"{REPO}@{release(RUNS)}", tmp_path / "tagged")
    assert Manifest.read(tmp_path / "main").altered(tmp_path / "main") == ["trajectories.csv"]
    assert read(tmp_path / "tagged") == read(build())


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


# Whole builds, from the command line


@pytest.mark.parametrize("xet_only", [False, True], ids=["with SHA-256", "Xet hashes only"])
def test_a_pull_request_a_push_verifying_and_loading_all_work_through_xet(hub, cli, tmp_path, xet_only):
    hub.xet_only = xet_only
    repo = hub.create(REPO)
    push = [
        "--configs",
        write(tmp_path / "runs.json", {"a": raw(seed=int(xet_only))}),
        "--push",
        "--repo-id",
        REPO,
    ]
    assert cli(*push, "--create-pr")[0] == 0
    built = read(tmp_path / "out")
    (tmp_path / "out/.DS_Store").touch()
    assert cli(*push)[0] == 0
    assert stored(repo) == stored(repo, "refs/pr/1") == built
    repo.commit({"data/.DS_Store": b""})
    assert cli("--verify", REPO)[0] == 0
    risks = pq.read_table(tmp_path / "out/data/trajectories.parquet")["sim_risk"].to_pylist()
    assert datasets.load_dataset(REPO, split="trajectories")["sim_risk"] == risks
    assert {"xorb", "shard", "reconstruction", "fetch"} <= set(hub.requests)
    assert not {"batch", "upload"} & set(hub.requests)


def test_a_plain_push_replaces_a_format_1_release_which_keeps_its_tag(hub, cli, tmp_path):
    old = format1(tmp_path / "old")
    repo = hub.create(REPO, read(old))
    runs = json.loads((old / "configs.json").read_text())
    next(iter(runs.values()))["seed"] += 1
    status, said = cli("--configs", write(tmp_path / "runs.json", runs), "--push", "--repo-id", REPO)
    assert (status, "Measured anew (1)" in said) == (0, True), said
    assert stored(repo) == read(tmp_path / "out")
    assert stored(repo, Manifest.read(old).release) == read(old)
