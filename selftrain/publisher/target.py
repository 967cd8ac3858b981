"""Where and how to publish."""

import re
from dataclasses import dataclass

from selftrain.errors import InputError

_NAME = r"\w([\w.-]{0,94}\w)?"
_REPO_ID = re.compile(rf"(?!.*(--|\.\.|\.git$)){_NAME}/{_NAME}", re.ASCII)
_TAG = re.compile(rf"(?!.*(\.\.|\.lock$)){_NAME}", re.ASCII)
# The branch, the tags that a push makes itself, and what would be read as a commit.
_RESERVED = re.compile(r"main|HEAD|earlier-release.*|data-[0-9a-f]{12}|[0-9a-f]{40}")


@dataclass(frozen=True)
class Target:
    """Raises InputError if the repo id or the tag cannot be used."""

    repo_id: str
    private: bool = False
    create_pr: bool = False
    dry_run: bool = False
    overwrite: bool = False
    tag: str | None = None

    def __post_init__(self) -> None:
        check_repo_id(self.repo_id)
        if self.tag is None:
            return
        if not _TAG.fullmatch(self.tag) or _RESERVED.fullmatch(self.tag):
            raise InputError(f"--tag {self.tag!r} is malformed or reserved; choose a name such as v1.0")
        if self.create_pr:
            raise InputError("--tag cannot go with --create-pr; merge the pull request, then push with --tag")


def check_repo_id(repo_id: str) -> None:
    if not _REPO_ID.fullmatch(repo_id):
        raise InputError(
            f"{repo_id!r} is not a repo id; write owner/name, in letters and digits joined by '-', '_' or '.'"
        )
