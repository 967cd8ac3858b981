"""What a push refuses to do to a repo."""

import json

import pytest

from selftrain.configs import expanded
from selftrain.errors import HubError, InputError
from selftrain.project import OFFICIAL_REPO
from selftrain.publisher import Target, preflight, publish
from tests.support.cases import config
from tests.support.pushes import CARD, EARLIER, MORE_RUNS, REPO, RUNS, assert_refused, read, release, stored
from tests.support.standin import READ_TOKEN


@pytest.mark.parametrize(
    ("runs", "match"),
    [
        ({"a": RUNS["a"]}, "would be dropped:\n  b\n"),
        (RUNS | expanded({"a": config(n=10, sigma=2, seed=9)}), "would be redefined:\n  a: sigma\n"),
        (RUNS | expanded({"a": config(n=10, seed=9)}), "measure its runs anew:\n  a: seed\n"),
    ],
)
def test_published_runs_are_kept_unless_overwritten(hub, repo, tiny_build, runs, match):
    assert_refused(hub, tiny_build, Target(REPO), runs, match)
    assert_refused(hub, tiny_build, Target(REPO, dry_run=True), runs, match)
    publish(tiny_build(runs), Target(REPO, overwrite=True))
    assert stored(repo) == read(tiny_build(runs))
    assert stored(repo, release(RUNS)) == read(tiny_build())


def test_a_push_that_drops_runs_is_first_told_to_leave_out_only_if_it_has_that_flag(hub, tiny_build, build):
    hub.create(OFFICIAL_REPO, read(tiny_build()))
    push = ("--push", "--dry-run", "--repo-id", OFFICIAL_REPO)
    status, said = build(RUNS, "--only", "a", *push)
    assert (status, "dropped:\n  b\n  Leave out --only. Or choose another" in said) == (3, True)
    status, said = build({"a": RUNS["a"]}, *push)
    assert (status, "--only" in said) == (3, False)
    status, said = build(RUNS | expanded({"a": config(n=10, sigma=2)}), "--only", "*", *push)
    assert (status, "--only" in said) == (3, False)


@pytest.mark.parametrize("files", [EARLIER, {"manifest.json": b"{}"}, {".gitignore": b"*.csv"}])
def test_a_foreign_repo_is_kept_unless_overwritten(hub, tiny_build, files):
    repo = hub.create(REPO, files)
    assert_refused(hub, tiny_build, Target(REPO), RUNS, "no manifest.json.*")
    publish(tiny_build(), Target(REPO, overwrite=True))
    assert stored(repo) == read(tiny_build())
    assert ".gitattributes" in repo.files


@pytest.mark.parametrize("configs", [None, b"{", b"[1]"])
def test_unreadable_published_runs_are_not_taken_for_none(hub, repo, tiny_build, configs):
    repo.commit({"configs.json": configs})
    assert_refused(hub, tiny_build, Target(REPO), RUNS, "published runs are unknown")


def test_a_newer_format_is_not_replaced(hub, repo, tiny_build):
    newer = json.loads(repo.files["manifest.json"]) | {"format_version": 99, "package_version": "9.0"}
    repo.commit({"manifest.json": json.dumps(newer).encode()})
    assert_refused(hub, tiny_build, Target(REPO), RUNS, r"install selftrain 9\.0")


def test_private_is_refused_on_a_public_repo(hub, repo, tiny_build):
    assert_refused(hub, tiny_build, Target(REPO, private=True, overwrite=True), RUNS, "it is public")


def test_a_tag_is_never_moved(hub, repo, tiny_build):
    repo.tags["v1"] = repo.head
    target = Target(REPO, tag="v1", overwrite=True)
    preflight(target, RUNS)
    publish(tiny_build(), target)
    assert_refused(hub, tiny_build, target, MORE_RUNS, "v1 already names")
    with pytest.raises(HubError, match="v1 already names"):
        publish(tiny_build(extra={"README.md": CARD + b"Reworded.\n"}), target)
    repo.commit({"notes.md": b"mine"})
    assert_refused(hub, tiny_build, target, RUNS, "v1 already names")


def test_a_release_tag_on_other_data_is_refused(hub, repo, tiny_build):
    repo.tags[release(MORE_RUNS)] = repo.head
    with pytest.raises(HubError, match="names other data"):
        publish(tiny_build(MORE_RUNS), Target(REPO))
    assert hub.writes == []


def test_an_edited_build_is_refused(hub, tiny_build):
    folder = tiny_build()
    (folder / "README.md").write_text("edited")
    with pytest.raises(HubError, match=r"have changed:\n  README\.md"):
        publish(folder, Target(REPO))
    assert hub.requests == []


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("token", "match"), [("", "no token"), (READ_TOKEN, "read-only"), ("hf_revoked", "401.*set HF_TOKEN")]
)
def test_a_token_that_cannot_write_is_refused(hub, tiny_build, monkeypatch, token, match, exists):
    if exists:
        hub.create(REPO)
    monkeypatch.setenv("HF_TOKEN", token)
    assert_refused(hub, tiny_build, Target(REPO), RUNS, match)


def test_the_owner_must_be_the_user_or_an_organisation_they_write_to(hub, tiny_build):
    hub.orgs = {"lab": "write", "club": "read", "firm": "no_access"}
    hub.create("other/data")
    preflight(Target("lab/new"), RUNS)
    assert_refused(hub, tiny_build, Target("club/new"), RUNS, "only under evalstate, lab")
    assert_refused(hub, tiny_build, Target("firm/new"), RUNS, "only under evalstate, lab;")
    assert_refused(hub, tiny_build, Target("other/data"), RUNS, "write access to other/data.*403")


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
