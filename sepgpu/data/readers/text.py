"""Text files of any format, and their encoding."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from sepgpu.data.readers import streams
from sepgpu.errors import InputError

_START_BYTES = 1 << 18
_NON_ASCII = bytes(range(128, 256))


@dataclass(frozen=True)
class TextFile:
    """`size` is in bytes."""

    path: Path
    encoding: str
    size: int

    def open(self) -> TextIO:
        """The text, with its line endings as they are."""
        encoding = "utf-8-sig" if self.encoding == "utf_8" else self.encoding
        return io.TextIOWrapper(streams.open_bytes(self.path), encoding, newline="")


def survey(path: Path) -> TextFile:
    return TextFile(path, encoding_of(path), path.stat().st_size)


def encoding_of(path: Path) -> str:
    from charset_normalizer import from_bytes

    with streams.open_bytes(path) as stream:
        start = stream.read(_START_BYTES)
    if len(start) == _START_BYTES:
        start = start.rstrip(_NON_ASCII)  # a character may have been cut in two
    usual = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(start, threshold=1e9, cp_isolation=usual, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise InputError(
            "it is not text, nor any format that sepgpu reads: save it as CSV in UTF-8"
        )
    return text.encoding
