"""The svmlight (LIBSVM) format, which stays sparse."""

import re
from pathlib import Path

from sepgpu.data import arrays, limits
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import streams
from sepgpu.errors import InputError

SUFFIXES = {".svm", ".svmlight", ".libsvm"}
_ROW = re.compile(rb"\s*[-+\d.eE]+(\s+qid:\d+)?(\s+\d+:[-+\w.]+)*\s*(#.*)?")
_LONG_INTEGER = re.compile(rb"(?:^|:)([-+]?\d{16,})(?:\.0*)?(?!\S)", re.MULTILINE)


def looks_like(start: bytes) -> bool:
    lines = [line for line in start.splitlines() if line.strip() and not line.startswith(b"#")]
    first = next((line for line in lines[:50] if len(line.split()) > 1), b"")
    return b":" in first and bool(_ROW.fullmatch(b" ".join(first.split()[:2])))


def read(path: Path, options: ReadingOptions) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    limits.require_memory(3 * path.stat().st_size, "it")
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
        if max(abs(X.data).max(initial=0), abs(y).max(initial=0)) >= 2.0**53:
            file.seek(0)
            for n, line in enumerate(file, 1):
                for digits in _LONG_INTEGER.findall(line):
                    if abs(int(digits)) > 2**53:
                        raise InputError(
                            f"line {n}: {digits.decode()[:40]} is too long for svmlight's floats: "
                            "use CSV or Parquet, which keep integers exact"
                        )
    limits.require_shape(X.shape[0], X.shape[1] - 1 or 1, "it")
    # Indices count from 1 unless a 0 appears.
    first = int(X.nnz > 0 and X.indices.min() > 0)
    names = [f"feature {j}" for j in range(first, X.shape[1])]
    return arrays.labelled(X[:, first:], y, options, names)
