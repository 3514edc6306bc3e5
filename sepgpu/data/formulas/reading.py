"""A table and a specification as a regression. Only the columns that it names are read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import gaps, labels, limits
from sepgpu.data.formulas import coding, syntax, terms
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.data.formulas.outcomes import OutcomeReader, require_not_negative
from sepgpu.data.formulas.syntax import Node
from sepgpu.data.formulas.variables import CONSTANTS, TRUTH, Factor, Variables
from sepgpu.data.matrix import Index
from sepgpu.data.options import ReadingOptions
from sepgpu.data.regression import Regression, Specification
from sepgpu.data.tables import cells, design, roles
from sepgpu.data.tables.columns import Column, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import describe, fold, listing, quote
from sepgpu.errors import InputError

FEWEST_NAMES = 8  # in a column that may be an identifier
_CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")  # patsy's

Columns = Mapping[str, NumberColumn | TextColumn]


def read(
    table: SourceTable, asked: Specification, options: ReadingOptions, name: str = "data"
) -> Regression:
    """The regression that is `asked` of a table, which reports call `name`."""
    if options.label is not None:
        raise InputError("--label does not apply to a model: put the outcome before the ~")
    limits.require_shape(table.rows, len(table.names), "the table")
    left, right = syntax.parse(asked.formula)
    weights = [] if asked.weights is None else [Node("name", word=asked.weights)]
    naming = roles.row_names(table, options)
    ids = roles.identifier(table.names, options)
    taken = {name for node in (left, *weights) for name in node.columns()}

    def others(grouping: set[str]) -> list[str]:
        names = (table.names[j] for j in roles.features(table.names, options, naming))
        return [name for name in names if name not in taken and name not in grouping]

    expanded = terms.expand(right, others)
    if left.kind == "name" and (left,) in expanded.terms:
        raise syntax.fault(f"has {quote(left.word)} on both sides: remove it after the ~")
    places = _places(table.names, [left, right, *weights, *expanded.variables()], asked)
    used = taken | expanded.columns()
    places = {name: j for name, j in places.items() if name in used}
    variables, notices = _variables(table, places, expanded.mere_groups() - taken, options)
    notices += _powers(right)
    counted = _counted(variables, weights[0]) if weights else np.ones(len(variables.rows), bool)
    outcome = OutcomeReader(left, asked, variables, counted, notices).read()
    for offset in expanded.offsets:
        variables.value(offset)  # it changes no verdict, provided that it is finite
    if outcome.family.has_thresholds:
        expanded = expanded._replace(intercept=True)
    return Regression(
        Specification(asked.formula, outcome.family, asked.weights, asked.order),
        coding.design(expanded, variables),
        outcome,
        variables.rows,
        table.rows,
        name,
        options.record(),
        (*table.notices, *notices),
        design.row_names(table, ids or naming) if ids or naming else None,
    )


def _places(names: Sequence[str], nodes: Sequence[Node], asked: Specification) -> dict[str, int]:
    """Where each column that the nodes name is in the table."""
    known: dict[str, list[int]] = {}
    for j, name in enumerate(names):
        known.setdefault(name, []).append(j)
    places = {}
    for name in (name for node in nodes for name in node.columns()):
        who = "--weights" if name == asked.weights else "the formula"
        if name not in known and (name not in CONSTANTS or name == asked.weights):
            raise InputError(f"{who}: there is no column {quote(name)}; {_instead(name, names)}")
        if len(found := known.get(name, [])) > 1:
            raise InputError(f"{who}: two columns are named {quote(name)}; rename one")
        if found:
            places[name] = found[0]
    return places


def _instead(name: str, names: Sequence[str]) -> str:
    if name in _CONTRASTS or name.startswith("contr."):
        return "a factor is always coded against a reference: omit the contrasts, as in C(f)"
    folded = {fold(known): known for known in names}
    close = get_close_matches(fold(name), list(folded), 1)
    close = close or [known for known in folded if known.startswith(fold(name))]
    if not close:
        return f"choose from {listing(names)}"
    meant = folded[close[0]]
    plain = meant.replace(".", "_").isidentifier()
    return f"did you mean {quote(meant)}{'' if plain else ', in `backticks`'}?"


def _variables(
    table: SourceTable, places: Mapping[str, int], groups: set[str], options: ReadingOptions
) -> tuple[Variables, list[str]]:
    """The columns at `places`, on the complete rows, and notices. The `groups` stay unsorted."""
    categorical = roles.find(options.categorical, table.names, "--categorical")
    columns = {
        name: (name in groups and _words(table, j)) or _column(table, j, j in categorical, options)
        for name, j in places.items()
    }
    rows, notices = _complete_rows(table, columns, places, options)
    values: dict[str, Exact | Factor] = {}
    for name, column in columns.items():
        if isinstance(column, NumberColumn):
            values[name] = Read(column.values[rows])
            notices += [f"Column {quote(name)} {column.note}."] * bool(column.note)
            continue
        values[name] = factor = Factor.of(column.codes[rows], column.levels)
        if name not in groups:
            values[name] = _in_order(factor, column)
            notices += _remarks(name, factor)
    return Variables(values, rows), notices


def _counted(variables: Variables, weights: Node) -> NDArray[np.bool_]:
    """Which rows have a weight above 0."""
    weight, column = variables.value(weights), describe(weights.word)
    if not isinstance(weight, Exact):
        raise InputError(f"--weights: {column} holds no numbers; name one that does")
    require_not_negative(weight, f"{column} is a weight", variables)
    if not weight.signs().any():
        raise InputError("--weights: every weight is 0; name another column")
    return weight.signs() > 0


def _words(table: SourceTable, j: int) -> TextColumn | None:
    """A column of plain words, as it is. Looking for numbers among many levels would be slow."""
    column = table.read(j)
    if not isinstance(column, TextColumn) or not column.levels:
        return None
    first = column.levels[0].strip()
    has_gaps = not cells.MISSING.isdisjoint(map(str.lower, column.levels))
    return None if has_gaps or cells.is_number(first) or cells.is_gap(first) else column


def _column(
    table: SourceTable, j: int, categorical: bool, options: ReadingOptions
) -> NumberColumn | TextColumn:
    """Truth values are a factor, as in R. So is text, unless the source has no other type."""
    column = table.read(j)
    if isinstance(column, TextColumn) and not table.written:
        return column
    truth = _holds_truth(column)
    (feature, *more) = design.read_features(table, j, categorical, options)
    if more:
        raise InputError(f"{describe(table.names[j])} holds lists: give each element a column")
    column = feature.column
    if isinstance(column, NumberColumn) and truth:
        codes = np.where(column.missing, -1, column.values.astype(np.intp))
        return TextColumn(codes, list(TRUTH), declared=True, ordered=True)
    return column


def _holds_truth(column: Column) -> bool:
    if isinstance(column, TextColumn):
        return any(level.strip().title() in TRUTH for level in column.levels)
    return isinstance(column, NumberColumn) and column.values.dtype.kind == "b"


def _complete_rows(
    table: SourceTable, columns: Columns, places: Mapping[str, int], options: ReadingOptions
) -> tuple[Index, list[str]]:
    incomplete = np.zeros(table.rows, bool)
    for column in columns.values():
        incomplete |= column.missing
    if not incomplete.any():
        return np.arange(table.rows), []
    row = int(incomplete.argmax())
    j = next(places[name] for name, column in columns.items() if column.missing[row])
    return gaps.complete_rows(incomplete, options, f"{table.place(row, j)} is missing or infinite")


def _powers(right: Node) -> list[str]:
    """Notices of `x^2`, which is seldom meant as R reads it."""
    right = right.parts[0] if right.kind == "|" else right
    parts = right.parts if right.kind == "sum" else [right]
    powers = (part for part in parts if part.kind == "^" and part.parts[0].kind == "name")
    return [f"{part} means just {part.parts[0]}, as in R. A power is I({part})." for part in powers]


def _remarks(name: str, factor: Factor) -> list[str]:
    """Notices of levels that would separate rows by accident."""
    count, rows = len(factor.levels), len(factor.codes)
    if count > FEWEST_NAMES and count > 0.9 * rows:
        return [
            f"Column {quote(name)} has {count:,} levels in {rows:,} rows, which as a term would "
            "separate any outcome: if it names the rows, leave it out."
        ]
    return design.alike(factor.levels)


def _in_order(factor: Factor, column: TextColumn) -> Factor:
    """A category keeps the order of its levels. Other text is sorted, and numerals by value."""
    codes, levels = labels.classify(factor.codes, factor.levels)
    numerals = all(level.lstrip("-").replace(".", "", 1).isdecimal() for level in levels)
    if not column.declared or np.array_equal(codes, factor.codes):
        return Factor(codes, levels, column.ordered or numerals)
    return factor._replace(ordered=True)
