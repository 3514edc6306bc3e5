"""Labels of any type, as text in sorted order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.host import is_tensor, on_host
from sepgpu.data.limits import MAX_CLASSES
from sepgpu.errors import InputError

Codes = NDArray[np.intp]
VOUCH_BY_TEXT = "or give the labels as text if they are classes"
_NUMERAL = re.compile(r"[-+]?(\d{1,400}\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
PADDED = re.compile(r"[-+]?0\d")  # "007" is a code, not a spelling of 7
_MOST_FRACTIONS = 20  # more distinct fractions than this are measurements
_MOST_RARE_CLASSES = 100  # more classes than this need two rows each, on average


class TagSet(NamedTuple):
    """The tags that a row carries, and those of which that is unknown."""

    carried: frozenset[int]
    unknown: frozenset[int] = frozenset()


@dataclass(frozen=True)
class RawLabels:
    """Labels as they were read. `codes`, (n,), index `levels`; -1 is missing.

    The user vouched that `trusted` labels are classes. Where rows have tags, `levels` are the tags,
    and `codes` index `tag_sets`, which hold indices of `levels`. Tags that came `in_columns` are
    tags even where no row carries them.
    """

    codes: Codes
    levels: Sequence[str]
    trusted: bool = False
    tag_sets: Sequence[TagSet] | None = None
    in_columns: bool = False


def as_text(value: Any) -> str | None:
    """A value's text, or `None` where it is missing."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, float | np.floating | Decimal | np.datetime64) and value != value:
        return None
    if is_tensor(value) and tuple(value.shape) in ((), (1,)):
        return as_text(on_host(value, "a label").ravel()[0])
    return str(value)


def factorise(values: Sequence[str | None]) -> tuple[Codes, list[str]]:
    """Each value's index in a list of the distinct ones; -1 for `None`."""
    levels = [value for value in dict.fromkeys(values) if value is not None]
    index: dict[str | None, int] = {level: k for k, level in enumerate(levels)}
    index[None] = -1
    return np.fromiter(map(index.__getitem__, values), np.intp, len(values)), levels


def distinct(values: NDArray[Any]) -> tuple[Codes, list[str]]:
    """The same for an array of any type; NaN and masked entries are missing."""
    if hasattr(values, "mask"):
        codes, levels = distinct(np.asarray(values))
        return np.where(values.mask, -1, codes), levels
    if values.dtype.kind in "OTV":
        return factorise([as_text(value) for value in values])
    if values.dtype.kind in "iu" and values.size and 0 <= values.min() <= values.max() < 1 << 16:
        small = values.astype(np.intp)
        present = np.bincount(small) > 0
        return (np.cumsum(present) - 1)[small], list(map(str, np.flatnonzero(present).tolist()))
    unique, inverse = np.unique(values, return_inverse=True)
    codes, levels = factorise([as_text(value) for value in unique])
    return codes[inverse], levels


def classify(codes: Codes, levels: Sequence[str]) -> tuple[Codes, tuple[str, ...]]:
    """Give the levels in use their standard spelling and order."""
    used = np.flatnonzero(np.bincount(codes, minlength=len(levels)))
    spelled = _spell([levels[k] for k in used.tolist()])
    classes = sorted(set(spelled), key=order)
    index = {name: k for k, name in enumerate(classes)}
    rank = np.zeros(len(levels), np.intp)
    rank[used] = [index[name] for name in spelled]
    return rank[codes], tuple(classes)


def encode(
    codes: Codes, levels: Sequence[str], what: str, fix: str, *, trusted: bool = False
) -> tuple[Codes, tuple[str, ...]]:
    """Classes from labels, refusing measurements unless the user vouched for them (`trusted`)."""
    count = np.count_nonzero(np.bincount(codes))
    many = f"{what} has {count:,} distinct values, which make {count * (count - 1) // 2:,} pairs"
    if count > MAX_CLASSES:
        raise InputError(
            f"{many}, and the limit is {MAX_CLASSES:,} classes: "
            "if it is continuous, bin it or choose another label"
        )
    codes, classes = classify(codes, levels)
    rare = 2 * count > len(codes)
    if count > (5 if rare else _MOST_FRACTIONS) and not trusted:
        fractions = all(map(_NUMERAL.fullmatch, classes)) and any("." in c for c in classes)
        if fractions or (rare and count > _MOST_RARE_CLASSES):
            raise InputError(f"{many}, and looks continuous: bin it, {fix}")
    return codes, classes


def _spell(levels: list[str]) -> list[str]:
    """One spelling for a truth value or a number, wherever that merges no distinct labels."""
    if all(level.lower() in ("true", "false") for level in levels):
        return [level.capitalize() for level in levels]
    if not all(_NUMERAL.fullmatch(level) and not PADDED.match(level) for level in levels):
        return levels
    values = list(map(Decimal, levels))
    whole = [str(int(v)) if v == v.to_integral_value() else None for v in values]
    short = [name or repr(float(v)) for name, v in zip(whole, values, strict=True)]
    written = [name or level for name, level in zip(whole, levels, strict=True)]
    merges = len(set(short)) != len(set(written))  # versions 1.1 and 1.10
    return written if merges or "0.0" in short or "-0.0" in short else short  # 1e-400 is not 0


def order(name: str) -> tuple[bool, Decimal, str]:
    """The key that sorts labels: numbers first, by value."""
    numeral = _NUMERAL.fullmatch(name)
    return not numeral, Decimal(name if numeral else 0), name
