"""A file's bytes, whether or not it is gzipped."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zlib_ng import gzip_ng


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> Any:
    """A file's bytes, inflated if it is gzipped."""
    return gzip_ng.open(path) if is_gzipped(path) else path.open("rb")


def blocks(path: Path, size: int) -> Iterator[tuple[bytes, int]]:
    """Those bytes in blocks, each with how much of the stored file has been read by then."""
    with path.open("rb") as stored:
        stream: Any = gzip_ng.open(stored) if is_gzipped(path) else stored
        while block := stream.read(size):
            yield block, stored.tell()
