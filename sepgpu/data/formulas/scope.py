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
from sepgpu.data.regression import Change
from sepgpu.data.tables.columns import NumberColumn

_CHOICES = ("ifelse", "pmax", "pmin", "maximum", "minimum")


class Scope:
    """`columns` have all the table's rows. Reading adds to `notices` and to `changes`."""

    def __init__(self, columns: Mapping[str, NumberColumn | Factor], used: Iterable[Node]) -> None:
        self.columns = columns
        self.notices: list[str] = []
        self.changes: set[Change] = set()
        self._precisions: dict[str, Precision] = {}
        self._decimals: dict[str, set[str]] = {}
        for group in {frozenset(self._numeric(node)) for v in used for node in _meetings(v)}:
            for pair in combinations(group, 2):
                self._reconcile(*pair)

    def column(self, name: str, rows: Index) -> Exact | Factor:
        """A column's values on some of its complete rows."""
        column = self.columns[name]
        if isinstance(column, Factor):
            return column.take(rows)
        read = Read(column.values[rows])
        if not self._decimals.get(name):
            return read
        meant = with_decimals(read, self._precision(name), self._decimals[name])
        if meant is not read:
            self.changes.add(Change.PRECISION)
        return meant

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

    def _values(self, name: str) -> Index:
        column = self.columns[name]
        assert isinstance(column, NumberColumn)
        return column.values[~column.missing]

    def _precision(self, name: str) -> Precision:
        if name not in self._precisions:
            self._precisions[name] = Precision.of(self._values(name))
        return self._precisions[name]

    def _reconcile(self, one: str, other: str) -> None:
        """Where two columns both hold 0.1, it means the decimal in each, throughout the model.

        Their difference is then 0 there, and is still exactly a combination of the two.
        """
        first, second = self._values(one), self._values(other)
        if first.dtype.kind == second.dtype.kind == "f":
            precisions = self._precision(one), self._precision(other)
            if precisions[0] != precisions[1]:
                shared = shared_decimals(first, precisions[0], second, precisions[1])
                for name in (one, other):
                    self._decimals.setdefault(name, set()).update(shared)


def _meetings(node: Node) -> Iterator[Node]:
    """The sums, quotients and choices in a variable: there, equal values must be equal exactly."""
    if node.kind in ("sum", "/") or calls.function(node) in _CHOICES:
        yield node
    else:
        for part in node.parts:
            yield from _meetings(part)
