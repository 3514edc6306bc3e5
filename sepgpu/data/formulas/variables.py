"""The value of one variable of a formula: a column, or a function of columns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from sepgpu.data.formulas import bases, calls, categories, comparisons, lists, logarithms, precision
from sepgpu.data.formulas.calls import arguments, cannot, flag
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.data.formulas.factors import TRUTH, Factor, Kind
from sepgpu.data.formulas.logarithms import Logarithm
from sepgpu.data.formulas.precision import Precision, is_constant
from sepgpu.data.formulas.scope import Scope
from sepgpu.data.formulas.syntax import FLAGS, Node, fault
from sepgpu.data.matrix import Index
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError

MOST_DEGREE = 30  # of a polynomial or a spline, and a spline's most knots

Value = Exact | Factor | list[Exact]  # a list is a basis, of several columns

_ROUNDED: dict[str, Callable[[Any], Any]] = {
    "log": lambda x: x.log(),
    "log2": lambda x: x.log_base(2),
    "log10": lambda x: x.log_base(10),
    "log1p": lambda x: x.log1p(),
    "exp": lambda x: x.exp(),
    "sqrt": lambda x: x.sqrt(),
    "asinh": lambda x: x.asinh(),
    "arcsinh": lambda x: x.asinh(),
    "sin": lambda x: x.sin(),
    "cos": lambda x: x.cos(),
}
_BASES: dict[str, Fraction | int | None] = {"log": None, "log1p": None, "log2": 2, "log10": 10}
_OF_ONE: dict[str, Callable[[Exact], Exact]] = {
    "abs": lambda x: Exact(np.abs(x.integers), x.unit, x.noise),
    "center": lambda x: x - bases.mean(x),
    "offset": lambda x: x,
}
_SUMMARIES: dict[str, Callable[[Exact], Exact]] = {
    "mean": bases.mean,
    "median": bases.median,
    "sd": bases.deviation,
    "min": lambda x: Exact([x.integers.min()], x.unit),
    "max": lambda x: Exact([x.integers.max()], x.unit),
}
_CATEGORIES: dict[str, Callable[[Variables, Node], Value]] = {
    **dict.fromkeys(["factor", "as.factor", "ordered", "as.ordered"], categories.factor),
    **dict.fromkeys(["as.numeric", "as.double"], categories.as_numeric),
    "C": categories.contrasted,
    "relevel": categories.relevel,
    "cut": categories.cut,
    "interaction": categories.interaction,
}
_CENTRED = ("center", "scale", "standardize", "poly")
# A row's value of these depends on the other rows.
OF_WHOLE_COLUMNS = frozenset([*_SUMMARIES, *_CENTRED, "quantile", "bs"])
_OF_ALL_LEVELS = frozenset(["factor", "as.factor", "ordered", "as.ordered", "C", "relevel"])
CONSTANTS = frozenset(["TRUE", "FALSE", "True", "False", "Inf"])  # unless a column has the name
_KNOWN = (
    "I, C, factor, ordered, relevel, cut, interaction, as.numeric, scale, center, poly, bs, "
    "offset, log, exp, sqrt, ifelse, pmin, pmax"
)


class Variables:
    """Evaluates on some `rows` of the `scope`, which are complete.

    They are `in_branch` if they are just those on which an `ifelse` takes one branch.
    """

    def __init__(self, scope: Scope, rows: Index, in_branch: bool = False) -> None:
        self.scope, self.rows, self._in_branch = scope, rows, in_branch
        self._parts: dict[Node, Value] = {}  # of the present variable
        self._columns: dict[str, Exact | Factor] = {}
        self._floats: dict[Node, Exact] = {}

    def value(self, node: Node) -> Value:
        """A variable, with a value on every row. A factor has only the levels that occur."""
        self._parts.clear()
        found = self.evaluated(node)
        if isinstance(found, Exact) and is_constant(found) and len(self.rows) > 1:
            return Exact(np.repeat(found.integers, len(self.rows)), found.unit)
        return found.used() if isinstance(found, Factor) else found

    def evaluated(self, node: Node) -> Value:
        """A variable or a constant. A factor keeps the levels that do not occur."""
        try:
            if node not in self._parts:
                self._parts[node] = self._value(node)
            return self._parts[node]
        except OverflowError:
            raise cannot(
                node, "its numbers are too large or too small; rescale the column"
            ) from None

    def factor(self, node: Node, every_level: bool = False) -> Factor:
        """A variable, with each distinct value as a level."""
        found = self.evaluated(node)
        if isinstance(found, list):
            raise cannot(node, "it has several columns; use it as a term of its own")
        if isinstance(found, Factor):
            return found if every_level else found.used()
        made = Factor.of_numbers(found)
        return made._replace(codes=np.broadcast_to(made.codes, len(self.rows)))

    def widened(self, node: Node) -> Variables:
        """On every row that has the node's own columns.

        R evaluates each variable before it drops the rows that lack another. That decides a mean,
        a spline's knots and a level's position.
        """
        rows = self.scope.complete_rows(node)
        return self if rows is None or len(rows) == len(self.rows) else Variables(self.scope, rows)

    def groups(self, nodes: Sequence[Node]) -> Index:
        """A number for each combination of values, counted in the order in which they come."""
        rows = np.arange(len(self.rows))
        groups = 0 * rows
        for node in nodes:
            found = self.value(node)
            if isinstance(found, Exact):
                codes = np.unique(found.shown(), return_inverse=True)[1]
            else:
                codes = (found if isinstance(found, Factor) else self.factor(node)).codes
            if groups.any():
                codes = np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]
            groups = codes
        firsts = np.full(groups.max() + 1, len(rows))
        np.minimum.at(firsts, groups, rows)
        return np.argsort(np.argsort(firsts))[groups]

    def number(self, node: Node) -> Exact:
        """A variable or a constant, as numbers. True is 1, and a value label is its number."""
        found = self.evaluated(node)
        if isinstance(found, list):
            raise cannot(node, "it has several columns; use it as a term of its own")
        if isinstance(found, Exact):
            return found
        if found.kind is Kind.LABELLED:
            return Read(np.array(found.numbers)[found.codes])
        found = found.used()
        if not set(found.levels) <= set(TRUTH):
            fix = "" if found.kind is Kind.CHARACTER else f", or as.numeric({node}) for positions"
            raise fault(
                f"needs numbers in {quote(str(node))}, which holds {listing(found.levels, 3)}: "
                f"use a numeric column{fix}"
            )
        return Read(np.array([TRUTH.index(level) for level in found.levels])[found.codes])

    def constant(self, node: Node) -> Fraction:
        found = self.number(node)
        if not is_constant(found):
            raise cannot(node, "write one number there")
        return found.integers[0] * found.unit

    def count(self, node: Node | None, default: int, most: int = MOST_DEGREE) -> int:
        count = default if node is None else self.constant(node)
        if node is not None and count not in range(1, most + 1):
            raise cannot(node, f"write a whole number from 1 to {most:,} there")
        return int(count)

    def _value(self, node: Node) -> Value:
        match node.kind:
            case "name" if node.word in self.scope.columns:
                if node.word not in self._columns:
                    self._columns[node.word] = self.scope.column(node.word, self.rows)
                return self._columns[node.word]
            case "name" if node.word in FLAGS:
                return Exact.constant(int(FLAGS[node.word]))
            case "number" | "fraction":
                return Exact.constant(Fraction(node.word))
            case "text":
                return Factor(np.zeros(len(self.rows), np.intp), (node.word,), Kind.CHARACTER)
            case "()":
                return self._value(node.parts[0])
            case "call":
                return self._on_own_rows(node)
            case "sum":
                return comparisons.total(self, node.parts)
            case "-":
                return -self.number(node.parts[0])
            case "*":
                return self.number(node.parts[0]) * self.number(node.parts[1])
            case "/":
                return self._quotient(node, *map(self.number, node.parts))
            case "^":
                return self._power(node)
        return Factor.of_truth(np.broadcast_to(comparisons.truth(self, node), len(self.rows)))

    def _on_own_rows(self, call: Node) -> Value:
        name = calls.function(call)
        if name in _CENTRED and self.scope.revision == 1:
            wider = self  # as in the earlier certificates, whose span and rows are the same
        elif name in OF_WHOLE_COLUMNS:
            wider = self.widened(call)
        elif name in _OF_ALL_LEVELS and call.parts[0].kind == "name":
            wider = self.widened(call.parts[0])
        else:
            wider = self
        if wider is self:
            return self._call(call)
        return _taken(wider._call(call), np.searchsorted(wider.rows, self.rows))

    def as_floats_give(self, node: Node, x: Exact) -> Exact:
        """A node's value `x`; but for a logarithm, which has fewer bits, the nearest floats."""
        name = calls.function(node)
        if name not in _BASES or len(node.parts) > 1 or not isinstance(x, Logarithm):
            return x
        if node not in self._floats:
            self._floats[node] = Read(self.number(arguments(node)["x"]).through(_ROUNDED[name]))
        return self._floats[node]

    def against(self, node: Node, x: Exact, constant: Fraction) -> Any:
        """The signs of `x`, the node's value, less a constant."""
        at = self.scope.precision(node, x)
        x = x if at is Precision.EXACT else self.as_floats_give(node, x)
        return precision.compared(x, Exact.constant(constant), at)

    def _quotient(self, node: Node, top: Exact, bottom: Exact) -> Exact:
        self._require_finite(node, bottom.signs() != 0)
        quotient = top / bottom
        self.scope.roundings += isinstance(quotient, Read)
        return quotient

    def _power(self, node: Node) -> Exact:
        base, exponent = self.number(node.parts[0]), self.constant(node.parts[1])
        if exponent.denominator == 1:
            power = base ** abs(exponent.numerator)
            return power if exponent >= 0 else self._quotient(node, bases.ONE, power)
        from flint import fmpq

        return self._rounded(node, base, lambda x: x ** fmpq(*exponent.as_integer_ratio()))

    def _rounded(self, node: Node, x: Exact, function: Callable[[Any], Any]) -> Exact:
        floats = x.through(function)
        self.scope.roundings += 1
        self._require_finite(node, np.isfinite(floats))
        return Read(floats, x.noise)

    def _logarithm(self, node: Node, name: str) -> Exact:
        given = arguments(node, "base") if name == "log" else arguments(node)
        x = self.number(given["x"])
        x = x + bases.ONE if name == "log1p" else x
        self._require_finite(node, x.signs() > 0)
        self.scope.roundings += 1
        found = logarithms.natural(x) if name == "log1p" else self._natural(given["x"], x)
        base = self.constant(given["base"]) if "base" in given else _BASES[name]
        if base is not None:
            if base <= 0 or base == 1:
                raise cannot(node, "write a positive base other than 1")
            found = Logarithm.of(found / logarithms.natural(Exact.constant(base)))
        return found

    def _natural(self, node: Node, x: Exact) -> Exact:
        """The logarithm of a node's positive value `x`, by parts where it is a product of them."""
        name, parts = calls.function(node), node.parts
        if name == "exp":
            return self.number(arguments(node)["x"])
        if node.kind == "()" or name in ("I", "sqrt"):
            parts = (arguments(node)["x"],) if name else parts
            powers = [Fraction(1, 2 if name == "sqrt" else 1)]
        elif node.kind == "^":
            parts, powers = parts[:1], [self.constant(parts[1])]
        elif node.kind in ("*", "/"):
            powers = [Fraction(1), Fraction(1 if node.kind == "*" else -1)]
        else:
            return logarithms.natural(x)
        factors = [self.number(part) for part in parts]
        if not all((factor.signs() > 0).all() for factor in factors):
            return logarithms.natural(x)
        each = zip(parts, factors, powers, strict=True)
        terms = (self._natural(part, own) * Exact.constant(power) for part, own, power in each)
        return Logarithm.of(reduce(operator.add, terms))

    def _require_finite(self, node: Node, finite: Any) -> None:
        if not finite.all():
            row = self.rows[finite.argmin()]
            raise cannot(
                node, f"it is not finite on row {row}; change the term, or remove such rows"
            )

    def _call(self, node: Node) -> Value:
        name = calls.function(node)
        if name in _BASES and self.scope.revision > 1:
            return self._logarithm(node, name)
        if name == "log" and len(node.parts) == 2:
            given = arguments(node, "base")
            base = float(Exact.constant(self.constant(given["base"])).through(_ROUNDED[name])[0])
            return self._rounded(node, self.number(given["x"]), lambda x: x.log() / base)
        if name in _ROUNDED:
            return self._rounded(node, self.number(arguments(node)["x"]), _ROUNDED[name])
        if name in _OF_ONE:
            return _OF_ONE[name](self.number(arguments(node)["x"]))
        if name in _SUMMARIES:
            given = arguments(node, "na.rm")
            if sum(part.kind != "keyword" for part in node.parts) > 1:
                raise cannot(node, "it takes one column; row by row, use pmin, pmax or + and /")
            return _SUMMARIES[name](self.number(given["x"]))
        if name in _CATEGORIES:
            return _CATEGORIES[name](self, node)
        match name:
            case "I":
                return self._value(arguments(node)["x"])
            case "as.character":
                return Factor.of_texts(self.factor(arguments(node)["x"]).texts())
            case "as.integer" | "floor" | "ceiling":
                return self._whole(node, name)
            case "quantile":
                first, *others = lists.items(self, node)
                if others:
                    raise cannot(node, "give one probability, as in quantile(x, 0.9)")
                return self._value(first)
            case "scale" | "standardize":
                given = arguments(node, "center", "scale")
                x = self.number(given["x"])
                x = x - bases.mean(x) if flag(given.get("center"), True) else x
                return x / bases.deviation(x) if flag(given.get("scale"), True) else x
            case "ifelse":
                return self._either(node)
            case "pmax" | "maximum":
                return reduce(
                    lambda a, b: _chosen((a - b).signs() > 0, a, b),
                    comparisons.met(self, node.parts),
                )
            case "pmin" | "minimum":
                return reduce(
                    lambda a, b: _chosen((a - b).signs() < 0, a, b),
                    comparisons.met(self, node.parts),
                )
            case "poly":
                return self._polynomials(node)
            case "bs":
                return self._splines(node)
        raise fault(
            f"calls {quote(node.word)}, which sepgpu does not know: use one of {_KNOWN}, "
            "or add the result to the data as a column"
        )

    def _whole(self, node: Node, name: str) -> Exact:
        """Whole numbers. A value that is whole at its own precision stays so."""
        x = categories.as_numeric(self, node) if name == "as.integer" else None
        x = x or self.number(arguments(node)["x"])
        if (at := self.scope.precision(node, x)) is not Precision.EXACT:
            x = Read(at.rounded(x.floats()))
        tops, bottom = x.integers * x.unit.numerator, x.unit.denominator
        up = name == "ceiling" or (name == "as.integer" and x.signs() < 0)
        return Exact(np.where(up, -(-tops // bottom), tops // bottom), Fraction(1))

    def _either(self, node: Node) -> Exact | Factor:
        given = arguments(node, "yes", "no", first="test")
        if len(given) < 3:
            raise cannot(node, "write ifelse(condition, yes, no)")
        test = np.broadcast_to(self.number(given["test"]).signs() != 0, len(self.rows))
        nodes = [given["yes"], given["no"]]
        yes, no = self._branch(nodes[0], test), self._branch(nodes[1], ~test)
        if isinstance(yes, Exact) and isinstance(no, Exact):
            return _chosen(test, *comparisons.met(self, nodes, yes, no))
        texts = ((v if isinstance(v, Factor) else Factor.of_numbers(v)).texts() for v in (yes, no))
        return Factor.of_texts(np.where(test, *texts))

    def _branch(self, node: Node, chosen: Any) -> Exact | Factor:
        """Its value need be finite only where it is `chosen`, as in ifelse(x > 0, log(x), 0)."""
        if not chosen.any() or chosen.all():
            return self._text_or_number(node)
        if not self._in_branch:
            with suppress(InputError):
                return self._text_or_number(node)
        part = Variables(self.scope, self.rows[chosen], in_branch=True)._text_or_number(node)
        spread = _taken(part, np.maximum(np.cumsum(chosen) - 1, 0))
        assert not isinstance(spread, list)
        return spread

    def _text_or_number(self, node: Node) -> Exact | Factor:
        value = self.evaluated(node)
        is_text = isinstance(value, Factor) and value.kind is Kind.CHARACTER
        if isinstance(value, Factor) and is_text and comparisons.has_levels(value):
            return value
        return self.number(node)

    def _polynomials(self, node: Node) -> list[Exact]:
        given = arguments(node, "degree", "raw")
        x, degree = self.number(given["x"]), self.count(given.get("degree"), 1)
        if len(set(x.integers.tolist())) <= degree:
            raise cannot(
                node, "the degree must be less than the number of distinct values; lower it"
            )
        if flag(given.get("raw"), False):
            return [x**power for power in range(1, degree + 1)]
        return bases.orthogonal_polynomials(x, degree)

    def _splines(self, node: Node) -> list[Exact]:
        given = arguments(node, "df", "knots", "degree")
        x, degree = self.number(given["x"]), self.count(given.get("degree"), 3)
        low, high = x.integers.min() * x.unit, x.integers.max() * x.unit
        if low == high:
            raise cannot(node, "the column is constant; leave it out")
        if "knots" in given:
            _, *met = comparisons.met(self, [given["x"], *lists.items(self, given["knots"])], x)
            if not all(map(is_constant, met)):
                raise cannot(given["knots"], "list numbers there")
            knots = [knot.integers[0] * knot.unit for knot in met]
        else:
            pieces = self.count(given.get("df"), degree) - degree + 1
            knots = bases.quantiles(x, (Fraction(k, pieces) for k in range(1, pieces)))
        if len(knots) > MOST_DEGREE or not all(low <= knot <= high for knot in knots):
            raise cannot(node, f"give at most {MOST_DEGREE} knots, within the column's range")
        return bases.b_splines(x, knots, degree)


def _chosen(first: Any, one: Exact, other: Exact) -> Exact:
    """`one` on the rows that `first` marks, and `other` elsewhere."""
    return other + Read(first.astype(np.intp)) * (one - other)


def _at(x: Exact, places: Index) -> Exact:
    return Exact(x.integers[places], x.unit, x.noise)


def _taken(value: Value, places: Index) -> Value:
    """A value on some of its rows."""
    if isinstance(value, Factor):
        return value.take(places)
    if isinstance(value, list):
        return [_at(column, places) for column in value]
    return value if is_constant(value) else _at(value, places)
