"""Finished runs on disk, one file each, keyed by all that affects their numbers."""

import hashlib
import io
import tempfile
from pathlib import Path

import numpy as np

from selftrain.configs import Config
from selftrain.generator.summary import Summary
from selftrain.manifest import digest

PARTS = ("means", "squares", "kept")


class Cache:
    """An entry is a checksum of its key and contents, then one NumPy record. Any other file is a miss."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self._folder, self._environment = folder, environment
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # fail now, not after the first run

    def load(self, config: Config) -> Summary | None:
        path = self._path(config)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        if stored[:32] != _checksum(path, stored[32:]):
            return None
        record = np.load(io.BytesIO(stored[32:]))
        parts = ({name: record[part][name] for name in record[part].dtype.names} for part in PARTS)
        return Summary(config.trials, *parts)

    def store(self, config: Config, summary: Summary) -> None:
        parts = {part: getattr(summary, part) for part in PARTS}
        layout = [
            (part, [(name, float, a.shape) for name, a in arrays.items()]) for part, arrays in parts.items()
        ]
        path, contents = self._path(config), io.BytesIO()
        np.save(contents, np.array(tuple(tuple(arrays.values()) for arrays in parts.values()), layout))
        path.write_bytes(_checksum(path, contents.getvalue()) + contents.getvalue())

    def _path(self, config: Config) -> Path:
        numbers = config.model_dump(mode="json", exclude={"experiment"})
        return self._folder / f"{digest(numbers | self._environment)}.run"


def _checksum(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + contents).digest()
