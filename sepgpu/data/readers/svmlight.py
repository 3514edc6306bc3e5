"""The svmlight (LIBSVM) format, which stays sparse."""

import re
from pathlib import Path

from sepgpu.data import arrays, limits, numbers
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import streams, text
from sepgpu.data.wording import quote
from sepgpu.errors import InputError

SUFFIXES = {".svm", ".svmlight", ".libsvm"}
_ROW = re.compile(rb"\s*[-+\d.eE]+(\s+qid:\d+)?(\s+\d+:[-+\w.]+)*\s*(#.*)?")
_LONG_INTEGER = re.compile(rb"(?:^|:)([-+]?\d{16,})(?:\.0*)?(?!\S)", re.MULTILINE)


def looks_like(start: bytes) -> bool:
    lines = [line for line in start.splitlines() if line.strip() and not line.startswith(b"#")]
    first = next((line for line in lines[:50] if len(line.split()) > 1), b"")
    return b":" in first and bool(_ROW.fullmatch(b" ".join(first.split()[:2])))


def _require_faithful(line: bytes, n: int) -> None:
    """Refuse a number that a float would change into another integer."""
    for digits in _LONG_INTEGER.findall(line):
        if abs(int(digits)) > 2**53:
            raise InputError(
                f"line {n}: {digits.decode()[:40]} is too long for svmlight's floats: "
                "use CSV or Parquet, which keep integers exact"
            )
    for entry in line.decode(errors="replace").split():
        index, _, value = entry.rpartition(":")
        if index != "qid" and numbers.underflows(numbers.parse(value)):
            place = f"feature {index}" if index else "the label"
            raise InputError(f"line {n}, {place}: {quote(value)} {numbers.UNDERFLOW}")


def read(path: Path, options: ReadingOptions) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    surveyed = text.survey(path)
    limits.require_memory(3 * surveyed.size, "it")
    with streams.open_bytes(path) as file:
        try:
            X, y = load_svmlight_file(file, zero_based=True)
        except (ValueError, OverflowError) as error:
            file.seek(0)
            bad = (
                n
                for n, line in enumerate(file, 1)
                if line.split(b"#")[0].strip() and not _ROW.fullmatch(line.strip())
            )
            place = next((f"line {n}" for n in bad), "a line")
            raise InputError(
                f"{place} is not svmlight ({error}): write 'label index:value ...', indices rising"
            ) from None
        long = max(abs(X.data).max(initial=0), abs(y).max(initial=0)) >= 2.0**53
        if long or surveyed.has_tiny_numbers:
            file.seek(0)
            for n, line in enumerate(file, 1):
                _require_faithful(line.partition(b"#")[0], n)
    limits.require_shape(X.shape[0], X.shape[1] - 1 or 1, "it")
    # Indices count from 1 unless a 0 appears.
    first = int(X.nnz > 0 and X.indices.min() > 0)
    names = [f"feature {j}" for j in range(first, X.shape[1])]
    return arrays.labelled(X[:, first:], y, options, names)
