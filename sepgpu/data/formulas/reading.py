"""A table and a specification as a regression. Only the columns that it names are read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from sepgpu.data import gaps, labels, limits
from sepgpu.data.formulas import coding, syntax, terms
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.data.formulas.outcomes import OutcomeReader, require_not_negative
from sepgpu.data.formulas.syntax import Node
from sepgpu.data.formulas.variables import CONSTANTS, TRUTH, Factor, Variables
from sepgpu.data.matrix import Index
from sepgpu.data.options import ReadingOptions
from sepgpu.data.regression import Regression, Specification
from sepgpu.data.tables import design, roles
from sepgpu.data.tables.columns import NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import describe, fold, listing, quote
from sepgpu.errors import InputError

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
    taken = {name for node in (left, *weights) for name in node.columns()}

    def others(grouping: set[str]) -> list[str]:
        names = (table.names[j] for j in roles.features(table.names, options, naming))
        return [name for name in names if name not in taken and name not in grouping]

    expanded = terms.expand(right, others)
    places = _places(table.names, [left, right, *weights, *expanded.variables()], asked)
    used = {name for node in (left, *weights, *expanded.variables()) for name in node.columns()}
    if left.kind == "name" and (left,) in expanded.terms:
        raise syntax.fault(f"has {quote(left.word)} on both sides: remove it after the ~")
    places = {name: j for name, j in places.items() if name in used}
    categorical = roles.find(options.categorical, table.names, "--categorical")
    columns = {name: _column(table, j, j in categorical, options) for name, j in places.items()}
    rows, notices = _complete_rows(table, columns, places, options)
    notices += _remarks(columns, right)
    variables = Variables({name: _value(column, rows) for name, column in columns.items()}, rows)

    counted = np.ones(len(rows), bool)
    for node in weights:
        if isinstance(weight := variables.value(node), Factor):
            raise InputError(f"--weights: {describe(node.word)} holds text; name a numeric column")
        assert isinstance(weight, Exact)
        require_not_negative(weight, f"{describe(node.word)} is a weight", variables)
        if not (counted := weight.signs() > 0).any():
            raise InputError("--weights: every weight is 0; name another column")
    outcome = OutcomeReader(left, asked, variables, counted, notices).read()
    for offset in expanded.offsets:
        variables.value(offset)  # it changes no verdict, provided that it is finite
    if outcome.family.has_thresholds:
        expanded = expanded._replace(intercept=True)
    return Regression(
        Specification(asked.formula, outcome.family, asked.weights, asked.order),
        coding.design(expanded, variables),
        outcome,
        rows,
        table.rows,
        name,
        options.record(),
        (*table.notices, *notices),
        design.row_names(table, naming) if naming else None,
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
    folded = {fold(known): known for known in names}
    close = get_close_matches(fold(name), list(folded), 1)
    close = close or [known for known in folded if known.startswith(fold(name))]
    if not close:
        return f"choose from {listing(names)}"
    meant = folded[close[0]]
    plain = meant.replace(".", "_").isidentifier()
    return f"did you mean {quote(meant)}{'' if plain else ', in `backticks`'}?"


def _column(
    table: SourceTable, j: int, categorical: bool, options: ReadingOptions
) -> NumberColumn | TextColumn:
    """Truth values are a factor, as in R."""
    (feature, *more) = design.read_features(table, j, categorical, options)
    if more:
        raise InputError(f"{describe(table.names[j])} holds lists: give each element a column")
    column = feature.column
    if isinstance(column, NumberColumn) and _holds_truth(table, j, column):
        codes = np.where(column.missing, -1, column.values.astype(np.intp))
        return TextColumn(codes, list(TRUTH), declared=True, ordered=True)
    return column


def _holds_truth(table: SourceTable, j: int, column: NumberColumn) -> bool:
    if column.values.dtype.kind != "i" or column.values.min() < 0 or column.values.max() > 1:
        return column.values.dtype.kind == "b"
    written = table.read(j)
    return isinstance(written, TextColumn) and bool({*map(str.title, written.levels)} & {*TRUTH})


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


def _remarks(columns: Columns, right: Node) -> list[str]:
    noted = ((name, c.note) for name, c in columns.items() if isinstance(c, NumberColumn))
    remarks = [f"Column {quote(name)} {note}." for name, note in noted if note]
    for part in right.parts if right.kind == "sum" else [right]:
        if part.kind == "^" and part.parts[0].kind == "name":
            remarks.append(f"{part} means just {part.parts[0]}, as in R. A power is I({part}).")
    return remarks


def _value(column: NumberColumn | TextColumn, rows: Index) -> Exact | Factor:
    """A category keeps the order of its levels. Other text is sorted, and numerals by value."""
    if isinstance(column, NumberColumn):
        return Read(column.values[rows])
    kept = Factor.of(column.codes[rows], column.levels)
    codes, levels = labels.classify(kept.codes, kept.levels)
    numerals = all(level.lstrip("-").replace(".", "", 1).isdecimal() for level in levels)
    if not column.declared or np.array_equal(codes, kept.codes):
        return Factor(codes, levels, column.ordered or numerals)
    return kept._replace(ordered=True)
