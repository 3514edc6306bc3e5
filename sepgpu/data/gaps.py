"""Rows with a missing value, which go only if the user says so."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.labels import RawLabels, TagSet
from sepgpu.data.options import ReadingOptions
from sepgpu.data.wording import quote
from sepgpu.errors import InputError


def complete_rows(
    incomplete: NDArray[np.bool_], options: ReadingOptions, first: str, fix: str = ""
) -> tuple[NDArray[np.intp], list[str]]:
    """The rows to keep, and a notice. `first` tells of one gap, and `fix` of another way out."""
    count = int(np.count_nonzero(incomplete))
    rows = "1 incomplete row" if count == 1 else f"{count:,} incomplete rows"
    if count == len(incomplete):
        raise InputError(f"{first}, and no row is complete: fill in the values{fix}")
    if not options.drop_missing:
        raise InputError(f"{first}: fill it in, or pass --drop-missing to drop {rows}{fix}")
    return np.flatnonzero(~incomplete), [f"Dropped {rows} of {len(incomplete):,}; {first}."]


def with_unknown_tags(raw: RawLabels, options: ReadingOptions) -> RawLabels:
    """Labels in which an unknown tag leaves its row out of that tag's problem alone.

    A row with no known tag then stays too, in no problem, so that splits keep their numbering.
    """
    tag_sets = raw.tag_sets or []
    partial = np.array([*(bool(own.unknown) for own in tag_sets), False])
    if not partial.any() or not (rows := np.flatnonzero(partial[raw.codes])).size:
        return raw
    if not options.drop_missing:
        tag = quote(raw.levels[min(tag_sets[raw.codes[rows[0]]].unknown)])
        raise InputError(
            f"the tag {tag} of row {rows[0]} is missing: fill it in, or pass --drop-missing to "
            "check each tag on the rows where it is known"
        )
    none_known = TagSet(frozenset(), frozenset(range(len(raw.levels))))
    codes = np.where(raw.codes < 0, len(tag_sets), raw.codes)
    return replace(raw, codes=codes, tag_sets=[*tag_sets, none_known])
