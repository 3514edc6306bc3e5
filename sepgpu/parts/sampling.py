"""Which rows of each class are analysed, and in what order. The last tenth is held out."""

from pathlib import Path

import numpy as np

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.errors import InputError


def by_class(data: Dataset, rows: Index) -> dict[str, Index]:
    """The classes that occur among `rows`, each with its rows in their order there."""
    codes = data.codes[rows]
    ends = np.bincount(codes, minlength=len(data.classes)).cumsum()
    groups = np.split(rows[np.argsort(codes, kind="stable")], ends[:-1])
    return {label: own for label, own in zip(data.classes, groups, strict=True) if len(own)}


def draw(data: Dataset, per_class: int | None, seed: int) -> dict[str, Index]:
    """At most `per_class` random rows of each class, or all for `None`, in the data's order."""
    random = np.random.default_rng(seed)
    return {
        label: rows if per_class is None else np.sort(random.permutation(rows)[:per_class])
        for label, rows in by_class(data, np.arange(len(data.codes))).items()
    }


def listed(data: Dataset, path: Path) -> dict[str, Index]:
    """The rows that a file lists: one a line, counted from 0 within the training split."""
    if data.row_numbers is not None:
        raise InputError("--drop-missing renumbers the rows that --rows lists: give only one")
    split = data.splits.get("train", range(len(data.codes)))
    lines: dict[int, int] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (text := line.strip()):
            continue
        if not (text.isdecimal() and len(text) < 19 and int(text) < len(split)):
            raise InputError(
                f"{path}, line {number}: {text[:20]!r} is not a row: give 0 to {len(split) - 1}"
            )
        if (first := lines.setdefault(int(text), number)) != number:
            raise InputError(
                f"{path}, line {number}: row {text} is also on line {first}, so it could be both "
                "fitted and held out: list it once"
            )
    if not lines:
        raise InputError(f"{path} lists no rows: give one row number a line")
    return by_class(data, split.start + np.array(list(lines)))
