"""manifest.json: which files a build wrote, and what made them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, StringConstraints, ValidationError

from selftrain.errors import InputError

NAME = "manifest.json"
FORMAT_VERSION = 1

# No part starts with a dot, so a manifest cannot name anything outside its own folder.
RelativePath = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    sampler_version: int
    package_version: str
    repo_id: str | None  # the repo that the card names
    release: str  # the tag that names this data
    environment: dict[str, str]  # library versions and the BLAS kernel
    files: dict[RelativePath, str]  # SHA-256 of every file but the manifest

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            manifest = cls.model_validate_json((folder / NAME).read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError(f"{folder} has no {NAME} that a selftrain build wrote") from error
        if manifest.format_version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format {manifest.format_version}; install selftrain {manifest.package_version}"
            )
        return manifest

    def write(self, folder: Path) -> None:
        (folder / NAME).write_bytes(self.model_dump_json(indent=1).encode() + b"\n")

    def altered(self, folder: Path) -> list[str]:
        """The listed files that are missing from `folder` or have other contents."""
        return [
            name
            for name, expected in self.files.items()
            if not (folder / name).is_file() or sha256(folder / name) != expected
        ]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(values: Mapping[str, object]) -> str:
    """One SHA-256 for a mapping of JSON values, whatever its order."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
