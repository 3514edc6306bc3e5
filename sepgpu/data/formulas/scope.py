"""The columns that a formula can name, and what its reading has to tell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np

from sepgpu.data.formulas import calls
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.data.formulas.factors import Factor
from sepgpu.data.formulas.precision import Precision, shared_decimals, with_decimals
from sepgpu.data.formulas.syntax import Node
from sepgpu.data.matrix import Index
from sepgpu.data.regression import REVISION
from sepgpu.data.tables.columns import NumberColumn

_CHOICES = ("ifelse", "pmax", "pmin", "maximum", "minimum")


class Scope:
    """`columns` have all the table's rows. Reading adds to `notices`."""

    def __init__(self, columns: Mapping[str, NumberColumn | Factor], used: Iterable[Node]) -> None:
        self.columns = columns
        self.revision: int = REVISION
        self.roundings = 0  # how many columns have had to be rounded
        self.notices: list[str] = []
        self._precisions: dict[str, Precision] = {}
        self._decimals: dict[str, set[str]] = {}
        for node in dict.fromkeys(node for variable in used for node in _meetings(variable)):
            for one, other in combinations(dict.fromkeys(self._numeric(node)), 2):
                self._reconcile(one, other, any_rows=_chooses_columns(node))

    def column(self, name: str, rows: Index) -> Exact | Factor:
        """A column's values on some of its complete rows."""
        column = self.columns[name]
        if isinstance(column, Factor):
            return column.take(rows)
        read = Read(column.values[rows])
        if not self._decimals.get(name):
            return read
        return with_decimals(read, self._precision(name), self._decimals[name])

    def complete_rows(self, node: Node) -> Index | None:
        """The rows that have all of a node's columns; None if it names none."""
        gaps = [self.columns[name].missing for name in node.columns() if name in self.columns]
        return np.flatnonzero(~np.logical_or.reduce(gaps)) if gaps else None

    def precision(self, node: Node, value: Exact) -> Precision:
        """That at which a node's value meets another. Arithmetic on decimals stays exact."""
        each = [self._precision(name) for name in self._numeric(node)]
        if min(each, default=Precision.EXACT) < Precision.EXACT:
            return min(max(each), Precision.DOUBLE)
        floats = isinstance(value, Read) and value.shown().dtype.kind == "f"
        return Precision.DOUBLE if floats else Precision.EXACT

    def _numeric(self, node: Node) -> list[str]:
        return [n for n in node.columns() if isinstance(self.columns.get(n), NumberColumn)]

    def _numbers(self, name: str) -> NumberColumn:
        column = self.columns[name]
        assert isinstance(column, NumberColumn)
        return column

    def _precision(self, name: str) -> Precision:
        if name not in self._precisions:
            column = self._numbers(name)
            self._precisions[name] = Precision.of(column.values[~column.missing])
        return self._precisions[name]

    def _reconcile(self, one: str, other: str, any_rows: bool) -> None:
        """Where two columns both hold 0.1, it means the decimal in each, throughout the model.

        Their difference is then 0 there, and is still exactly a combination of the two. They must
        hold it on the same row, unless `any_rows` will do.
        """
        first, second = self._numbers(one), self._numbers(other)
        if not first.values.dtype.kind == second.values.dtype.kind == "f":
            return
        if (own := self._precision(one)) == (theirs := self._precision(other)):
            return
        rows, coarser = ~first.missing & ~second.missing, min(own, theirs)
        if not any_rows:
            rows &= coarser.rounded(first.values) == coarser.rounded(second.values)
        shared = shared_decimals(first.values[rows], own, second.values[rows], theirs)
        for name in (one, other):
            self._decimals.setdefault(name, set()).update(shared)


def _meetings(node: Node) -> Iterator[Node]:
    """A variable's differences, quotients and choices, in which equal values must be so exactly."""
    is_difference = node.kind == "sum" and any(part.kind == "-" for part in node.parts)
    if is_difference or node.kind == "/" or _chooses_columns(node):
        yield node
    for part in node.parts:
        yield from _meetings(part)


def _chooses_columns(node: Node) -> bool:
    """Whether it takes some rows from one column, and some from another."""
    choices = node.parts[calls.function(node) == "ifelse" :]
    return calls.function(node) in _CHOICES and sum(any(c.columns()) for c in choices) > 1
