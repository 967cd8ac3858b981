"""Fetching a published dataset, to verify it."""

from pathlib import Path

from selftrain.errors import HubError
from selftrain.manifest import NAME, is_clutter
from selftrain.progress import progress
from selftrain.publisher.connection import connect
from selftrain.publisher.remote import look_up
from selftrain.publisher.target import check_repo_id


def download(repo_id: str, into: Path) -> list[str]:
    """Write the manifest of `owner/name` or `owner/name@revision`, and those of its files that exist.

    Returns the names of all files in that commit, without clutter.
    """
    repo, _, revision = repo_id.partition("@")
    check_repo_id(repo)
    with connect() as api:
        commit = look_up(api, repo, revision or "main")
        if commit is None:
            raise HubError(
                f"{repo_id} is not on the Hub; check the spelling, or set HF_TOKEN if it is private"
            )
        if commit.manifest is None:
            raise HubError(
                f"{repo_id} has no {NAME} from a selftrain build; name a repo or revision that has"
            )
        for name in progress([*commit.manifest.files, NAME], "Downloading"):
            if name in commit.files:
                (into / name).parent.mkdir(parents=True, exist_ok=True)
                (into / name).write_bytes(commit.read(name))
        return [name for name in commit.files if not is_clutter(name)]
