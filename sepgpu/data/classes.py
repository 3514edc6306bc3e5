"""The classes of a data set: one for each label, or one for each set of tags."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sepgpu.data import labels
from sepgpu.data.labels import Codes, RawLabels, TagSet
from sepgpu.data.wording import listing
from sepgpu.errors import InputError

_PLAIN_TAG = re.compile(r'[^,{}"]+')

ByTag = Mapping[str, tuple[int, ...]]  # the codes of some classes


class Classes(NamedTuple):
    """The fields of a `Dataset` that describe its classes, and notices about them."""

    codes: Codes
    names: tuple[str, ...]
    tags: ByTag
    unknown: ByTag
    notices: list[str]


def encode(raw: RawLabels, rows: slice | Codes, what: str, fix: str) -> Classes:
    """The classes of some labelled rows. Messages call the labels `what`, and offer `fix`."""
    codes = raw.codes[rows]
    if raw.tag_sets is None:
        codes, names = labels.encode(codes, raw.levels, what, fix, trusted=raw.trusted)
        return Classes(codes, names, {}, {}, [])
    counts = np.bincount(codes, minlength=len(raw.tag_sets))
    used = {k: raw.tag_sets[k] for k in np.flatnonzero(counts).tolist()}
    tags, tag_of = _tags(raw, used, counts, what, fix)

    def as_tags(levels: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(set(map(tag_of.__getitem__, levels))))

    sets = {k: (as_tags(own.carried), as_tags(own.unknown)) for k, own in used.items()}
    distinct = sorted(set(sets.values()))
    recoded = np.zeros(len(counts), np.intp)
    if len(distinct) > 1 and all(len(held) == 1 and not unknown for held, unknown in distinct):
        recoded[list(sets)] = [held[0] for held, _ in sets.values()]
        notices = [f"Each row has just one of {listing(tags, 5)}, so these are its classes."]
        if empty := [tags[k] for k in np.setdiff1d(range(len(tags)), recoded[codes]).tolist()]:
            notices.append(f"No row is of class {listing(empty, 5)}.")
        return Classes(recoded[codes], tags, {}, {}, notices)

    code_of = {own: code for code, own in enumerate(distinct)}
    recoded[list(sets)] = [code_of[own] for own in sets.values()]
    shown = list(map(_shown, tags))

    def name(some: Iterable[int]) -> str:
        return "{" + ", ".join([shown[tag] for tag in some]) + "}"

    names = tuple(
        f"{name(held)}, unknown {name(unknown)}" if unknown else name(held)
        for held, unknown in distinct
    )
    holders, lacking = (_by_tag(tags, sets_of) for sets_of in zip(*distinct, strict=True))
    lacking = {tag: classes for tag, classes in lacking.items() if classes}
    notices = [f"Each row has a set of tags, from {listing(tags, 5)}."]
    if lacking:
        notices.append("Some are unknown on some rows: each tag is checked on its own known rows.")
    return Classes(recoded[codes], names, holders, lacking, notices)


def _tags(
    raw: RawLabels, used: Mapping[int, TagSet], counts: Codes, what: str, fix: str
) -> tuple[tuple[str, ...], list[int]]:
    """The tags, sorted, and the index there of each of the raw levels that is one."""
    # Those that some row carries are named and counted like labels, with one entry for each use.
    members = np.array([level for own in used.values() for level in own.carried], np.intp)
    uses = members.repeat(counts[list(used)].repeat([len(own.carried) for own in used.values()]))
    if not len(uses) and not raw.in_columns:
        raise InputError(f"{what} gives no row a tag: give at least one")
    tag_codes, tags = labels.encode(uses, raw.levels, what, fix, trusted=raw.trusted)
    tag_of = np.zeros(len(raw.levels), np.intp)
    tag_of[uses] = tag_codes
    if not raw.in_columns:
        return tags, tag_of.tolist()
    # Every column is a tag of its own, even if no row carries it, or another is spelled alike.
    idle = np.flatnonzero(np.bincount(members, minlength=len(raw.levels)) == 0)
    idle_codes, idle_tags = labels.classify(idle, raw.levels)
    tag_of[idle] = len(tags) + idle_codes
    names = np.array([*tags, *idle_tags], object)[tag_of].tolist()
    if len(set(names)) < len(names):
        names = list(raw.levels)
    index = {name: k for k, name in enumerate(sorted(names, key=labels.order))}
    return tuple(index), [index[name] for name in names]


def _by_tag(tags: Sequence[str], sets: Iterable[Iterable[int]]) -> ByTag:
    """For each tag, the positions of the sets that hold it."""
    holders: list[list[int]] = [[] for _ in tags]
    for code, held in enumerate(sets):
        for tag in held:
            holders[tag].append(code)
    return dict(zip(tags, map(tuple, holders), strict=True))


def lone_set(tag: str) -> str:
    """The name of the set that holds this tag alone."""
    return "{" + _shown(tag) + "}"


def _shown(tag: str) -> str:
    """A tag is quoted where it could be taken for two."""
    return tag if _PLAIN_TAG.fullmatch(tag) else json.dumps(tag, ensure_ascii=False)
