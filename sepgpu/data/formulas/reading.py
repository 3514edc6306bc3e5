"""A table and a specification as a regression. Only the columns that it names are read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from sepgpu.data import gaps, labels, limits
from sepgpu.data.formulas import bar, coding, matrices, syntax, terms
from sepgpu.data.formulas.exact import Exact
from sepgpu.data.formulas.factors import TRUTH, Factor, Kind
from sepgpu.data.formulas.outcomes import OutcomeReader, require_not_negative
from sepgpu.data.formulas.scope import Scope
from sepgpu.data.formulas.syntax import Node
from sepgpu.data.formulas.variables import CONSTANTS, Variables
from sepgpu.data.matrix import Index
from sepgpu.data.options import ReadingOptions
from sepgpu.data.regression import Regression, Specification
from sepgpu.data.tables import cells, design, roles
from sepgpu.data.tables.columns import Column, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import describe, fold, listing, quote
from sepgpu.errors import InputError

FEWEST_NAMES = 8  # in a column that may be an identifier
_CONTRASTS = ("Sum", "Helmert", "Diff", "Poly", "sum", "helmert", "poly")  # patsy's and R's

Columns = Mapping[str, NumberColumn | Factor]


class Draft(NamedTuple):
    """All that is read from the table. The design matrix of `bare` has no columns yet."""

    bare: Regression
    terms: terms.Terms
    variables: Variables

    def finished(self, check: Callable[[], None] = lambda: None) -> Regression:
        """With its design matrix. `check` is called often, and may raise to stop the work."""
        for offset in self.terms.offsets:
            self.variables.value(offset)  # it changes no verdict, provided that it is finite
        made, scope = coding.design(self.terms, self.variables, check), self.variables.scope
        notices = tuple(dict.fromkeys([*self.bare.notices, *scope.notices]))
        return replace(self.bare, design=made, notices=notices)


def read(
    table: SourceTable, asked: Specification, options: ReadingOptions, name: str = "data"
) -> Regression:
    """The regression that is `asked` of a table, which reports call `name`."""
    return draft(table, asked, options, name).finished()


def draft(
    table: SourceTable, asked: Specification, options: ReadingOptions, name: str = "data"
) -> Draft:
    """The same, short of the design matrix, which can take long to make."""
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
    table, expanded = matrices.spread(table, expanded)
    places = _places(table.names, [left, right, *weights, *expanded.variables()], asked)
    used = taken | expanded.columns()
    places = {name: j for name, j in places.items() if name in used}
    groups, levels = expanded.mere_groups() - taken, expanded.mere_levels() - taken
    columns = _columns(table, places, groups, levels, options)
    rows, notices = _complete_rows(table, columns, places, options)
    for used_name, column in columns.items():
        notices += [] if used_name in groups else _remarks(used_name, column, rows)
    notices += _powers(right)
    variables = Variables(Scope(columns, [left, *expanded.variables()]), rows)
    variables.scope.revision = asked.revision
    counted = _counted(variables, weights[0]) if weights else np.ones(len(rows), bool)
    outcome = OutcomeReader(left, asked, variables, counted).read()
    bar.require_fixed_effects(expanded, variables, outcome.family)
    if outcome.family.has_thresholds:
        expanded = expanded._replace(intercept=True)
    bare = Regression(
        structs.replace(asked, family=outcome.family),
        coding.without_columns(len(rows)),
        outcome,
        rows,
        table.rows,
        name,
        options.record(),
        tuple(dict.fromkeys([*table.notices, *notices, *variables.scope.notices])),
        design.row_names(table, ids or naming) if ids or naming else None,
    )
    variables.scope.notices.clear()
    return Draft(bare, expanded, variables)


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
        return "omit the contrasts, as in C(f), or write ordered(f) for polynomial ones"
    folded = {fold(known): known for known in names}
    close = get_close_matches(fold(name), list(folded), 1)
    close = close or [known for known in folded if known.startswith(fold(name))]
    if not close:
        return f"choose from {listing(names)}"
    meant = folded[close[0]]
    plain = meant.replace(".", "_").isidentifier()
    return f"did you mean {quote(meant)}{'' if plain else ', in `backticks`'}?"


def _columns(
    table: SourceTable,
    places: Mapping[str, int],
    groups: set[str],
    levels: set[str],
    options: ReadingOptions,
) -> Columns:
    """The columns at `places`. The `groups` stay unsorted, and `levels` may hold any words."""
    categorical = roles.find(options.categorical, table.names, "--categorical")
    columns: dict[str, NumberColumn | Factor] = {}
    for name, j in places.items():
        if name in groups and (words := _words(table, j)):
            columns[name] = Factor(words.codes, tuple(words.levels), Kind.CHARACTER)
            continue
        column = _column(table, j, j in categorical, name in levels, options)
        columns[name] = _factor(column) if isinstance(column, TextColumn) else column
    return columns


def _counted(variables: Variables, weights: Node) -> NDArray[np.bool_]:
    """Which rows have a weight above 0."""
    weight, column = variables.value(weights), describe(weights.word)
    if isinstance(weight, Factor) and weight.kind is Kind.LABELLED:
        weight = variables.number(weights)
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
    table: SourceTable, j: int, categorical: bool, any_words: bool, options: ReadingOptions
) -> NumberColumn | TextColumn | Factor:
    """Truth values are a factor, as in R. So is text, unless the source has no other type."""
    column = table.read(j)
    if isinstance(column, TextColumn) and not table.written:
        return column
    truth = _holds_truth(column)
    try:
        (feature, *more) = design.read_features(table, j, categorical, options)
    except InputError:
        if not any_words or not isinstance(column, TextColumn):
            raise
        text = table.read(j, as_text=True).as_text()
        return text.renamed([None if v.lower() in cells.MISSING else v for v in text.levels])
    if more:
        raise InputError(f"{describe(table.names[j])} holds lists: give each element a column")
    column = feature.column
    if isinstance(column, NumberColumn) and truth:
        return Factor.of_truth(np.where(column.missing, -1, column.values.astype(np.intp)))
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


def _remarks(name: str, column: NumberColumn | Factor, kept: Index) -> list[str]:
    """Notices of how numbers were read, or of levels that would separate rows by accident."""
    if isinstance(column, NumberColumn):
        return [f"Column {quote(name)} {column.note}."] * bool(column.note)
    factor = column.take(kept).used()
    count, rows = len(factor.levels), len(kept)
    if count > FEWEST_NAMES and count > 0.9 * rows:
        return [
            f"Column {quote(name)} has {count:,} levels in {rows:,} rows, which as a term would "
            "separate any outcome: if it names the rows, leave it out."
        ]
    return design.alike(factor.levels)


def _factor(column: TextColumn) -> Factor:
    """A category keeps the order of its levels. Other text is sorted, and numerals by value."""
    numbers = None if column.numbers is None else tuple(column.numbers)
    kind = Kind.LABELLED if numbers else Kind.ORDERED if column.ordered else Kind.FACTOR
    given = Factor(column.codes, tuple(column.levels), kind, True, numbers, column.contrasts)
    if not column.declared:
        given = given.used()._replace(kind=Kind.CHARACTER)
    order, levels = labels.classify(np.arange(len(given.levels)), given.levels)
    if column.declared and not np.array_equal(order, np.arange(len(order))):
        return given
    numerals = all(level.lstrip("-").replace(".", "", 1).isdecimal() for level in levels)
    codes = np.append(order, -1)[given.codes]
    return given._replace(codes=codes, levels=levels, ranked=column.ordered or numerals)
