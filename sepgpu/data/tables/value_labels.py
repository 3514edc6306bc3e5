"""Columns of Stata, SPSS, SAS and haven, whose values may have labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sepgpu.data import labels
from sepgpu.data.tables import columns
from sepgpu.data.tables.columns import Column, NumberColumn, TextColumn
from sepgpu.data.wording import listing


def column(cells: list[Any], value_labels: Mapping[Any, str]) -> Column:
    """A column whose every value has a label is a category, in the order of its values.

    One with fewer labels, such as a scale with named ends, keeps its numbers. `None` is missing.
    """
    distinct = sorted(set(cells) - {None}) if value_labels else []
    if distinct and all(value in value_labels for value in distinct):
        names = [str(value_labels[value]) for value in distinct]
        if len(set(names)) < len(names):
            names = [
                f"{name} ({labels.as_text(v)})" for name, v in zip(names, distinct, strict=True)
            ]
        code = {value: k for k, value in enumerate(distinct)}
        codes = np.array([code.get(cell, -1) for cell in cells], np.intp)
        numbers = None if isinstance(distinct[0], str) else distinct
        return TextColumn(codes, names, declared=True, ordered=bool(numbers), numbers=numbers)
    plain = columns.from_objects(cells)
    if isinstance(plain, NumberColumn) and (named := set(distinct) & value_labels.keys()):
        some = listing([f"{value:g} is {value_labels[value]}" for value in sorted(named)], 3)
        return replace(plain, note=f"is read as numbers, since only some have labels: {some}")
    return plain
