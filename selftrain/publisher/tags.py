"""Tags keep every release loadable. One that exists is never moved."""

from functools import partial

from selftrain.errors import HubError
from selftrain.publisher.connection import call
from selftrain.publisher.remote import Snapshot, look_up

EARLIER_RELEASE = "earlier-release"


def missing(head: Snapshot | None, *tags: str | None) -> list[str]:
    return [tag for tag in tags if tag and not (head and look_up(head.api, head.repo_id, tag))]


def owed_to(head: Snapshot) -> str | None:
    """The tag that the release now on main should have and lacks."""
    if head.is_earlier_release:
        tagged = look_up(head.api, head.repo_id, EARLIER_RELEASE)
        if tagged is None:
            return EARLIER_RELEASE
        later = f"{EARLIER_RELEASE}-{head.sha[:7]}"  # it was edited after it was tagged
        return later if tagged.sha != head.sha and missing(head, later) else None
    if head.manifest and missing(head, head.manifest.release) and head.has_data_of(head.manifest):
        return head.manifest.release
    return None


def create(commit: Snapshot, tag: str) -> None:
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
