"""Reading a dataset repo: its refs, the files of one commit, and a whole release to verify."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import DatasetInfo, HfApi, RepoFile, hf_hub_url
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError
from pydantic import ValidationError

from selftrain import project
from selftrain.errors import HubError, InputError
from selftrain.manifest import NAME, Manifest, data_files, is_clutter
from selftrain.progress import progress
from selftrain.publisher.connection import call, connect, get

CARD = "README.md"
CONFIGS = "configs.json"

NAME_PATTERN = r"\w([\w.-]{0,94}\w)?"
_REPO_ID = re.compile(rf"(?!.*(--|\.\.|\.git$)){NAME_PATTERN}/{NAME_PATTERN}", re.ASCII)


def check_repo_id(repo_id: str) -> None:
    if not _REPO_ID.fullmatch(repo_id):
        raise InputError(
            f"{repo_id!r} is not a repo id; write owner/name, in letters and digits joined by '-', '_' or '.'"
        )


def look_up(api: HfApi, repo_id: str, revision: str = "main") -> Snapshot | None:
    """The commit that `revision` names, or None if it or the repo is absent or hidden from the token."""

    def info() -> DatasetInfo | None:
        try:
            return api.dataset_info(repo_id, revision=revision, expand=["sha", "private"])
        except GatedRepoError:
            raise
        except RepositoryNotFoundError, RevisionNotFoundError:
            return None

    found = call(api, f"looking up {revision} in {repo_id}", info)
    return Snapshot(api, repo_id, found.sha, bool(found.private)) if found and found.sha else None


@dataclass(frozen=True)
class Snapshot:
    """One commit of a repo. Nothing is fetched until it is asked for, and nothing is cached on disk."""

    api: HfApi
    repo_id: str
    sha: str
    private: bool
    _hashes: dict[str, str] = field(default_factory=dict, init=False)  # of the files downloaded so far

    @property
    def url(self) -> str:
        return f"{self.api.endpoint}/datasets/{self.repo_id}/commit/{self.sha}"

    @cached_property
    def files(self) -> dict[str, RepoFile]:
        """Every file but .gitattributes, which the Hub itself writes."""

        def tree() -> dict[str, RepoFile]:
            found = self.api.list_repo_tree(
                self.repo_id, recursive=True, revision=self.sha, repo_type="dataset"
            )
            return {f.path: f for f in found if isinstance(f, RepoFile) and f.path != ".gitattributes"}

        return call(self.api, f"listing {self.repo_id}", tree)

    def read(self, name: str) -> bytes:
        url = hf_hub_url(self.repo_id, name, repo_type="dataset", revision=self.sha)
        return call(self.api, f"downloading {name} from {self.repo_id}", lambda: get(self.api, url))

    def sha256(self, name: str) -> str:
        if lfs := self.files[name].lfs:
            return lfs.sha256
        if name not in self._hashes:
            self._hashes[name] = hashlib.sha256(self.read(name)).hexdigest()
        return self._hashes[name]

    def holds(self, name: str, content: bytes) -> bool:
        """Whether a file has this content. It is downloaded only if the listing has just a Xet hash."""
        file = self.files.get(name)
        if file is None:
            return False
        if file.lfs or file.xet_hash:
            return self.sha256(name) == hashlib.sha256(content).hexdigest()
        git_hash = hashlib.sha256 if len(file.blob_id) == 64 else hashlib.sha1
        return file.blob_id == git_hash(b"blob %d\0" % len(content) + content).hexdigest()

    @cached_property
    def manifest(self) -> Manifest | None:
        """The commit's manifest, or None if it has none or if that file is not a manifest of ours."""
        if NAME not in self.files:
            return None
        try:
            return Manifest.model_validate_json(self.read(NAME))
        except ValidationError:
            return None

    @cached_property
    def configs(self) -> dict[str, dict[str, Any]] | None:
        """The published runs, or None if they cannot be read."""
        if CONFIGS not in self.files:
            return None
        try:
            runs = json.loads(self.read(CONFIGS))
        except ValueError:
            return None
        if not isinstance(runs, dict):
            return None
        are_configs = all(isinstance(run, dict) for run in runs.values())
        return runs if are_configs else None

    def edits(self, build: Mapping[str, bytes]) -> list[str]:
        """The files that differ from this commit's own manifest, or that it lacks and `build` would replace.

        A file that is the same in `build` is not downloaded.
        """
        listed = self.manifest.files if self.manifest else {}
        edits = []
        for name, expected in progress(listed.items(), "Looking for edits"):
            if name not in self.files:
                edits.append(f"{name} was deleted")
                continue
            is_built = name in build and self.holds(name, build[name])
            if expected != (hashlib.sha256(build[name]).hexdigest() if is_built else self.sha256(name)):
                edits.append(f"{name} was edited")
        unlisted = (build.keys() & self.files.keys()) - {*listed, NAME}
        return edits + [f"{name} was added" for name in sorted(unlisted) if not self.holds(name, build[name])]

    @property
    def is_earlier_release(self) -> bool:
        """Whether this is the official dataset as other code made it, before there were manifests."""
        official = self.repo_id.lower() == project.OFFICIAL_REPO
        return official and bool(self.files) and NAME not in self.files

    def has_data_of(self, build: Manifest) -> bool:
        """Whether this commit holds the files that `build.release` names, unaltered."""
        data = data_files(build.files)
        return all(name in self.files and self.sha256(name) == sha for name, sha in data.items())


def download(repo_id: str, into: Path) -> list[str]:
    """Download the manifest of `owner/name` or `owner/name@revision`, and the files that it lists.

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
