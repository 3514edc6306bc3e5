"""What Stata, SPSS and SAS can hold, and how a column is fitted to that."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from sepgpu.report.tagging.arrays import (
    coarsest,
    counts,
    doubles,
    is_category,
    is_text,
    plain,
    to_seconds,
)
from sepgpu.report.tagging.frame import Variable, require_text
from sepgpu.report.tagging.job import Job

_LONG = 2_147_483_620  # Stata's largest, above which its missing codes begin


@dataclass(frozen=True)
class Package:
    """`kind` is pyreadstat's name for the format. Lengths count bytes, and `largest` is exclusive.

    Moments count from `origin`, in 1/`scale` seconds, and dates in units of `day`. `displays` has
    the formats of a date, a moment and a time.
    """

    name: str
    kind: str
    illegal: str  # characters in a name
    reserved: str
    name_length: int
    fold: Callable[[str], str]
    most_columns: int
    text_length: int
    label_length: int
    value_label_length: int
    largest: float
    letters: str  # of missing codes
    origin: date
    scale: int
    day: int
    displays: tuple[str, str, str]
    flag_display: str

    def legal_name(self, name: str) -> str:
        name = re.sub(self.illegal, "_", name) or "rownames"
        opens = name[0].isalpha() or (name[0] == "_" and self is not SPSS)
        name = name if opens and not re.fullmatch(self.reserved, name) else f"v_{name}"
        return _cut(name, self.name_length)

    def fitted(self, variable: Variable, job: Job) -> Variable:
        """The column as int32, float64 or text, with the labels that the package can have."""
        if self is not SPSS:
            job.note_undeclared(variable)
            variable = replace(variable, missing_ranges=())
        variable = self._labelled(variable, job)
        values = plain(variable.values)
        if not set(variable.missing_codes.values()) <= set(self.letters):
            variable = job.as_text(variable)
        elif is_text(values.type):
            variable = replace(variable, values=values.cast(pa.string()))
        elif pa.types.is_temporal(values.type):
            variable = self._times(variable, values) or job.as_text(variable)
        else:
            variable = self._numbers(variable, values) or job.as_text(variable)
        if is_text(variable.values.type):
            require_text(variable, "\0", f"has a zero byte, which {self.name} cannot hold")
            for row, cell in enumerate(variable.values.to_pylist()):
                if cell and len(cell.encode()) > self.text_length:
                    raise variable.refusal(row, f"is longer than text can be in {self.name}")
        return variable

    def label(self, variable: Variable, name: str, job: Job) -> str:
        """A column that gets another `name`, and has no label, keeps its own name as that."""
        whole = variable.label or ("" if name == variable.name else variable.name)
        label = whole[: self.label_length] if self is STATA else _cut(whole, self.label_length)
        if label != whole:
            job.note(f"{self.name} has no room for the whole labels of {{}}.", variable.name)
        return label

    def _labelled(self, variable: Variable, job: Job) -> Variable:
        """A category becomes codes from 1 with value labels, where there is room for those."""
        if not self._can_label(variable):
            variable = job.unlabelled(variable)
        if not is_category(variable.values):
            return variable
        levels = variable.values.dictionary.to_pylist()
        codes = pa.array(np.arange(1, len(levels) + 1, dtype=np.int32))
        coded = replace(
            variable,
            values=codes.take(variable.values.indices),
            value_labels={code: level or "" for code, level in enumerate(levels, 1)},
            display="",
        )
        return coded if self._can_label(coded) else replace(variable, display="")

    def _can_label(self, variable: Variable) -> bool:
        def fits(code: Any) -> bool:
            if is_text(variable.values.type):
                return self is SPSS
            if isinstance(code, str):
                return code in self.letters
            return self is SPSS or (abs(code) <= _LONG and code == int(code))

        return all(
            fits(code) and len(label.encode()) <= self.value_label_length
            for code, label in variable.value_labels.items()
        )

    def _numbers(self, variable: Variable, values: Any) -> Variable | None:
        numbers = doubles(values)
        if numbers is None:
            return None
        if (beyond := np.abs(numbers) >= self.largest).any():
            if variable.spelling is not None:
                return None
            row = int(beyond.argmax())
            raise variable.refusal(row, f"is {numbers[row]}, which {self.name} cannot hold")
        whole = pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)
        short = whole and not (np.abs(numbers) > _LONG).any()
        values = pa.array(numbers, mask=np.isnan(numbers))
        display = variable.display
        if whole and not display and self is not SAS:  # every digit shows
            digits = len(f"{np.nanmax(np.abs(numbers), initial=1e6):.0f}") + 1
            display = f"F{digits}.0" if self is SPSS else f"%{digits}.0f"
        labels = {
            code if isinstance(code, str) or not short else int(code): label
            for code, label in variable.value_labels.items()
        }
        values = values.cast(pa.int32()) if short else values
        return replace(variable, values=values, display=display, value_labels=labels)

    def _times(self, variable: Variable, values: Any) -> Variable | None:
        """None for a time zone, for more digits than are stored, and for 26 hours in Stata."""
        kind, days = values.type, (date(1970, 1, 1) - self.origin).days
        numbers: Any
        if pa.types.is_date(kind):
            since = counts(values.cast(pa.date32())).cast(pa.float64())
            numbers = (since.to_numpy(zero_copy_only=False) + days) * self.day
            display = self.displays[0]
        elif pa.types.is_timestamp(kind):
            numbers, display = to_seconds(values, days * 86_400, self.scale), self.displays[1]
            numbers = numbers if kind.tz in (None, "UTC") else None
        else:
            numbers, display = to_seconds(values, 0, self.scale), self.displays[2]
            if self is STATA and numbers is not None and ((numbers < 0) | (numbers >= 864e5)).any():
                return None
        if numbers is None:
            return None
        if self is not STATA and not pa.types.is_date(kind) and coarsest(values).type.unit != "s":
            display = re.sub(r"\d+", lambda width: f"{int(width[0]) + 4}.3", display)
        return replace(variable, values=pa.array(numbers, mask=np.isnan(numbers)), display=display)


def _cut(text: str, length: int) -> str:
    return text.encode()[:length].decode(errors="ignore")


STATA = Package(
    name="Stata",
    kind="dta",
    illegal=r"\W|[ª²³µ¹º¼½¾]",
    reserved=r"_(all|b|coef|cons|n|N|pi|pred|rc|se|skip)|byte|int|long|float|double|str(\d+|L)"
    "|if|in|using|with",
    name_length=32,
    fold=str,
    most_columns=32_767,
    text_length=2 * 10**9,
    label_length=80,
    value_label_length=32_000,
    largest=2.0**1023,
    letters="abcdefghijklmnopqrstuvwxyz",
    origin=date(1960, 1, 1),
    scale=1000,
    day=1,
    displays=("%td", "%tc", "%tcHH:MM:SS"),
    flag_display="%8.0g",
)
SPSS = Package(
    name="SPSS",
    kind="sav",
    illegal=r"[^\w.@#$]|\.$",
    reserved="(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with",
    name_length=64,
    fold=str.casefold,
    most_columns=2**31,
    text_length=32_767,
    label_length=255,
    value_label_length=120,
    largest=float(np.finfo(np.float64).max),
    letters="",
    origin=date(1582, 10, 14),
    scale=1,
    day=86_400,
    displays=("DATE11", "DATETIME20", "TIME10"),
    flag_display="F1.0",
)
SAS = Package(
    name="SAS",
    kind="xport",
    illegal="[^A-Za-z0-9_]",
    reserved="(?i)_(n|error|numeric|character|all)_",
    name_length=32,
    fold=str.casefold,
    most_columns=9_999,
    text_length=32_767,
    label_length=256,
    value_label_length=-1,  # SAS keeps value labels in a catalogue of their own
    largest=16.0**62,
    letters="abcdefghijklmnopqrstuvwxyz_",
    origin=date(1960, 1, 1),
    scale=1,
    day=1,
    displays=("DATE9", "DATETIME20", "TIME10"),
    flag_display="",
)
