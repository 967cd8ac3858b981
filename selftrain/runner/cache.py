"""Finished runs on disk, one file each, keyed by everything that affects their numbers."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np

from selftrain.configs import Config, filled_in
from selftrain.errors import InputError
from selftrain.generator.summary import Summary
from selftrain.manifest import digest

PARTS = ("means", "squares", "kept")
CHECKSUM_BYTES = 32


class Cache:
    """A folder of finished runs.

    Each file holds a checksum of its name and contents, a line with the arrays' shapes, and their floats.
    A file whose checksum is wrong counts as absent.
    """

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self._folder, self._environment = folder, environment

    def require_writable(self) -> None:
        """Raise InputError if the cache cannot be written, so that a build fails before its first run."""
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            probe = self._folder / uuid4().hex  # on Windows, tempfile would try other names for ever
            probe.touch()
            probe.unlink()

    def load(self, config: Config) -> Summary | None:
        path = self._path(config)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, contents = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if checksum != _checksum(path, contents):
            return None
        shapes, _, floats = contents.partition(b"\n")
        rest, summary = np.frombuffer(floats), Summary(config.trials, {}, {}, {})
        for part, name, shape in json.loads(shapes):
            size = math.prod(shape)
            getattr(summary, part)[name], rest = rest[:size].reshape(shape), rest[size:]
        return summary

    def store(self, config: Config, summary: Summary) -> None:
        arrays = [(part, name, array) for part in PARTS for name, array in getattr(summary, part).items()]
        shapes = json.dumps([(part, name, array.shape) for part, name, array in arrays])
        contents = shapes.encode() + b"\n" + b"".join(array.tobytes() for _, _, array in arrays)
        path = self._path(config)
        with self._writing():
            path.write_bytes(_checksum(path, contents) + contents)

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
