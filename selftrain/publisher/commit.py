"""Making a plan's one commit exactly once, even when a reply is lost."""

from dataclasses import replace
from functools import partial

from huggingface_hub import CommitOperationAdd, CommitOperationDelete

from selftrain.errors import HubError, listing
from selftrain.publisher.connection import call
from selftrain.publisher.plan import Plan
from selftrain.publisher.remote import Snapshot, look_up

Landed = tuple[Snapshot, str | None]  # the commit, and the URL of its pull request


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
