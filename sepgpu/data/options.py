"""What the user chose about reading, and which columns those choices name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from sepgpu.errors import InputError

LABEL_NAMES = ("label", "class", "target", "y")


@dataclass(frozen=True)
class Options:
    label: str | None = None
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    drop_missing: bool = False
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}")
        for field in ("columns", "drop", "categorical"):
            given = getattr(self, field)
            names = [given] if isinstance(given, str | int) else () if given is None else given
            object.__setattr__(self, field, tuple(map(str, names)))

    def given(self) -> dict[str, Any]:
        """The options that are set, ready for JSON."""
        chosen = {
            name: value for name, value in vars(self).items() if value not in (None, False, ())
        }
        return {name: list(v) if isinstance(v, tuple) else v for name, v in chosen.items()}

    def features(self, names: Sequence[str], label: int | None = None) -> list[int]:
        """The columns to use, in the order that they were asked for."""
        chosen = find(self.columns, names, "--column") or range(len(names))
        dropped = {label, *find(self.drop, names, "--drop")}
        kept = [j for j in dict.fromkeys(chosen) if j not in dropped]
        if not kept:
            raise InputError("no column is left beside the label: keep at least one")
        return kept

    def label_column(self, names: Sequence[str]) -> tuple[int, list[str]]:
        """The label's column, with a notice if the user did not name it."""
        if self.label is not None:
            return find([str(self.label)], names, "--label")[0], []
        taken = {*find(self.drop, names, "--drop"), *find(self.columns, names, "--column")}
        free = [j for j in range(len(names)) if j not in taken] or [len(names) - 1]
        named = (j for usual in LABEL_NAMES for j in free if fold(names[j]) == usual)
        j = next(named, free[-1])
        return j, [f"Using {describe(names[j])} as the label; choose another with --label."]

    def complete_rows(
        self, gaps: NDArray[np.bool_], first: str, fix: str = ""
    ) -> tuple[NDArray[np.intp], list[str]]:
        """The rows without `gaps`, if the user lets the others go. `first` tells of one gap."""
        count = int(np.count_nonzero(gaps))
        rows = f"{count:,} incomplete row{'s' * (count != 1)}"
        if count == len(gaps):
            raise InputError(f"{first}, and no row is complete: fill in the values{fix}")
        if not self.drop_missing:
            raise InputError(f"{first}: fill it in, or pass --drop-missing to drop {rows}{fix}")
        return np.flatnonzero(~gaps), [f"Dropped {rows} of {len(gaps):,}; {first}."]


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"column {j}" for j in range(count)]


def describe(name: str) -> str:
    """A column, as messages name it."""
    return name if name.startswith("column ") and name[7:].isdigit() else f"column {quote(name)}"


def quote(text: str) -> str:
    """A piece of the user's data, on one short line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + more


def find(wanted: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    """Columns by name, by name in any case and spacing, or by number from 0."""
    if not wanted:
        return []
    similar: dict[str, list[int]] = {}
    for j, name in enumerate(names):
        similar.setdefault(fold(name), []).append(j)
    found = []
    for name in wanted:
        close = similar.get(fold(name), [])
        matches = [j for j in close if names[j] == name] or close
        if not matches and name.isdecimal() and len(name) < 10 and int(name) < len(names):
            matches = [int(name)]
        if not matches:
            raise InputError(f"{option}: no column {quote(name)}; choose from {listing(names)}")
        if len(matches) > 1:
            raise InputError(
                f"{option}: columns {matches[0]} and {matches[1]} are both named {quote(name)}; "
                "give the column's number, or rename one"
            )
        found += matches
    return found


def fold(name: str) -> str:
    """The same text for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(normalize("NFKC", name).casefold().split())
