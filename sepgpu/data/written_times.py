"""Times of day and durations in text."""

import re

# A time of day or a duration, as spreadsheets, R, pandas and Python write them.
TIME = re.compile(
    r"((?P<days>-?\d{1,9}) days?,? )?(?P<sign>[-+])?(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)"
    r"(:(?P<seconds>[0-5]\d)([.,](?P<fraction>\d{1,9}))?)?(\s?(?P<half>[AP])M)?",
    re.I | re.ASCII,
)


def is_time(cell: str) -> bool:
    return bool(TIME.fullmatch(cell))


def is_surely_time(cell: str) -> bool:
    """1:40 may be a ratio or a score, but not 01:40, 1:00, 1:40:05 or 1:40 PM."""
    parts = TIME.fullmatch(cell) if ":" in cell else None
    if not parts:
        return False
    return bool(parts["seconds"] or parts["half"]) or "0" in (cell[0], parts["minutes"][0])
