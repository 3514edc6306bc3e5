"""Which column is the label, which name the rows, and which are features."""

import re
from collections.abc import Sequence

from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import fold, listing, quote
from sepgpu.errors import InputError

LABEL_NAMES = ("label", "labels", "class", "target", "classes", "targets", "y")
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|row|rownames|unnamed: 0))|.*[a-z]I[dD]")
_NO_NAME = re.compile(r"(Unnamed: 0(\.\d+)?)?")  # as Polars and pandas read an empty name


def label(names: Sequence[str], options: ReadingOptions, usual: Sequence[str] = LABEL_NAMES) -> int:
    """The column that the user named, or else one with a `usual` name, or else the last."""
    if named_labels := labels(names, options):
        return named_labels[0]
    taken = {*find(options.drop, names, "--drop"), *find(options.columns, names, "--column")}
    taken.update(identifier(names, options))
    free = [j for j in range(len(names)) if j not in taken] or [len(names) - 1]
    named = (j for name in usual for j in free if fold(names[j]) == name)
    return next(named, free[-1])


def labels(names: Sequence[str], options: ReadingOptions) -> list[int]:
    """The columns that `--label` names. Several are a tag each."""
    return list(dict.fromkeys(find(options.label_names, names, "--label")))


def identifier(names: Sequence[str], options: ReadingOptions) -> list[int]:
    """The column that `--id` names, if it is given."""
    return find([] if options.id is None else [options.id], names, "--id")


def row_names(table: SourceTable, options: ReadingOptions) -> list[int]:
    """The unnamed columns at the left, unless the user gave them another role."""
    if options.keep_row_names:
        return []
    names, leading = table.names, table.unnamed
    while leading < len(names) and _NO_NAME.fullmatch(names[leading]):
        leading += 1
    if not leading:
        return []
    chosen = {
        *labels(names, options),
        *find(options.columns, names, "--column"),
        *find(options.categorical, names, "--categorical"),
    }
    return [j for j in range(leading) if j not in chosen]


def features(
    names: Sequence[str], options: ReadingOptions, others: Sequence[int] = ()
) -> list[int]:
    """The columns to use, in the order that they were asked for. `others` have another role."""
    chosen = find(options.columns, names, "--column") or range(len(names))
    left_out = {*others, *identifier(names, options), *find(options.drop, names, "--drop")}
    kept = [j for j in dict.fromkeys(chosen) if j not in left_out]
    if not kept:
        raise InputError("no column is left beside the label: keep at least one")
    return kept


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
