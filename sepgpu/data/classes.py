"""The classes of a data set: one for each label, or one for each set of tags."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sepgpu.data import labels
from sepgpu.data.labels import Codes, RawLabels
from sepgpu.data.wording import listing
from sepgpu.errors import InputError

_PLAIN_TAG = re.compile(r'[^,{}"]+')


class Classes(NamedTuple):
    """The fields of a `Dataset` that describe its classes, and notices about them."""

    codes: Codes
    names: tuple[str, ...]
    tags: Mapping[str, tuple[int, ...]]
    notices: list[str]


def encode(raw: RawLabels, rows: slice | Codes, what: str, fix: str) -> Classes:
    """The classes of some complete rows. Messages call the labels `what`, and offer `fix`."""
    codes = raw.codes[rows]
    if raw.tag_sets is None:
        return Classes(*labels.encode(codes, raw.levels, what, fix, trusted=raw.trusted), {}, [])

    # The tags are named, sorted and counted like labels, with one entry for each use.
    counts = np.bincount(codes, minlength=len(raw.tag_sets))
    used = {k: sorted(raw.tag_sets[k]) for k in np.flatnonzero(counts).tolist()}
    members = np.array([level for levels in used.values() for level in levels], np.intp)
    if not len(members):
        raise InputError(f"{what} gives no row a tag: give at least one")
    uses = np.repeat(members, [counts[k] for k, levels in used.items() for _ in levels])
    tag_codes, tags = labels.encode(uses, raw.levels, what, fix, trusted=raw.trusted)
    tag_of = np.zeros(len(raw.levels), np.intp)
    tag_of[uses] = tag_codes

    sets = {k: tuple(sorted(set(tag_of[levels].tolist()))) for k, levels in used.items()}
    code_of = {held: code for code, held in enumerate(sorted(set(sets.values())))}
    recoded = np.zeros(len(counts), np.intp)
    recoded[list(sets)] = [code_of[held] for held in sets.values()]
    holders: list[list[int]] = [[] for _ in tags]
    for held, code in code_of.items():
        for tag in held:
            holders[tag].append(code)
    names = tuple(_name([tags[tag] for tag in held]) for held in code_of)
    notice = f"Each row has a set of tags, from {listing(tags, 5)}."
    return Classes(
        recoded[codes], names, dict(zip(tags, map(tuple, holders), strict=True)), [notice]
    )


def _name(tags: Sequence[str]) -> str:
    """{cat, dog}. A tag is quoted where it could be taken for two."""
    shown = [
        tag if _PLAIN_TAG.fullmatch(tag) else json.dumps(tag, ensure_ascii=False) for tag in tags
    ]
    return "{" + ", ".join(shown) + "}"
