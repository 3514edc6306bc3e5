"""Where a formula's values meet: comparisons, and the sums and choices that must keep ties."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from sepgpu.data.formulas import calls, categories, lists, precision
from sepgpu.data.formulas.calls import arguments, cannot
from sepgpu.data.formulas.exact import Exact
from sepgpu.data.formulas.factors import TRUTH, Factor, Kind
from sepgpu.data.formulas.precision import Precision, is_constant
from sepgpu.data.formulas.syntax import Node
from sepgpu.data.wording import listing, quote

if TYPE_CHECKING:
    from sepgpu.data.formulas.variables import Value, Variables

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_RISING = ("log", "log2", "log10", "log1p", "exp", "sqrt", "asinh", "arcsinh")


def total(variables: Variables, parts: Sequence[Node]) -> Exact:
    """A constant cancels the value that it equals: x − 0.1 is 0 where x is 0.1."""
    found = variables.number(parts[0])
    for k, part in enumerate(parts[1:], 1):
        before = parts[0] if k == 1 else Node("sum", tuple(parts[:k]))
        if part.kind == "-":
            found = operator.sub(*met(variables, [before, part.parts[0]], found))
        elif is_constant(added := variables.number(part)) == is_constant(found):
            found += added
        elif is_constant(added):
            found -= _aligned(variables, -added, before, found)
        else:
            found = added - _aligned(variables, -found, part, added)
    return found


def met(variables: Variables, nodes: Sequence[Node], *known: Exact) -> list[Exact]:
    """The nodes' numbers, of which the first are `known`, with constants aligned to columns."""
    values = [*known, *map(variables.number, nodes[len(known) :])]
    columns = [pair for pair in zip(nodes, values, strict=True) if not is_constant(pair[1])]
    for k, own in enumerate(nodes):
        for node, x in columns if is_constant(values[k]) else ():
            values[k] = _through(variables, own, node, x) or _aligned(variables, values[k], node, x)
    return values


def _through(variables: Variables, constant: Node, column: Node, x: Exact) -> Exact | None:
    """For log(0.1) beside `x`, which is log(dose): its value where the dose is 0.1, if any."""
    if (inner := _under_one_transform(column, constant)) is None:
        return None
    tied = np.flatnonzero(_compared(variables, Node("==", inner, "=="), *inner) == 0)
    return Exact(x.integers[tied[:1]], x.unit) if len(tied) else None


def _aligned(variables: Variables, constant: Exact, node: Node, x: Exact) -> Exact:
    """The value of `x` that equals the constant at its precision, if it has one.

    Only the constant moves, so x − 0.1 is still exactly a combination of x and the intercept.
    """
    if (at := variables.scope.precision(node, x)) is Precision.EXACT:
        return constant
    tied = precision.compared(variables.as_floats_give(node, x), constant, at) == 0
    return precision.nearest(constant, x, tied)


def truth(variables: Variables, node: Node) -> Any:
    """Where a condition holds."""
    if node.kind in ("!", "&", "|"):
        first, *others = (variables.number(part).signs() != 0 for part in node.parts)
        return {"!": np.logical_not, "&": np.logical_and, "|": np.logical_or}[node.kind](
            first, *others
        )
    if node.kind == "%in%":
        return _among(variables, node.parts[0], lists.items(variables, node.parts[1]))
    if node.kind not in _COMPARISONS:
        raise cannot(node, "write a column, a number or a function there")
    return _COMPARISONS[node.kind](_compared(variables, node, *node.parts), 0)


def _compared(variables: Variables, node: Node, left: Node, right: Node) -> Any:
    """The signs of left − right. Levels that differ, and have no order, give 1."""
    if left.kind == "text" and right.kind != "text":
        return -_compared(variables, node, right, left)
    a, b = variables.evaluated(left), variables.evaluated(right)
    if isinstance(b, Factor) and isinstance(a, Exact) and is_constant(a):
        return -_compared(variables, node, right, left)
    if right.kind == "text" or (has_levels(a) and isinstance(b, Exact) and is_constant(b)):
        if isinstance(a, Exact) and node.kind not in ("==", "!="):
            raise cannot(node, f"{quote(str(left))} holds numbers; compare it with a number")
        factor = variables.factor(left, every_level=True)
        _require_order(node, factor)
        return np.sign(factor.codes - categories.code(factor, right))
    if isinstance(a, Factor) and isinstance(b, Factor) and (has_levels(a) or has_levels(b)):
        if node.kind in ("==", "!="):
            return (a.texts() != b.texts()).astype(np.int8)
        _require_order(node, a)
        if a.levels != b.levels:
            raise cannot(node, "the two have different levels; compare each with a level")
        return np.sign(a.codes - b.codes)
    if inner := _under_one_transform(left, right):
        return _compared(variables, node, *inner)
    x, y = (v if isinstance(v, Exact) else variables.number(n) for n, v in ((left, a), (right, b)))
    sides = [(n, v) for n, v in ((left, x), (right, y)) if not is_constant(v)]
    at = min((variables.scope.precision(n, v) for n, v in sides), default=Precision.EXACT)
    if at is not Precision.EXACT:
        x, y = variables.as_floats_give(left, x), variables.as_floats_give(right, y)
    return precision.compared(x, y, at)


def _among(variables: Variables, node: Node, items: Sequence[Node]) -> Any:
    """`%in%`. As in R, an item need not occur. A word that does not may be a slip."""
    value = variables.evaluated(node)
    if isinstance(value, Exact) and all(item.kind != "text" for item in items):
        equal = (variables.against(node, value, variables.constant(item)) == 0 for item in items)
        return reduce(np.logical_or, equal)
    factor = variables.factor(node, every_level=True)
    codes = [factor.find(categories.spelled(item)) for item in items]
    if set(codes) == {None}:
        categories.code(factor, items[0])
    if absent := [i.word for i, k in zip(items, codes, strict=True) if k is None and i.word]:
        variables.scope.notices.append(f"No row has {listing(absent)} in {quote(str(node))}.")
    return np.isin(factor.codes, [code for code in codes if code is not None])


def _under_one_transform(left: Node, right: Node) -> tuple[Node, Node] | None:
    """a and b, from log(a) and log(b) or the like, which compare as those do."""
    name = calls.function(left)
    if name not in _RISING or name != calls.function(right):
        return None
    if len(left.parts) > 1 or len(right.parts) > 1:
        return None
    return arguments(left)["x"], arguments(right)["x"]


def has_levels(value: Value) -> bool:
    """Whether it is a factor that stands for no numbers."""
    if not isinstance(value, Factor) or value.kind is Kind.LABELLED:
        return False
    return not set(value.levels) <= set(TRUTH)


def _require_order(comparison: Node, factor: Factor) -> None:
    if comparison.kind not in ("==", "!=") and factor.kind not in (Kind.ORDERED, Kind.LABELLED):
        raise cannot(
            comparison,
            f"the levels {listing(factor.levels, 3)} have no order; use %in% c(…), "
            "ordered(f, levels=c(…)), or as.numeric(as.character(f)) if they are numbers",
        )
