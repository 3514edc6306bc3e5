"""What a column of text means: numbers, truth values, dates, times, or the levels of a category."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation

import numpy as np

from sepgpu.data import labels, numbers
from sepgpu.data.tables import columns
from sepgpu.data.tables.columns import CellError, ExactNumber, NumberColumn, TextColumn
from sepgpu.data.written_times import TIME, is_surely_time, is_time

# Missing wherever they stand in a file; the second set only among numbers.
MISSING = frozenset(["na", "n/a", "#n/a", "<na>", "nan", "null", "?"])
_NO_NUMBER = re.compile(r"none|nat|missing|[-–—.]|[-+]?(inf|infinity|nan|∞)|#[a-z/0]+[!?]", re.I)
_TRUTH = {"false": 0, "true": 1}

_CURRENCY = "[$€£¥₹]"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?(?P<before>{_CURRENCY})?\s?(?P<inner>[-−])?"
    rf"(?P<digits>[0-9.,](?:[0-9.,'’\s]*[0-9.,])?)(?P<power>[eE](?:\+?[0-9]{{1,4}}|-[0-9]{{1,400}}))?"
    rf"\s?(?P<after>%|{_CURRENCY})?(?P<trailing>-)?(?(open)\))"
)
_DIGITS = {
    mark: re.compile(
        rf"(\d+|[1-9]\d{{0,2}}(?P<group>[{other}'’\s])(\d{{3}}(?P=group))*\d{{3}}"
        rf"|[1-9]\d?(,\d\d)+{re.escape(other)}\d{{3}}|(?=[{mark}]\d))([{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {m: re.compile(rf"-?[0-9]{{1,15}}([{m}][0-9]+)?([eE][-+]?[0-9]{{1,2}})?") for m in ".,"}
_OVERLONG = re.compile(r"-?[1-9][0-9.,]{18,}")  # more digits than any float64 prints
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,](?P<fraction>\d+))?)?\s?(Z|[-+][\d:]+)?)?"
)
_LOCAL_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4})"
    r"([ T]\d\d?:.*)?"
)
_LOCAL_FORMATS = [
    f"{day} {time}".strip()
    for day in (
        *("%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
        *("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
    )
    for time in ("", "%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
]


@dataclass(frozen=True)
class Notation:
    """How a source writes numbers.

    `chosen` is the user's decimal mark. Otherwise a column's own values decide. Where they cannot,
    as with 1,234, the mark `seen` in the rest of the file does; and where there is none, a point is
    decimal unless it is `doubtful`, as it is among semicolons.
    """

    chosen: str | None = None
    seen: str | None = None
    doubtful: bool = False

    @property
    def mark(self) -> str | None:
        return self.chosen or self.seen or (None if self.doubtful else ".")


def number(cell: str, mark: str) -> tuple[ExactNumber, str] | None:
    """A cell's value and its unit (a currency, % or nothing), if it is a number under `mark`."""
    if _PLAIN[mark].fullmatch(cell):
        whole = cell.lstrip("-").isdigit()
        return int(cell) if whole else numbers.parse(cell.replace(mark, ".")), ""
    parts = _DRESSED.fullmatch(cell)
    if not parts or not _DIGITS[mark].fullmatch(parts["digits"]):
        return None
    signs = [parts[key] for key in ("open", "sign", "inner", "trailing") if parts[key]]
    if len(signs) > 1:
        return None
    minus = "" if signs in ([], ["+"]) else "-"
    digits = re.sub(rf"[^\d{mark}]", "", parts["digits"]).replace(mark, ".")
    power = int(parts["power"][1:]) if parts["power"] else 0
    if parts["after"] == "%":
        power -= 2
    written = f"{minus}{digits}e{power}"
    unit = parts["before"] or parts["after"] or ""
    if not parts["power"]:
        value = Decimal(written)
        if value == value.to_integral_value():
            return int(value), unit
    return numbers.parse(written), unit


def is_number(cell: str) -> bool:
    return bool(number(cell, ".") or number(cell, ","))


def is_plain(cell: str, mark: str | None) -> bool:
    """Whether a cell is empty, or a number that has no other spelling worth keeping."""
    plain = _PLAIN[mark or "."].fullmatch(cell) and not labels.PADDED.match(cell)
    return not cell or bool(plain and not _OVERLONG.fullmatch(cell))


def is_gap(cell: str) -> bool:
    """Whether a cell in a column of numbers stands for no finite value."""
    return not cell or cell.lower() in MISSING or bool(_NO_NUMBER.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_ISO_DATE.fullmatch(cell) or _LOCAL_DATE.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some cells can only be read with, if they agree."""
    marks: set[str] = set()
    for cell in set(cells):
        if "," in cell or "." in cell:
            fitting = [mark for mark in ".," if number(cell, mark)]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks.pop() if len(marks) == 1 else None


def interpret(text: TextColumn, notation: Notation) -> NumberColumn | TextColumn:
    """Numbers where the text is that, and otherwise the text. A mixture is an error."""
    try:
        values = _interpret([level.strip() for level in text.levels], text, notation)
    except CellError as error:
        raise CellError(text.first_row(error.index), error.problem) from None
    if values is None:
        return text
    missing = np.append(values.missing, True)[text.codes]
    return NumberColumn(
        np.append(values.values, values.values[:1])[text.codes], missing, values.note
    )


def _interpret(levels: list[str], text: TextColumn, notation: Notation) -> NumberColumn | None:
    cells = {k: level for k, level in enumerate(levels) if not is_gap(level)}
    if not cells:
        return None
    if all(cell.lower() in _TRUTH for cell in cells.values()):
        return columns.from_exact([_TRUTH.get(level.lower()) for level in levels])
    failures = []
    for mark in notation.chosen or (",." if notation.mark == "," else ".,"):
        read = {}
        for k, cell in cells.items():
            if (value := number(cell, mark)) is None:
                failures.append(k)
                break
            read[k] = value
        else:
            return _numbers(levels, read, mark, notation)
    counts = np.bincount(text.codes + 1, minlength=len(levels) + 1)[1:]
    kinds = {"numbers": is_number, "dates": is_date}
    if any(map(is_surely_time, cells.values())):
        kinds["times"] = is_time
    for kind, fits in kinds.items():
        words = [k for k, cell in cells.items() if not fits(cell)]
        if not words and kind == "dates":
            return _dates(levels, cells)
        if not words and kind == "times":
            return _times(levels, cells)
        if not words:
            fix = "correct it or --decimal" if notation.chosen else "use one throughout"
            raise CellError(max(failures), f"has another decimal mark than its column: {fix}")
        few = 2 * len(words) < len(cells) or 2 * counts[words].sum() <= counts[list(cells)].sum()
        censored = all(fits(cells[k].lstrip("<>≤≥= ")) for k in words) and len(words) < len(cells)
        if few or censored:
            raise CellError(
                min(words),
                f"is a stray word among {kind}: correct it, or name the column "
                "with --drop, or with --categorical if its values are categories",
            )
    return None


def _numbers(
    levels: list[str], read: dict[int, tuple[ExactNumber, str]], mark: str, notation: Notation
) -> NumberColumn:
    other, note = "," if mark == "." else ".", ""
    unusual = next((k for k in read if other in levels[k] or mark in levels[k]), None)
    if unusual is not None and not notation.chosen and all(number(levels[k], other) for k in read):
        comma = next((k for k in read if "," in levels[k]), None)
        k = unusual if comma is None else comma
        if not notation.seen and (comma is not None or notation.doubtful):
            raise CellError(k, "could have decimals or thousands: pass --decimal . or --decimal ,")
        if comma is not None or mark == ",":
            note = f"has {levels[k]} read as {read[k][0]}, as elsewhere in the file (--decimal)"
    units = {unit: k for k, (value, unit) in read.items() if unit or value}
    if len(units) > 1 and ("%" in units or len(units.keys() - {""}) > 1):
        raise CellError(max(units.values()), "is in another unit than its column: use one")
    values = columns.from_exact([read[k][0] if k in read else None for k in range(len(levels))])
    return replace(values, note=note or _lost_digits(levels, read, mark))


def _lost_digits(levels: list[str], read: dict[int, tuple[ExactNumber, str]], mark: str) -> str:
    """A note on two different numbers that float64 cannot tell apart."""
    first: dict[ExactNumber, str] = {}
    for k, (value, _) in read.items():
        if not isinstance(value, float):
            continue
        twin = first.setdefault(value, levels[k])
        if twin != levels[k]:
            with suppress(InvalidOperation):
                if Decimal(twin.replace(mark, ".")) != Decimal(levels[k].replace(mark, ".")):
                    return f"has more digits than float64: {twin} and {levels[k]} are read as equal"
    return ""


def _dates(levels: list[str], cells: dict[int, str]) -> NumberColumn:
    """Dates as nanoseconds from 1970, under the one format that fits them all."""
    readings = []
    for form in ("", *_LOCAL_FORMATS):
        with suppress(ValueError):
            readings.append({k: _nanoseconds(cell, form) for k, cell in cells.items()})
    if not readings or any(reading != readings[0] for reading in readings):
        problem = "could be read in two ways" if readings else "and its column fit no date format"
        k = next(k for k in cells if not readings or readings[0][k] != readings[-1][k])
        fix = "write dates as 2024-01-31, or name the column with --drop or --categorical"
        raise CellError(k, f"{problem}: {fix}")
    times = columns.from_exact([readings[0].get(k) for k in range(len(levels))])
    return columns.from_times(times.values, times.missing, tick=1, date=True)


def _times(levels: list[str], cells: dict[int, str]) -> NumberColumn:
    """Durations, and times as those since midnight."""

    def nanoseconds(cell: str) -> int:
        parts = TIME.fullmatch(cell)
        assert parts
        hours, minutes, seconds = (int(parts[key] or 0) for key in ("hours", "minutes", "seconds"))
        if parts["half"]:
            hours = hours % 12 + 12 * (parts["half"] in "Pp")
        count = (3600 * hours + 60 * minutes + seconds) * 10**9
        count += int((parts["fraction"] or "").ljust(9, "0"))
        days = int(parts["days"] or 0)
        return days * columns.TICKS["D"] + (-count if parts["sign"] == "-" else count)

    counts = columns.from_exact(
        [nanoseconds(cells[k]) if k in cells else None for k in range(len(levels))]
    )
    return columns.from_times(counts.values, counts.missing, tick=1, date=False)


def _nanoseconds(cell: str, form: str) -> int:
    iso = _ISO_DATE.fullmatch(cell)
    moment = datetime.strptime(cell, form) if form else datetime.fromisoformat(cell)
    moment = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC)
    seconds = (moment - datetime.fromtimestamp(0, UTC)) // timedelta(seconds=1)
    fraction = (iso and iso["fraction"]) or ""
    return seconds * 10**9 + int(fraction.ljust(9, "0")[:9])
