"""The output folder. It is replaced whole or not at all, and only if a build wrote every file in it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from filelock import FileLock, Timeout

from selftrain.errors import InputError, listing
from selftrain.manifest import CHECKPOINTS, NAME, Manifest, files_in

NAMED = 10  # foreign files in a refusal; the search stops there, as --out may be a home folder


class Output:
    """The folder that `--out` names. A build is written to a hidden folder beside it, and then renamed."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        if Path.cwd().resolve().is_relative_to(self.path):
            raise InputError(
                f"--out {path} would replace the folder that you are in; name a new one, such as out"
            )
        self._work = self.path.with_name(f".{self.path.name}.selftrain")
        self._new, self._old = self._work / "new", self._work / "old"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other builds out, and clear up after one that was killed."""
        self._refuse_foreign_files()
        if os.path.ismount(self.path):
            raise self._cannot_stage("it is a mount point")
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._work / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"another build is writing {self.path}; wait for it, or use another --out"
            ) from None
        except OSError as error:
            raise self._cannot_stage(f"{self.path.parent} cannot be written: {error.strerror}") from None
        with lock:
            self._settle()
            if self.path.exists():  # a rehearsal, so that an open file is found before any computing
                self._new.mkdir()
                try:
                    self._set_aside()
                finally:
                    self._settle()
            yield

    @contextmanager
    def replaced(self) -> Iterator[Path]:
        """An empty folder, which takes the output's place if the block ends well."""
        try:
            self._new.mkdir()
            yield self._new
            self._refuse_foreign_files()
            if self.path.exists():
                self._keep_checkpoints()
                shutil.copymode(self.path, self._new)
                self._set_aside()
            self._new.rename(self.path)
        finally:
            self._settle()

    def _set_aside(self) -> None:
        try:
            self.path.rename(self._old)
        except PermissionError:  # Windows renames no folder that holds an open file
            raise InputError(
                f"{self.path} cannot be replaced, and was left as it is; close any file that is open in it, "
                "check that you may write to it, and build again"
            ) from None

    def _cannot_stage(self, reason: str) -> InputError:
        fix = f"use one inside it, such as {self.path / 'dataset'}" if self.path.exists() else "use another"
        return InputError(f"--out {self.path} is built beside it and then renamed, but {reason}; {fix}")

    def _keep_checkpoints(self) -> None:
        """Copy Jupyter's checkpoints into the new build, as one may be a notebook's only copy."""
        for folder in self.path.rglob(CHECKPOINTS):
            copy = self._new / folder.relative_to(self.path)
            shutil.copytree(folder, copy, symlinks=True, dirs_exist_ok=True)

    def _settle(self) -> None:
        stopped_between_renames = self._old.exists() and self._new.exists() and not self.path.exists()
        if stopped_between_renames:
            self._old.rename(self.path)
        leftovers = [path for path in self._work.iterdir() if path.is_dir()]
        # Unlike rmtree, this deletes read-only files too. What it cannot delete waits for the next build.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=self._work) as trash:
            for leftover in leftovers:
                leftover.rename(Path(trash, leftover.name))

    def _refuse_foreign_files(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file; name a folder")
        ours: set[str] = set()
        if (self.path / NAME).is_file():
            manifest = Manifest.read(self.path)
            ours = {NAME, *manifest.files} - set(manifest.altered(self.path))
        foreign = (name for name in files_in(self.path) if name not in ours)
        if names := sorted(islice(foreign, NAMED)):
            raise InputError(
                f"{self.path} holds files that no build wrote, or that were edited since; "
                f"move them away, or use another --out:{listing(names)}"
            )
