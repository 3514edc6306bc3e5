"""Text files of any format: their encoding, and one quick look through them before parsing."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TextIO

import numpy as np

from sepgpu.data import limits
from sepgpu.data.readers import streams
from sepgpu.errors import InputError

_BLOCK = 1 << 18
_TELLING_BYTES = 1 << 29  # so much of a gzipped file tells how large the whole is
_MOST_KEPT = 1 << 30  # inflated bytes kept, to save inflating them again
_ORDINARY_RATIO = 16  # what inflates more than this is not kept: it may be about to be refused
_NON_ASCII = bytes(range(128, 256))
_VALUE = re.compile(rb"[^\s,;|]+")
# A number that rounds to 0 has an exponent of -100 or less, or else over 200 zeros.
_TINY_EXPONENT = re.compile(rb"[eE]-0*+[1-9]\d\d")
_MANY_ZEROS = b"0" * 200
_HEXADECIMAL = re.compile(rb"[xX](?<=\b0.)[0-9a-fA-F]{1,16}\b")


@dataclass(frozen=True)
class TextFile:
    """`size` counts bytes after inflating. Without `has_tiny_numbers`, none in it underflows.

    Without `has_hexadecimals`, no cell is a word such as 0x10, which Arrow takes for an integer.
    """

    path: Path
    size: int
    has_tiny_numbers: bool
    has_hexadecimals: bool
    inflated: bytearray | None = None  # a gzipped file's bytes, if they were kept

    @cached_property
    def encoding(self) -> str:
        return _encoding(self.path)

    def open(self) -> TextIO:
        """The text, with its line endings as they are."""
        encoding = "utf-8-sig" if self.encoding == "utf_8" else self.encoding
        return io.TextIOWrapper(streams.open_bytes(self.path), encoding, newline="")


def survey(path: Path, *, has_lines: bool = True) -> TextFile:
    """Look through a file, and refuse it as soon as it is seen to be too large."""
    stored, gzipped = path.stat().st_size, streams.is_gzipped(path)
    size = line_length = 0
    tiny, hexadecimal, start, overlap = False, False, b"", b""
    inflated = bytearray() if gzipped else None
    for block, stored_read in streams.blocks(path, _BLOCK):
        size += len(block)
        if inflated is not None and size <= min(_MOST_KEPT, _ORDINARY_RATIO * stored_read):
            inflated += block
        else:
            inflated = None
        if not start:
            start = block[: 1 << 14]
            _require_room(start, size if gzipped else stored)
        elif gzipped and size % _TELLING_BYTES < _BLOCK:
            _require_room(start, size * stored // stored_read)
        line_length = 0 if b"\n" in block or b"\r" in block else line_length + len(block)
        if has_lines and line_length > limits.MAX_LINE_BYTES:
            raise InputError(
                f"it has a line of over {limits.MAX_LINE_BYTES >> 20} MB: give one row a line"
            )
        narrow = block.replace(b"\0", b"") if b"\0" in block else block  # from UTF-16
        tiny = tiny or _has_tiny_number(overlap + narrow[:256]) or _has_tiny_number(narrow)
        hexadecimal = hexadecimal or any(map(_has_hexadecimal, (overlap + narrow[:256], narrow)))
        overlap = narrow[-256:]
    _require_room(start, size)
    return TextFile(path, size, tiny, hexadecimal, inflated)


def _require_room(start: bytes, size: int) -> None:
    """Refuse `size` bytes of text like `start`, if they surely cannot be held."""
    scale = size / max(len(start), 1)
    rows = int(scale * start.count(b"\n")) // 2  # halved, since later rows may be longer
    limits.require_shape(max(rows, 1), 1, "going by its size, it")
    limits.require_memory(size + 8 * scale * len(_VALUE.findall(start)), "going by its size, it")


def _has_tiny_number(text: bytes) -> bool:
    if _MANY_ZEROS in text:
        return True
    if b"-" not in text or (b"e" not in text and b"E" not in text):
        return False
    # NumPy rules out most text far sooner than the pattern could.
    codes = np.frombuffer(text, np.uint8)
    letter_e = (codes[:-4] | 32) == ord("e")
    minus = codes[1:-3] == ord("-")
    third_digit = codes[4:] - ord("0") < 10
    second_digit = codes[3:-1] - ord("0") < 10
    suspect = (letter_e & minus & second_digit & third_digit).any()
    return bool(suspect and _TINY_EXPONENT.search(text))


def _has_hexadecimal(text: bytes) -> bool:
    return (b"x" in text or b"X" in text) and bool(_HEXADECIMAL.search(text))


def _encoding(path: Path) -> str:
    with streams.open_bytes(path) as stream:
        start = stream.read(_BLOCK)
    if len(start) == _BLOCK:
        start = start.rstrip(_NON_ASCII)  # a character may have been cut in two
    if b"\0" not in start:  # which UTF-16 has
        with suppress(UnicodeDecodeError):
            start.decode()
            return "utf_8"

    from charset_normalizer import from_bytes

    usual = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(start, threshold=1e9, cp_isolation=usual, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise InputError(
            "it is not text, nor any format that sepgpu reads: save it as CSV in UTF-8"
        )
    return text.encoding
