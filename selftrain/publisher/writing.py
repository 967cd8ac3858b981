"""Writing to a repo: uploading a plan's files in bounded time, committing them exactly once, and tagging.

Xet, the default way to upload, has its own HTTP client. It retries for minutes without a word, waits for ever
on some requests, and has no public way to report progress. So files go in small batches, with deadlines.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, constants
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from selftrain.errors import HubError, listing
from selftrain.progress import meter
from selftrain.publisher import connection
from selftrain.publisher.connection import PassingFault, call, get
from selftrain.publisher.plan import Plan
from selftrain.publisher.remote import Snapshot, look_up

BATCH_BYTES = 2_000_000
SLOWEST_RATE = 50_000  # bytes a second; a transfer slower than this is taken to have stalled
CANCEL_SECONDS = 5
WAKE_SECONDS = 0.1  # Windows heeds Ctrl-C only between two waits for a thread

Landed = tuple[Snapshot, str | None]  # the commit, and the URL of its pull request


def upload(head: Snapshot, plan: Plan, create_pr: bool) -> list[CommitOperationAdd]:
    os.environ.setdefault("HF_XET_CLIENT_RETRY_MAX_ATTEMPTS", "0")  # `call` retries, and says so
    files = {name: plan.contents[name] for name in plan.add + plan.change}
    additions = []
    with disable_progress_bars(), meter("Uploading", _size(files)) as advance:
        for batch in _batches(files):
            send = partial(_send, head, batch, create_pr, heed_gitignore=".gitignore" not in plan.delete)
            additions += call(head.api, f"uploading to {head.repo_id}", send)
            advance(_size(batch))
    # The library has no public way to tell; if this attribute goes, verifying the commit still catches it.
    if ignored := [file.path_in_repo for file in additions if getattr(file, "_should_ignore", False)]:
        raise HubError(
            f"the Hub would drop these files; edit .gitignore in {head.repo_id}:{listing(ignored)}"
        )
    return additions


def _size(files: dict[str, bytes]) -> int:
    return sum(map(len, files.values()))


def _batches(files: dict[str, bytes]) -> Iterator[dict[str, bytes]]:
    batch: dict[str, bytes] = {}
    for name, content in files.items():
        if batch and _size(batch) + len(content) > BATCH_BYTES:
            yield batch
            batch = {}
        batch[name] = content
    if batch:
        yield batch


def _send(
    head: Snapshot, batch: dict[str, bytes], create_pr: bool, heed_gitignore: bool
) -> list[CommitOperationAdd]:
    """Try once to upload a batch. It makes new operations, as a stalled try may still change the old ones."""
    additions = [CommitOperationAdd(name, content) for name, content in batch.items()]
    preupload = partial(
        head.api.preupload_lfs_files,
        head.repo_id,
        additions,
        repo_type="dataset",
        create_pr=create_pr,
        free_memory=False,
        gitignore_content=None if heed_gitignore else "\n",
    )
    if constants.HF_HUB_DISABLE_XET:  # then every request has the connection's timeout
        preupload()
        return additions
    try:
        _within(connection.TIMEOUT + _size(batch) / SLOWEST_RATE, preupload)
    except ConnectionError as error:
        # That is Xet's word for any failed request, and it drops the reply. If the Hub denied it a token,
        # the same request from here raises with the Hub's reason and the wait that it asks for.
        revision = "None?create_pr=1" if create_pr else "main"  # as the library spells them
        get(head.api, f"{head.api.endpoint}/api/datasets/{head.repo_id}/xet-write-token/{revision}")
        raise PassingFault(f"the Hub's Xet storage failed: {error}") from error
    return additions


def _within(seconds: float, transfer: Callable[[], None]) -> None:
    failures: list[BaseException] = []

    def run() -> None:
        try:
            transfer()
        except BaseException as error:  # once cancelled, Xet may raise KeyboardInterrupt
            failures.append(error)

    thread = threading.Thread(target=run, daemon=True)
    deadline = time.monotonic() + seconds
    try:
        thread.start()
        while thread.is_alive() and time.monotonic() < deadline:
            thread.join(WAKE_SECONDS)
    except KeyboardInterrupt:
        _cancel_transfers()
        raise
    if thread.is_alive():
        _cancel_transfers()
        thread.join(CANCEL_SECONDS)
        hint = "on a very slow link, set HF_HUB_DISABLE_XET=1"
        raise PassingFault(f"the transfer did not end within {seconds:.0f} seconds ({hint})")
    if failures:
        raise failures[0]


def _cancel_transfers() -> None:
    """Cancel stalled transfers, which hold Xet's few connections. A push ends even if this fails."""
    with suppress(ImportError):  # it is not public
        from huggingface_hub.utils._xet import abort_xet_session

        abort_xet_session()  # type: ignore[no-untyped-call]


def commit(
    head: Snapshot, plan: Plan, additions: list[CommitOperationAdd], title: str, create_pr: bool
) -> Landed:
    """Commit on top of `head`. A request that failed may yet have landed, so look before and after each."""
    find = partial(_find_pull_request, head, plan, title) if create_pr else partial(_find_on_main, head, plan)

    def send() -> Landed:
        made = head.api.create_commit(
            head.repo_id,
            [*additions, *map(CommitOperationDelete, plan.delete)],
            commit_message=title,
            repo_type="dataset",
            parent_commit=head.sha,
            create_pr=create_pr,
        )
        return replace(head, sha=made.oid), made.pr_url

    try:
        return call(head.api, f"committing to {head.repo_id}", lambda: find() or send())
    except HubError:
        if landed := find():
            return landed
        raise


def _find_on_main(head: Snapshot, plan: Plan) -> Landed | None:
    now = look_up(head.api, head.repo_id)
    if now is None or now.sha == head.sha:
        return None
    if unmet := plan.unmet(now):
        raise HubError(
            f"main of {head.repo_id} moved during the push, most likely by someone else's commit; look at "
            f"{now.url}, which differs from this build in:{listing(unmet)}"
        )
    return now, None


def _find_pull_request(head: Snapshot, plan: Plan, title: str) -> Landed | None:
    pulls = partial(
        head.api.get_repo_discussions,
        head.repo_id,
        repo_type="dataset",
        discussion_type="pull_request",
        discussion_status="open",
    )
    for pull in call(head.api, f"listing the pull requests of {head.repo_id}", lambda: list(pulls())):
        proposed = look_up(head.api, head.repo_id, f"refs/pr/{pull.num}") if pull.title == title else None
        if proposed and not plan.unmet(proposed):
            return proposed, pull.url
    return None


def create_tag(commit: Snapshot, tag: str) -> None:
    api, repo_id = commit.api, commit.repo_id
    # exist_ok lets a lost reply be retried, but is also silent about a tag at another commit.
    make = partial(api.create_tag, repo_id, tag=tag, revision=commit.sha, repo_type="dataset", exist_ok=True)
    call(api, f"tagging {commit.sha[:7]} in {repo_id} as {tag}", make)
    tagged = look_up(api, repo_id, tag)
    if tagged is None or tagged.sha != commit.sha:
        raise HubError(
            f"the tag {tag} in {repo_id} does not lead to {commit.sha[:7]}; look at the repo's tags"
        )
    print(f"Tagged {commit.sha[:7]} as {tag}")
