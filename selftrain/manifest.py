"""manifest.json: which files a build wrote, and what made them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, PositiveInt, StringConstraints, ValidationError

from selftrain.errors import InputError

NAME = "manifest.json"
FORMAT_VERSION = 5

CHECKPOINTS = ".ipynb_checkpoints"  # Jupyter's copies of the files that were opened in it
_CLUTTER = re.compile(
    r"(^|/)(\.DS_Store|\._[^/]+|\.directory|(eh)?thumbs\.db|desktop\.ini"  # from file managers
    rf"|__pycache__/[^/]+\.pyc|{re.escape(CHECKPOINTS)}/.+)$",
    re.IGNORECASE,
)

# No part starts with a dot, so a manifest cannot name anything outside its own folder.
RelativePath = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class _Versions(BaseModel, frozen=True):
    """The fields that the manifest of every format has."""

    format_version: PositiveInt = FORMAT_VERSION
    package_version: str


class Manifest(_Versions, frozen=True):
    sampler_version: int
    repo_id: str | None  # the repo that the card names
    release: str  # the tag that names this data
    environment: dict[str, str]  # library versions and the BLAS kernel
    files: dict[RelativePath, str]  # SHA-256 of every file but the manifest

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            text = (folder / NAME).read_bytes()
            made = _Versions.model_validate_json(text)
            if made.format_version > FORMAT_VERSION:
                raise InputError(f"{folder} has a newer format; install selftrain {made.package_version}")
            return cls.model_validate_json(text)
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else error.errors()[0]["msg"]
            raise InputError(
                f"{folder / NAME} is not as a selftrain build wrote it ({cause}); name another folder"
            ) from None

    def write(self, folder: Path) -> None:
        (folder / NAME).write_bytes(self.model_dump_json(indent=1).encode() + b"\n")

    def altered(self, folder: Path) -> list[str]:
        """The listed files that are missing from `folder` or have other contents."""
        return [
            name
            for name, expected in self.files.items()
            if not (folder / name).is_file() or sha256(folder / name) != expected
        ]


def data_files(hashes: Mapping[str, str]) -> dict[str, str]:
    """The part of a build that its release tag names: the Parquet files and the configs."""
    return {name: sha for name, sha in hashes.items() if name == "configs.json" or name.startswith("data/")}


def files_in(folder: Path) -> Iterator[str]:
    """The folder's files, named as in a manifest. Clutter is left out, and a link counts as a file."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    names = (path.relative_to(folder).as_posix() for path in paths)
    return (name for name in names if not is_clutter(name))


def is_clutter(name: str) -> bool:
    """Whether a file is one that a file manager, Python or Jupyter leaves behind."""
    return _CLUTTER.search(name) is not None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(values: Mapping[str, object]) -> str:
    """One SHA-256 for a mapping of JSON values, whatever its order."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
