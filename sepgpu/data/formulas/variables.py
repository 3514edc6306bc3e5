"""The value of one variable of a formula: a column, or a function of columns."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data import labels
from sepgpu.data.formulas import bases
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.data.formulas.syntax import Node, fault
from sepgpu.data.matrix import Index
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError

MOST_DEGREE = 30  # of a polynomial or a spline, and a spline's most knots
TRUTH = ("False", "True")


class Factor(NamedTuple):
    """`codes`, (n,), index `levels`, each of which occurs. The source `ordered` them, or not."""

    codes: Index
    levels: tuple[str, ...]
    ordered: bool = False

    @classmethod
    def of(cls, codes: Index, levels: Sequence[str], ordered: bool = False) -> Factor:
        """Without the levels that do not occur."""
        used = np.bincount(codes, minlength=len(levels)) > 0
        kept = tuple(compress(levels, used.tolist()))
        return cls(codes if used.all() else (np.cumsum(used) - 1)[codes], kept, ordered)

    def find(self, level: str) -> int | None:
        """A level's code. Numbers and truth values may be spelled in any way."""
        if level in self.levels:
            return self.levels.index(level)
        codes, _ = labels.classify(np.arange(len(self.levels) + 1), [*self.levels, level])
        return next(iter(np.flatnonzero(codes[:-1] == codes[-1]).tolist()), None)

    def reordered(self, first: Sequence[int]) -> Factor:
        """With these levels first."""
        order = list(dict.fromkeys([*first, *range(len(self.levels))]))
        return Factor(np.argsort(order)[self.codes], tuple(self.levels[k] for k in order), True)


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
_OF_ONE: dict[str, Callable[[Exact], Exact]] = {
    "abs": lambda x: Exact(np.abs(x.integers), x.unit, x.digits),
    "mean": bases.mean,
    "sd": bases.deviation,
    "center": lambda x: x - bases.mean(x),
    "as.numeric": lambda x: x,
    "offset": lambda x: x,
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FLAGS = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}
CONSTANTS = frozenset(["TRUE", "FALSE", "True", "False", "Inf"])  # unless a column has the name
_KNOWN = (
    "I, C, factor, relevel, cut, interaction, scale, center, poly, bs, offset, log, exp, sqrt, "
    "ifelse, pmin, pmax"
)


class Variables:
    """Evaluates on `columns`, whose rows have the numbers `rows` in the source."""

    def __init__(self, columns: Mapping[str, Exact | Factor], rows: Index) -> None:
        self._columns, self.rows = columns, rows

    def value(self, node: Node) -> Value:
        """A variable, with a value on every row."""
        try:
            found = self._value(node)
        except OverflowError:
            raise _cannot(
                node, "its numbers are too large or too small; rescale the column"
            ) from None
        if isinstance(found, Exact) and len(found.signs()) < len(self.rows):
            return Exact(np.repeat(found.integers, len(self.rows)), found.unit)
        return found

    def factor(self, node: Node) -> Factor:
        """A variable, with each distinct value as a level."""
        found = self.value(node)
        if isinstance(found, list):
            raise _cannot(node, "it has several columns; use it as a term of its own")
        if isinstance(found, Factor):
            return found
        return Factor(*labels.classify(*labels.distinct(found.shown())), ordered=True)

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
        """A variable or a constant, as numbers. True is 1."""
        found = self._value(node)
        if isinstance(found, list):
            raise _cannot(node, "it has several columns; use it as a term of its own")
        if isinstance(found, Exact):
            return found
        if not set(found.levels) <= set(TRUTH):
            raise fault(
                f"needs numbers in {quote(str(node))}, which holds {listing(found.levels, 3)}: "
                "use a numeric column"
            )
        return Read(np.array([TRUTH.index(level) for level in found.levels])[found.codes])

    def _value(self, node: Node) -> Value:
        match node.kind:
            case "name" if node.word in self._columns:
                return self._columns[node.word]
            case "name" if node.word in _FLAGS:
                return Exact.constant(int(_FLAGS[node.word]))
            case "number":
                return Exact.constant(Fraction(node.word))
            case "()":
                return self._value(node.parts[0])
            case "call":
                return self._call(node)
            case "sum":
                return reduce(operator.add, map(self.number, node.parts))
            case "-":
                return -self.number(node.parts[0])
            case "*":
                return self.number(node.parts[0]) * self.number(node.parts[1])
            case "/":
                return self._quotient(node, *map(self.number, node.parts))
            case "^":
                return self._power(node)
        truth = np.broadcast_to(self._truth(node), len(self.rows))
        return Factor.of(truth.astype(np.intp), TRUTH, ordered=True)

    def _truth(self, node: Node) -> Any:
        if node.kind in ("!", "&", "|"):
            first, *others = (self.number(part).signs() != 0 for part in node.parts)
            return {"!": np.logical_not, "&": np.logical_and, "|": np.logical_or}[node.kind](
                first, *others
            )
        if node.kind not in (*_COMPARISONS, "%in%"):
            raise _cannot(node, "write a column, a number or a function there")
        left, right = node.parts
        if node.kind == "%in%" or (node.kind in ("==", "!=") and right.kind == "text"):
            factor = self.factor(left)
            return np.isin(factor.codes, _codes(factor, right)) != (node.kind == "!=")
        if node.kind in ("==", "!=") and all(map(self._is_factor_column, node.parts)):
            one, other = (np.array(f.levels)[f.codes] for f in map(self.factor, node.parts))
            return _COMPARISONS[node.kind](one, other)
        return _COMPARISONS[node.kind]((self.number(left) - self.number(right)).signs(), 0)

    def _is_factor_column(self, node: Node) -> bool:
        return node.kind == "name" and isinstance(self._columns.get(node.word), Factor)

    def _quotient(self, node: Node, top: Exact, bottom: Exact) -> Exact:
        self._require_finite(node, bottom.signs() != 0)
        return top / bottom

    def _power(self, node: Node) -> Exact:
        base, exponent = self.number(node.parts[0]), self._constant(node.parts[1])
        if exponent.denominator == 1:
            power = base ** abs(exponent.numerator)
            return power if exponent >= 0 else self._quotient(node, bases.ONE, power)
        from flint import fmpq

        return self._rounded(node, base, lambda x: x ** fmpq(*exponent.as_integer_ratio()))

    def _rounded(self, node: Node, x: Exact, function: Callable[[Any], Any]) -> Exact:
        floats = x.through(function)
        self._require_finite(node, np.isfinite(floats))
        return Read(floats)

    def _require_finite(self, node: Node, finite: Any) -> None:
        if not finite.all():
            row = self.rows[finite.argmin()]
            raise _cannot(
                node, f"it is not finite on row {row}; change the term, or remove such rows"
            )

    def _constant(self, node: Node) -> Fraction:
        found = self.number(node)
        if len(found.integers) > 1:
            raise _cannot(node, "write one number there")
        return found.integers[0] * found.unit

    def _count(self, node: Node | None, default: int) -> int:
        count = default if node is None else self._constant(node)
        if node is not None and count not in range(1, MOST_DEGREE + 1):
            raise _cannot(node, f"write a whole number from 1 to {MOST_DEGREE} there")
        return int(count)

    def _call(self, node: Node) -> Value:
        name = node.word.removeprefix("np.").removeprefix("numpy.")
        if name == "log" and len(node.parts) == 2:
            given = _arguments(node, "base")
            base = float(Exact.constant(self._constant(given["base"])).through(_ROUNDED[name])[0])
            return self._rounded(node, self.number(given["x"]), lambda x: x.log() / base)
        if name in _ROUNDED:
            return self._rounded(node, self.number(_arguments(node)["x"]), _ROUNDED[name])
        if name in _OF_ONE:
            return _OF_ONE[name](self.number(_arguments(node)["x"]))
        match name:
            case "I":
                return self._value(_arguments(node)["x"])
            case "C" | "factor" | "as.factor" | "relevel":
                return self._levelled(node)
            case "interaction":
                return _crossed([self.factor(part) for part in node.parts])
            case "scale" | "standardize":
                given = _arguments(node, "center", "scale")
                x = self.number(given["x"])
                x = x - bases.mean(x) if _flag(given.get("center"), True) else x
                return x / bases.deviation(x) if _flag(given.get("scale"), True) else x
            case "ifelse":
                given = _arguments(node, "yes", "no")
                if len(given) < 3:
                    raise _cannot(node, "write ifelse(condition, yes, no)")
                test, yes, no = (self.number(given[key]) for key in ("x", "yes", "no"))
                return _chosen(test.signs() != 0, yes, no)
            case "pmax" | "maximum":
                return reduce(lambda a, b: _chosen((a - b).signs() > 0, a, b), self._all(node))
            case "pmin" | "minimum":
                return reduce(lambda a, b: _chosen((a - b).signs() < 0, a, b), self._all(node))
            case "cut":
                return self._intervals(node)
            case "poly":
                return self._polynomials(node)
            case "bs":
                return self._splines(node)
        raise fault(
            f"calls {quote(node.word)}, which sepgpu does not know: use one of {_KNOWN}, "
            "or add the result to the data as a column"
        )

    def _all(self, call: Node) -> list[Exact]:
        return [self.number(part) for part in call.parts]

    def _levelled(self, node: Node) -> Factor:
        second = "levels" if node.word == "factor" else "ref"
        given = _arguments(node, second, "levels", "ref")
        factor = self.factor(given["x"])
        if levels := given.get("levels"):
            codes = _codes(factor, levels)
            if len(set(codes)) < len(factor.levels):
                raise _cannot(node, f"list all of {listing(factor.levels)}")
            factor = factor.reordered(codes)
        if reference := given.get("ref"):
            if reference.kind == "call" and reference.word in ("Treatment", "contr.treatment"):
                reference = reference.parts[0]
                reference = reference.parts[0] if reference.kind == "keyword" else reference
            factor = factor.reordered(_codes(factor, reference))._replace(ordered=False)
        return factor

    def _intervals(self, node: Node) -> Factor:
        """Levels such as (0,10], between breaks that may begin at -Inf and end at Inf."""
        given = _arguments(node, "breaks")
        x, breaks = self.number(given["x"]), _items(given.get("breaks", node))
        if len(breaks) < 2:
            raise _cannot(node, "list the breaks, as in cut(x, c(-Inf, 30, 50, Inf))")
        infinite = {"-Inf": 1, "Inf": -1}  # the sign of x less that break
        past = np.zeros((len(breaks), len(self.rows)), bool)
        for k, limit in enumerate(breaks):
            sign = infinite.get(str(limit)) or (x - Exact.constant(self._constant(limit))).signs()
            past[k] = np.greater(sign, 0)
        if (past[1:] > past[:-1]).any() or not past[0].all() or past[-1].any():
            raise _cannot(node, "give rising breaks, from below the least value to the greatest")
        levels = [f"({low},{high}]" for low, high in pairwise(breaks)]
        return Factor.of(past.sum(axis=0) - 1, levels, ordered=True)

    def _polynomials(self, node: Node) -> list[Exact]:
        given = _arguments(node, "degree", "raw")
        x, degree = self.number(given["x"]), self._count(given.get("degree"), 1)
        if len(set(x.integers.tolist())) <= degree:
            raise _cannot(
                node, "the degree must be less than the number of distinct values; lower it"
            )
        if _flag(given.get("raw"), False):
            return [x**power for power in range(1, degree + 1)]
        return bases.orthogonal_polynomials(x, degree)

    def _splines(self, node: Node) -> list[Exact]:
        given = _arguments(node, "df", "knots", "degree")
        x, degree = self.number(given["x"]), self._count(given.get("degree"), 3)
        low, high = x.integers.min() * x.unit, x.integers.max() * x.unit
        if low == high:
            raise _cannot(node, "the column is constant; leave it out")
        if "knots" in given:
            knots = [self._constant(knot) for knot in _items(given["knots"])]
        else:
            knots = bases.quantiles(x, self._count(given.get("df"), degree) - degree)
        if len(knots) > MOST_DEGREE or not all(low <= knot <= high for knot in knots):
            raise _cannot(node, f"give at most {MOST_DEGREE} knots, within the column's range")
        return bases.b_splines(x, knots, degree)


def _chosen(first: Any, one: Exact, other: Exact) -> Exact:
    """`one` on the rows that `first` marks, and `other` elsewhere."""
    return other + Read(first.astype(np.intp)) * (one - other)


def _crossed(factors: Sequence[Factor]) -> Factor:
    """One level for each combination that occurs. The first factor varies fastest."""

    def both(first: Factor, second: Factor) -> Factor:
        size = len(first.levels)
        pairs, codes = np.unique(second.codes * size + first.codes, return_inverse=True)
        levels = (f"{first.levels[k % size]}.{second.levels[k // size]}" for k in pairs.tolist())
        return Factor(codes, tuple(levels))

    return reduce(both, factors)


def _cannot(node: Node, why: str) -> InputError:
    return fault(f"cannot use {quote(str(node))}: {why}")


def _arguments(call: Node, *optional: str) -> dict[str, Node]:
    """A call's arguments by name: `x`, and any of the `optional` ones."""
    names = list(dict.fromkeys(["x", *optional]))
    plain = [part for part in call.parts if part.kind != "keyword"]
    given = dict(zip(names, plain, strict=False))
    given |= {part.word: part.parts[0] for part in call.parts if part.kind == "keyword"}
    if not plain or len(given) < len(call.parts) or not given.keys() <= set(names):
        raise _cannot(
            call, f"write {call.word}({'=, '.join(names).replace('x=', 'x')}{'=' * bool(optional)})"
        )
    return given


def _flag(node: Node | None, default: bool) -> bool:
    if node is not None and (node.kind != "name" or node.word not in _FLAGS):
        raise _cannot(node, "write TRUE or FALSE there")
    return default if node is None else _FLAGS[node.word]


def _items(node: Node) -> tuple[Node, ...]:
    return node.parts if node.kind == "call" and node.word == "c" else (node,)


def _codes(factor: Factor, listed: Node) -> list[int]:
    """The codes of a level, or of a list of them."""
    codes = []
    for item in _items(listed):
        code = factor.find(item.word if item.kind == "text" else str(item))
        if code is None:
            raise _cannot(item, f"there is no such level; choose from {listing(factor.levels)}")
        codes.append(code)
    return codes
