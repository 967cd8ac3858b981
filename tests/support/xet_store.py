"""The stand-in's Xet storage. A xorb is a run of compressed chunks; a shard lists the chunks of files."""

import struct
from typing import NamedTuple

import numpy as np
import pyarrow as pa

CHUNK_HEADER = 8  # bytes: version, stored size (3), scheme, real size (3)
RECORD = 48  # bytes: a hash, then four 32-bit numbers
RAW, LZ4, GROUPED_LZ4 = range(3)
HAS_VERIFICATION, HAS_METADATA = 1 << 31, 1 << 30
END_OF_FILES = "f" * 64


class Xorb(NamedTuple):
    stored: bytes
    chunks: list[bytes]
    offsets: list[int]  # of each chunk in `stored`, and of the end of the last


class Term(NamedTuple):
    """Chunks `start` up to `end` of one xorb."""

    xorb: str
    size: int
    start: int
    end: int


class XetStore:
    def __init__(self) -> None:
        self.xorbs: dict[str, Xorb] = {}
        self.files: dict[str, list[Term]] = {}

    def add_xorb(self, name: str, stored: bytes) -> None:
        xorb = self.xorbs[name] = Xorb(stored, chunks=[], offsets=[0])
        while (header := stored[xorb.offsets[-1] :][:CHUNK_HEADER]).startswith(b"\0"):  # a footer may follow
            start = xorb.offsets[-1] + CHUNK_HEADER
            end = start + int.from_bytes(header[1:4], "little")
            xorb.chunks.append(unpacked(stored[start:end], scheme=header[4]))
            xorb.offsets.append(end)

    def add_shard(self, shard: bytes) -> dict[str, bytes]:
        """Returns the files that it describes, by their Xet hashes."""
        added, place = {}, 1  # record 0 is the shard's header
        while (head := record(shard, place))[0] != END_OF_FILES:
            name, flags, count, _, _ = head
            terms = (record(shard, place + 1 + i) for i in range(count))
            self.files[name] = [Term(xorb, size, start, end) for xorb, _, size, start, end in terms]
            added[name] = self.content(name)
            place += (
                1 + count + (count if flags & HAS_VERIFICATION else 0) + (1 if flags & HAS_METADATA else 0)
            )
        return added

    def content(self, name: str) -> bytes:
        return b"".join(b"".join(self.xorbs[t.xorb].chunks[t.start : t.end]) for t in self.files[name])

    def hash_of(self, content: bytes) -> str | None:
        return next((name for name in self.files if self.content(name) == content), None)

    def reconstruction(self, name: str, skip: int, url: str) -> dict:
        """How to fetch a file, less its first `skip` bytes."""
        terms, sources = [], {}
        for term in self.files[name]:
            chunks, offsets = {"start": term.start, "end": term.end}, self.xorbs[term.xorb].offsets
            stored = {"start": offsets[term.start], "end": offsets[term.end] - 1}
            terms.append({"hash": term.xorb, "unpacked_length": term.size, "range": chunks})
            source = {"range": chunks, "url": f"{url}/{term.xorb}", "url_range": stored}
            sources.setdefault(term.xorb, []).append(source)
        return {"offset_into_first_range": skip, "terms": terms, "fetch_info": sources}


def record(shard: bytes, place: int) -> tuple[str, int, int, int, int]:
    """Xet spells a hash as four little-endian words."""
    fields = struct.unpack_from("<4Q4I", shard, place * RECORD)
    return "".join(f"{word:016x}" for word in fields[:4]), *fields[4:]


def unpacked(chunk: bytes, scheme: int) -> bytes:
    if scheme == RAW:
        return chunk
    plain = pa.input_stream(pa.py_buffer(chunk), compression="lz4").read()
    if scheme == LZ4:
        return plain
    places = np.argsort(np.arange(len(plain)) % 4, kind="stable")  # every 4th byte was put together
    return np.frombuffer(plain, np.uint8)[np.argsort(places)].tobytes()
