"""A digest of labelled rows that depends on their values, not on how they were stored."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Matrix

# Part of the stored format: a change to any of these would orphan every certificate.
_BLOCK_ENTRIES = 1 << 17
_SPARSE_DENSITY = 0.05
_TYPE_MARKS = {"uint8": b"B", "uint32": b"I", "float32": b"f", "float64": b"d"}


def fingerprint(
    matrix: Matrix,
    codes: NDArray[np.intp],
    classes: Sequence[str],
    tags: Mapping[str, Sequence[int]] | None = None,
    unknown: Mapping[str, Sequence[int]] | None = None,
) -> str:
    """SHA-256 over the shape, each row's label, any tags, and the values, block by block."""
    used = np.flatnonzero(np.bincount(codes, minlength=len(classes))).tolist()
    used.sort(key=classes.__getitem__)
    rank = np.zeros(len(classes), "<u4")
    rank[used] = np.arange(len(used))
    digest = hashlib.sha256(json.dumps([matrix.shape, [classes[c] for c in used]]).encode())
    digest.update(rank[codes].data)
    present = set(used)

    def by_rank(by_tag: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
        ranked = {tag: sorted(int(rank[c]) for c in present & set(by_tag[tag])) for tag in by_tag}
        return {tag: ranks for tag, ranks in ranked.items() if ranks}

    if tags:
        digest.update(json.dumps(by_rank(tags), sort_keys=True).encode())
    if unlabelled := by_rank(unknown or {}):
        digest.update(json.dumps(unlabelled, sort_keys=True).encode())
    rows, columns = matrix.shape
    step = max(256, _BLOCK_ENTRIES // columns)
    for start in range(0, rows, step):
        for part in _canonical(matrix.values[start : start + step]):
            digest.update(_TYPE_MARKS[part.dtype.name])
            digest.update(np.ascontiguousarray(part).ravel().data)
    for j, column in sorted(matrix.long.items()):
        stored = matrix.select(np.array([j])).dense().ravel().tolist()
        lost = [exact - int(near) for exact, near in zip(column.tolist(), stored, strict=True)]
        if any(lost):
            digest.update(repr((j, lost)).encode())
    return digest.hexdigest()


def _canonical(block: Any) -> list[NDArray[Any]]:
    """A block as its values or, where few are non-zero, as their places and values."""
    dense = isinstance(block, np.ndarray)
    filled = np.count_nonzero(block) if dense else block.nnz
    if filled >= _SPARSE_DENSITY * block.shape[0] * block.shape[1]:
        return [_narrowest(block if dense else block.toarray())]
    rows, columns = block.nonzero()
    values = block[rows, columns] if dense else block.data
    return [rows.astype("<u4"), columns.astype("<u4"), _narrowest(values)]


def _narrowest(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype == np.uint8:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in ("u1", "<f4"):
            if all((part.astype(dtype) == part).all() for part in (values[:1], values)):
                return values.astype(dtype) + np.zeros((), dtype)  # adding 0 turns -0.0 into 0.0
    return values.astype("<f8") + 0.0
