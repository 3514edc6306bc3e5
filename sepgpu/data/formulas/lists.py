"""The lists in a formula: c(…), 1:3, seq(…) and quantile(…)."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING

from sepgpu.data.formulas import bases, calls
from sepgpu.data.formulas.calls import cannot
from sepgpu.data.formulas.syntax import Node

if TYPE_CHECKING:
    from sepgpu.data.formulas.variables import Variables

MOST_ITEMS = 1000
_QUARTILES = [Fraction(k, 4) for k in range(5)]


def items(variables: Variables, node: Node) -> list[Node]:
    """Each item, as it was written or else as a "fraction"."""
    if node.kind == "()":
        return items(variables, node.parts[0])
    if node.kind == "-" and node.parts[0].kind == ":":  # in R, -1:3 begins at -1
        start, end = node.parts[0].parts
        node = Node(":", (Node("-", (start,)), end), ":")
    if node.kind == ":":
        return _sequence(variables, node, dict(zip(("from", "to"), node.parts, strict=True)))
    match calls.function(node):
        case "c":
            return [item for part in node.parts for item in items(variables, part)]
        case "seq":
            given = calls.arguments(node, "to", "by", "length.out", first="from")
            return _sequence(variables, node, given)
        case "quantile":
            return _quantiles(variables, node)
    return [node]


def _sequence(variables: Variables, node: Node, given: dict[str, Node]) -> list[Node]:
    if "to" not in given or {"by", "length.out"} <= given.keys():
        raise cannot(node, "write seq(from, to, by), or seq(from, to, length.out=)")
    start, end = variables.constant(given["from"]), variables.constant(given["to"])
    step = Fraction(1 if end >= start else -1)
    if "by" in given:
        step = variables.constant(given["by"])
    elif "length.out" in given:
        step = (end - start) / max(variables.count(given["length.out"], 0, MOST_ITEMS) - 1, 1)
    if not step or not 0 <= (steps := (end - start) // step) < MOST_ITEMS:
        raise cannot(node, f"give a step that reaches the end within {MOST_ITEMS:,} values")
    return [Node.of(start + k * step) for k in range(steps + 1)]


def _quantiles(variables: Variables, node: Node) -> list[Node]:
    given = calls.arguments(node, "probs", "na.rm")
    shares = _QUARTILES
    if "probs" in given:
        shares = list(map(variables.constant, items(variables, given["probs"])))
    if not all(0 <= share <= 1 for share in shares):
        raise cannot(node, "give probabilities from 0 to 1")
    return list(map(Node.of, bases.quantiles(variables.widened(node).number(given["x"]), shares)))
