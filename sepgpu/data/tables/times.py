"""Dates, times and durations that a program stores as plain numbers."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np

from sepgpu.data.tables import columns
from sepgpu.data.tables.columns import TICKS, UNITS, CellError, NumberColumn, TextColumn

_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Clock:
    """The numbers count a `unit` of `TICKS`: for dates, from the day `origin`."""

    unit: str
    origin: str = ""

    @property
    def note(self) -> str:
        return f"is read as {UNITS[TICKS[self.unit]]}" + f" since {self.origin}" * bool(self.origin)

    def read(self, counts: NumberColumn) -> NumberColumn:
        """In the usual unit and from 1970 or, where that would round a value, as they are."""
        tick, missing, dated = TICKS[self.unit], counts.missing, bool(self.origin)
        start = (self._start - _EPOCH).days * TICKS["D"]
        values = np.where(missing, 0, counts.values)
        if values.dtype.kind == "i":
            return columns.from_times(values + start // tick, missing, tick, dated)
        distinct, codes = np.unique(values, return_inverse=True)
        exact = [Decimal(repr(value)) * tick for value in distinct.tolist()]
        if any(value != int(value) for value in exact):
            return replace(counts, note=self.note)
        nanoseconds = np.array([int(value) + start for value in exact], object)[codes]
        return columns.from_times(nanoseconds, missing, 1, dated)

    def as_text(self, counts: NumberColumn) -> TextColumn:
        """Such as 2024-01-31, 2024-01-31 09:30:00 or 26:00:00."""
        text = counts.as_text()
        names: list[str | None] = [None] * len(text.levels)
        for k in np.unique(text.codes[~text.missing]).tolist():
            try:
                microseconds = round(Decimal(text.levels[k]) * TICKS[self.unit] / 1000)
                names[k] = self._name(timedelta(microseconds=microseconds))
            except OverflowError:
                raise CellError(text.first_row(k), "is no date or time: correct it") from None
        if self.origin and all(name.endswith(" 00:00:00") for name in names if name):
            names = [name and name.split()[0] for name in names]
        return text.renamed(names)

    @property
    def _start(self) -> datetime:
        return datetime.fromisoformat(self.origin) if self.origin else _EPOCH

    def _name(self, span: timedelta) -> str:
        return str(self._start + span) if self.origin else duration_text(span)


def duration_text(span: timedelta) -> str:
    """Hours, minutes and seconds, where the hours may pass 24."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span < timedelta())}{hours:02}{str(rest)[1:]}"
