"""Wilkinson's notation: what follows the `~`, as a list of terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from sepgpu.data.formulas.syntax import Node, fault
from sepgpu.data.wording import quote

MOST_PRODUCTS = 100_000  # of terms, in one formula
_OF_LEVELS = ("factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "interaction")

Term = tuple[Node, ...]  # the variables that it multiplies


class Effect(NamedTuple):
    """A fixed effect for each combination of the `groups`: an intercept, or else a `slope`."""

    groups: Term
    slope: Node | None = None


class Terms(NamedTuple):
    """`terms` are in R's order: by degree, and then as written.

    `random` has lme4's random effects, such as `(1 | g)`. They get no columns.
    """

    intercept: bool
    terms: list[Term]
    effects: list[Effect]
    offsets: list[Node]
    random: list[Node]

    def mere_groups(self) -> set[str]:
        """The columns that only group the rows for fixed effects: their levels need no order."""
        rest = [
            Effect(tuple(group for group in groups if group.kind != "name"), slope)
            for groups, slope in self.effects
        ]
        return self.columns() - self._replace(effects=rest, random=[]).columns()

    def mere_levels(self) -> set[str]:
        """The columns that are never used as numbers, so that they may mix numbers and words."""
        used = [*dict.fromkeys(chain.from_iterable(self.terms)), *self.offsets]
        used += [effect.slope for effect in self.effects if effect.slope]
        used += [g for effect in self.effects for g in effect.groups if g.kind != "name"]
        return self.columns().difference(*map(_not_levels, used))

    def columns(self) -> set[str]:
        """Those that the model uses."""
        return {name for variable in self.variables() for name in variable.columns()}

    def variables(self) -> list[Node]:
        """Each variable that the model uses, once."""
        used = list(dict.fromkeys(chain.from_iterable(self.terms)))
        used += [variable for effect in self.effects for variable in effect.groups]
        used += [effect.slope for effect in self.effects if effect.slope]
        return list(dict.fromkeys(used + self.offsets + self.random))


class Parts(NamedTuple):
    """What follows the `~`: the `fixed` part, what follows a `|`, and the `random` effects."""

    fixed: Node
    after_bar: Node | None
    random: list[Node]


def parts(right: Node) -> Parts:
    right, after = right.parts if right.kind == "|" else (right, None)
    if right.kind == "|":
        raise fault(
            "has more than one |: sepgpu reads one, as fixest's fixed effects. Leave out any "
            "instruments, and check each part of another package's model by itself"
        )
    summands = right.parts if right.kind == "sum" else (right,)
    random = list(filter(_is_random, summands))
    if random:
        right = Node("sum", tuple(part for part in summands if not _is_random(part)))
    return Parts(right, after, random)


def _is_random(node: Node) -> bool:
    return node.kind == "()" and node.parts[0].kind in ("|", "||")


def _not_levels(node: Node) -> set[str]:
    """The columns in a variable, but for those that it only makes a factor of, or matches."""
    parts = node.parts
    if node.kind == "call" and node.word in _OF_LEVELS:
        parts = tuple(part for part in parts if part.kind != "name")
    elif node.kind in ("==", "!=", "%in%") and parts[0].kind == "name":
        items = parts[1].parts if parts[1].kind == "call" else parts[1:]
        parts = parts[1:] if any(item.kind == "text" for item in items) else parts
    return {node.word} if node.kind == "name" else set().union(*map(_not_levels, parts))


def expand(right: Node, others: Callable[[set[str]], Sequence[str]]) -> Terms:
    """`others` gives the columns that `.` stands for, given those that the fixed effects use."""
    right, after, random = parts(right)
    effects = _effects(after) if after else []
    grouping = {name for effect in effects for v in effect.groups for name in v.columns()}
    expansion = _Expansion(lambda: others(grouping))
    terms = sorted(expansion.of(right), key=len)
    offsets = [v for term in terms for v in term if v.kind == "call" and v.word == "offset"]
    terms = [term for term in terms if not set(term).intersection(offsets)]
    return Terms(expansion.intercept, terms, effects, offsets, random)


class _Expansion:
    def __init__(self, others: Callable[[], Sequence[str]]) -> None:
        self.intercept = True
        self._others, self._products = others, 0

    def of(self, node: Node) -> list[Term]:
        match node.kind:
            case "name" | "call":
                return [(node,)]
            case ".":
                return [(Node("name", word=name),) for name in self._others()]
            case "()" if _is_random(node):
                raise fault(
                    f"has the random effect {quote(str(node))} inside another term: add it by "
                    "itself, as in 'y ~ x + (1 | group)'"
                )
            case "()" if node.parts[0].kind in ("==", "!=", "<", "<=", ">", ">="):
                return [(node.parts[0],)]
            case "()":
                return self.of(node.parts[0])
            case "sum":
                return self._sum(node.parts)
            case "-" | "number":
                return self._sum([node])
            case "^":
                return self._power(*node.parts)
            case ":" | "%in%" | "*" | "/":
                return self._joined(node.kind, *map(self.of, node.parts))
        raise fault(f"cannot use {quote(str(node))} as a term: put arithmetic inside I()")

    def _sum(self, parts: Sequence[Node]) -> list[Term]:
        terms: dict[frozenset[Node], Term] = {}
        for part in parts:
            removed = part.kind == "-"
            inner = part.parts[0] if removed else part
            if inner.kind == "number":
                if inner.word not in ("0", "1"):
                    raise fault(f"has the number {inner.word} as a term: put arithmetic inside I()")
                self.intercept = (inner.word == "1") != removed
                continue
            for term in self.of(inner):
                if removed:
                    terms.pop(frozenset(term), None)
                else:
                    terms.setdefault(frozenset(term), term)
        return list(terms.values())

    def _joined(self, operator: str, left: list[Term], right: list[Term]) -> list[Term]:
        if not left or not right:
            raise fault(f"has no column on one side of a {operator}: put arithmetic inside I()")
        if operator == "/":
            every = tuple(variable for term in left for variable in term)
            return _distinct(left + self._product([every], right))
        product = self._product(left, right)
        return _distinct(left + right + product) if operator == "*" else _distinct(product)

    def _power(self, base: Node, exponent: Node) -> list[Term]:
        if exponent.kind != "number" or not exponent.word.isdecimal() or not int(exponent.word):
            raise fault("needs a whole number after ^, as in (a + b)^2; for a power, write I(x^2)")
        terms = factors = self.of(base)
        for _ in range(min(int(exponent.word), len(factors)) - 1):
            terms = _distinct(terms + self._product(terms, factors))
        return terms

    def _product(self, left: list[Term], right: list[Term]) -> list[Term]:
        self._products += len(left) * len(right)
        if self._products > MOST_PRODUCTS:
            raise fault(
                f"expands past the limit of {MOST_PRODUCTS:,} columns of interactions: "
                "use fewer, or lower the power after ^"
            )
        return [tuple(dict.fromkeys(a + b)) for a in left for b in right]


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Node], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return list(found.values())


def _effects(node: Node) -> list[Effect]:
    """fixest's notation: `a + b`, `a^b`, `a[x]` for slopes too, and `a[[x]]` for slopes alone."""
    match node.kind:
        case "sum" | "()":
            return [effect for part in node.parts for effect in _effects(part)]
        case "name" | "call":
            return [Effect((node,))]
        case "number" if node.word == "0":
            return []
        case "[]":
            group, *slopes = node.parts
            if slopes[0].kind == "call" and slopes[0].word == "c":
                return [Effect((group,), slope) for slope in slopes[0].parts]
            return [Effect((group,), slope) for slope in (None, *slopes)]
        case "^" | ":":
            left, right = map(_effects, node.parts)
            if len(left) == 1 and left[0].slope is None:
                return [Effect(left[0].groups + one.groups, one.slope) for one in right]
    raise fault(
        f"cannot use {quote(str(node))} as a fixed effect: after |, write a + b, a^b or a[x], as "
        "in fixest. Check each part of another package's model by itself"
    )
