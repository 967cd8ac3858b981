"""Finished runs on disk, one file each, keyed by all that affects their numbers."""

import hashlib
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from selftrain.configs import Config, filled_in
from selftrain.errors import InputError
from selftrain.generator.summary import Summary
from selftrain.manifest import digest

PARTS = ("means", "squares", "kept")
CHECKSUM_BYTES = 32


class Cache:
    """An entry is a checksum of its key and contents, then one NumPy record. Any other file is a miss."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self._folder, self._environment = folder, environment

    def require_writable(self) -> None:
        """Fail now, not after the first run. A cache that already holds every run may be read-only."""
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()

    def load(self, config: Config) -> Summary | None:
        path = self._path(config)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, contents = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if checksum != _checksum(path, contents):
            return None
        record = np.load(io.BytesIO(contents))
        parts = ({name: record[part][name] for name in record[part].dtype.names} for part in PARTS)
        return Summary(config.trials, *parts)

    def store(self, config: Config, summary: Summary) -> None:
        parts = {part: getattr(summary, part) for part in PARTS}
        layout = [
            (part, [(name, float, a.shape) for name, a in arrays.items()]) for part, arrays in parts.items()
        ]
        path, contents = self._path(config), io.BytesIO()
        np.save(contents, np.array(tuple(tuple(arrays.values()) for arrays in parts.values()), layout))
        with self._writing():
            path.write_bytes(_checksum(path, contents.getvalue()) + contents.getvalue())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot write to the cache {self._folder}: {error.strerror}; "
                "choose another --cache-dir, or add --no-cache"
            ) from None

    def _path(self, config: Config) -> Path:
        numbers = filled_in(config) | {"experiment": None}
        return self._folder / f"{digest(numbers | self._environment)}.run"


def _checksum(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + contents).digest()
