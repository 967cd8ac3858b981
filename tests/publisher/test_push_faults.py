"""A push to a Hub that fails."""

import os
import traceback
from pathlib import Path

import pytest

from selftrain.configs import expanded
from selftrain.errors import HubError
from selftrain.project import OFFICIAL_REPO
from selftrain.publisher import Target, connection, preflight, publish
from tests.support.cases import config
from tests.support.pushes import CARD, EARLIER, MORE_RUNS, REPO, RUNS, read, release, stored
from tests.support.standin import WRITE_TOKEN, Reply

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
def test_a_passing_fault_at_every_step_is_retried(hub, tiny_build, fault):
    for route in PUSH_ROUTES:
        hub.fail(route, fault)
    publish(tiny_build(), Target(REPO))
    repo = hub.repos[REPO]
    assert not any(hub.faults.values())
    assert stored(repo) == read(tiny_build())
    assert len(repo.commits) == 2
    assert repo.tags == {release(RUNS): repo.head}


@pytest.mark.parametrize("route", ["info", "resolve", "upload", "commit"])
@pytest.mark.usefixtures("lfs")
def test_a_hang_is_cut_short_and_retried(hub, repo, tiny_build, monkeypatch, capsys, route):
    monkeypatch.setattr(connection, "TIMEOUT", 0.3)
    hub.fail(route, "hang")
    publish(tiny_build(MORE_RUNS), Target(REPO))
    assert stored(repo) == read(tiny_build(MORE_RUNS))
    assert "did not answer for 0.3 seconds" in capsys.readouterr().err


@pytest.mark.parametrize("route", ["upload", "commit"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(429, "429"), (503, "503"), ("html", "502"), ("portal", "a web page"), ("drop", "connection .* failed")],
)
@pytest.mark.usefixtures("lfs")
def test_a_lasting_fault_ends_the_push_with_its_cause(hub, repo, tiny_build, route, fault, cause):
    hub.fail(route, fault, times=99)
    with pytest.raises(HubError, match=f"{REPO}: .*{cause}"):
        publish(tiny_build(MORE_RUNS), Target(REPO))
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
    hub, repo, tiny_build, capsys, create_pr, failures
):
    hub.fail("commit", 503, times=failures)
    hub.fail("commit", "lost")
    publish(tiny_build(MORE_RUNS), Target(REPO, create_pr=create_pr))
    assert len(repo.commits) == 2
    assert f"/commit/{repo.resolve('refs/pr/1' if create_pr else 'main')}" in capsys.readouterr().out


def test_a_commit_whose_fate_is_unknown_is_finished_by_the_next_push(hub, repo, tiny_build):
    hub.fail("validate", lambda: None)  # ours; the client asks again just before it commits
    hub.fail("validate", lambda: hub.fail("info", 503, times=99))
    hub.fail("commit", "lost")
    folder = tiny_build(MORE_RUNS, {"README.md": CARD + b"More.\n"})
    with pytest.raises(HubError, match=r"(?s)503.*whole or not at all"):
        publish(folder, Target(REPO))
    hub.faults.clear()
    publish(folder, Target(REPO))
    assert len(repo.commits) == 2
    assert repo.tags[release(MORE_RUNS)] == repo.head


@pytest.mark.parametrize("route", ["preupload", "commit"])
def test_someone_elses_commit_in_between_is_not_overwritten(hub, repo, tiny_build, route):
    hub.fail(route, lambda: repo.commit({"notes.md": b"theirs"}))
    with pytest.raises(HubError, match="someone else's commit"):
        publish(tiny_build(MORE_RUNS), Target(REPO, overwrite=True))
    assert stored(repo) == read(tiny_build()) | {"notes.md": b"theirs"}


def test_a_file_that_gitignore_would_drop_stops_the_push(hub, repo, tiny_build):
    before = repo.commit({".gitignore": b"*.csv\n"})
    with pytest.raises(HubError, match=r"\.gitignore.*\n  trajectories\.csv\nNothing was committed"):
        publish(tiny_build(MORE_RUNS), Target(REPO))
    assert repo.head == before


def test_a_silently_dropped_file_is_reported_and_that_commit_is_never_tagged(hub, repo, tiny_build):
    hub.discarded = {"data/trajectories.parquet"}
    with pytest.raises(HubError, match=r"only partly updated.*\n  data/trajectories\.parquet\n.*landed"):
        publish(tiny_build(MORE_RUNS), Target(REPO))
    partial = repo.head
    hub.discarded = set()
    publish(tiny_build(MORE_RUNS | expanded({"d": config(n=40)})), Target(REPO, overwrite=True))
    assert partial not in repo.tags.values()


def test_a_failed_tag_is_reported_and_added_by_the_next_push(hub, repo, tiny_build):
    hub.fail("tag", 500, times=connection.ATTEMPTS)
    with pytest.raises(HubError, match=r"complete at .* lacks a tag"):
        publish(tiny_build(MORE_RUNS), Target(REPO))
    publish(tiny_build(MORE_RUNS), Target(REPO))
    assert len(repo.commits) == 2
    assert repo.tags[release(MORE_RUNS)] == repo.head


def test_a_tag_taken_during_the_push_is_reported(hub, repo, tiny_build):
    hub.fail("commit", lambda: repo.tags.update(v1=repo.head))
    with pytest.raises(HubError, match=r"the tag v1 .* does not lead to"):
        publish(tiny_build(MORE_RUNS), Target(REPO, tag="v1"))


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("repo_id", [REPO, OFFICIAL_REPO], ids=["to be created", "to be tagged"])
def test_a_card_that_the_hub_rejects_stops_the_push_before_any_write(
    hub, tiny_build, waits, repo_id, dry_run
):
    hub.create(OFFICIAL_REPO, EARLIER)
    folder = tiny_build(extra={"README.md": b"---\nlicense: no-such-license\n---\n"})
    with pytest.raises(HubError, match="must be a known license"):
        publish(folder, Target(repo_id, dry_run=dry_run))
    assert (hub.writes, waits) == ([], [])


def test_the_hubs_warnings_on_a_card_are_shown(hub, tiny_build, capsys):
    publish(tiny_build(extra={"README.md": b"---\npretty_name: ''\n---\n"}), Target(REPO, dry_run=True))
    assert '"pretty_name" is empty' in capsys.readouterr().err


@pytest.mark.parametrize("route", ["whoami", "auth", "resolve", "preupload", "xet_token", "commit", "tag"])
def test_the_token_is_never_shown_or_stored(hub, repo, tiny_build, capsys, caplog, route):
    hub.fail(route, 503)
    hub.fail(route, 403)
    folder = tiny_build(MORE_RUNS)
    with pytest.raises(HubError, match="Injected fault for <token>") as failure:
        publish(folder, Target(REPO))
    assert WRITE_TOKEN not in "".join(
        [*traceback.format_exception(failure.value), *capsys.readouterr(), caplog.text]
    )
    files = read(folder) | read(Path(os.environ["HF_HOME"])) | repo.files
    assert not [name for name, content in files.items() if WRITE_TOKEN.encode() in content]
