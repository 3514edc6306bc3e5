"""The functions of a formula that make factors, or make numbers of them."""

from __future__ import annotations

from fractions import Fraction
from itertools import pairwise
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import labels
from sepgpu.data.formulas import calls, lists
from sepgpu.data.formulas.calls import cannot
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.data.formulas.factors import Factor, Kind, crossed
from sepgpu.data.formulas.syntax import TREATMENT, Node
from sepgpu.data.tables import cells
from sepgpu.data.tables.columns import CellError, NumberColumn, TextColumn
from sepgpu.data.wording import listing, quote

if TYPE_CHECKING:
    from sepgpu.data.formulas.variables import Variables

_INFINITE = {"-Inf": -inf, "Inf": inf}


def spelled(item: Node) -> str:
    """A constant, as the level that it names."""
    return item.word if item.kind == "text" else str(item)


def code(factor: Factor, item: Node) -> int:
    """The code of the level that a constant names."""
    if (found := factor.find(spelled(item))) is None:
        raise cannot(item, f"there is no such level; choose from {listing(factor.levels)}")
    return found


def factor(variables: Variables, node: Node) -> Factor:
    """`factor`, `ordered` and their `as.` forms. A factor that was ordered stays so."""
    given = calls.arguments(node, "levels", "labels", "ordered", "ref")
    made = variables.factor(given["x"], every_level=True)
    made = made if node.word == "as.factor" else made._replace(contrasts=None)
    ordered = node.word.endswith("ordered") or made.kind is Kind.ORDERED
    if "levels" in given:
        made = _listed(variables, made, node, given["levels"])
    elif made.kind is not Kind.FACTOR or node.word != "as.factor":
        made = made.used()
    if "labels" in given:
        made = _renamed(variables, made, given["labels"])
    if "ref" in given:
        return _against(made, code(made, given["ref"]))
    if calls.flag(given.get("ordered"), ordered):
        return made._replace(kind=Kind.ORDERED, ranked=True)
    return made._replace(kind=Kind.FACTOR)


def contrasted(variables: Variables, node: Node) -> Factor:
    """`C`, as R and patsy write it. Here a number is a level, and not a position."""
    given = calls.arguments(node, "contr", "levels", "ref", "base")
    made = variables.factor(given["x"], every_level=True)._replace(contrasts=None)
    if "levels" in given:
        made = _listed(variables, made, node, given["levels"])
    if "base" in given:
        return _against(made, _position(variables, made, given["base"]))
    if (reference := given.get("contr") or given.get("ref")) is None:
        return made if made.kind is Kind.ORDERED else made._replace(kind=Kind.FACTOR)
    if reference.word in TREATMENT:
        if reference.kind != "call":
            return made._replace(kind=Kind.FACTOR)
        if reference.word == "contr.treatment":
            base = calls.arguments(reference, "base", first="n").get("base")
            if base is not None:
                return _against(made, _position(variables, made, base))
        reference = calls.arguments(reference, first="reference")["reference"]
    return _against(made, code(made, reference))


def interaction(variables: Variables, node: Node) -> Factor:
    """A combination that does not occur never has a column, so `drop=` changes nothing."""
    parts = [part for part in node.parts if (part.kind, part.word) != ("keyword", "drop")]
    return crossed([variables.factor(part) for part in parts or node.parts])


def relevel(variables: Variables, node: Node) -> Factor:
    """As in R, text names the reference level, and a number is its position."""
    given = calls.arguments(node, "ref")
    if "ref" not in given:
        raise cannot(node, "name the reference level, as in relevel(f, 'b')")
    made, reference = variables.factor(given["x"], every_level=True), given["ref"]
    if reference.kind != "number":
        return _against(made, code(made, reference))
    position, named = _position(variables, made, reference), made.find(reference.word)
    if named not in (None, position):
        variables.scope.notices.append(
            f"In {node}, {reference} is a position, as in R, so the reference level is "
            f"{quote(made.levels[position])}. For the level itself, write '{reference}'."
        )
    return _against(made, position)


def _position(variables: Variables, made: Factor, node: Node) -> int:
    position, count = variables.constant(node), len(made.levels)
    if position not in range(1, count + 1):
        raise cannot(
            node,
            f"a number is a level's position, from 1 to {count}; to name one of "
            f"{listing(made.levels)}, put it in quotes",
        )
    return int(position) - 1


def _against(made: Factor, reference: int) -> Factor:
    return made.reordered([reference])._replace(kind=Kind.FACTOR, ranked=False)


def _listed(variables: Variables, made: Factor, call: Node, levels: Node) -> Factor:
    """With the levels that are listed, in that order. Some of them may not occur."""
    made, codes = made.used(), []
    for item in lists.items(variables, levels):
        if (found := made.find(spelled(item))) is None:
            found, numbers = len(made.levels), made.numbers and (*made.numbers, np.nan)
            made = made._replace(levels=(*made.levels, spelled(item)), numbers=numbers)
        codes.append(found)
    if absent := [level for k, level in enumerate(made.levels) if k not in codes]:
        raise cannot(call, f"list all of the levels; add {listing(absent)}")
    return made.reordered(codes)


def _renamed(variables: Variables, made: Factor, names: Node) -> Factor:
    """Levels that get one name merge."""
    written = list(map(spelled, lists.items(variables, names)))
    if len(written) != len(made.levels):
        raise cannot(names, f"give one label for each of {listing(made.levels)}")
    codes, levels = labels.factorise(written)
    return Factor(codes[made.codes], tuple(levels), made.kind, made.ranked)


def as_numeric(variables: Variables, node: Node) -> Exact:
    """As in R: a label's number, a factor's position, or the number that text spells."""
    argument = calls.arguments(node)["x"]
    value = variables.evaluated(argument)
    if not isinstance(value, Factor) or value.kind in (Kind.LOGICAL, Kind.LABELLED):
        return variables.number(argument)
    spelled_out = _as_numbers(value)
    if value.kind is Kind.CHARACTER:
        if spelled_out is None:
            fix = f"to number them, write {node.word}(factor({argument}))"
            raise cannot(node, f"it holds words, such as {listing(value.levels, 3)}; {fix}")
        return Read(spelled_out)
    if spelled_out is not None and (spelled_out != value.codes + 1).any():
        variables.scope.notices.append(
            f"{node} counts the levels from 1, as in R. For the numbers that they spell, write "
            f"{node.word}(as.character({argument}))."
        )
    return Read(value.codes + 1)


def _as_numbers(text: Factor) -> NDArray[Any] | None:
    """Each row's number, if every level spells one."""
    try:
        column = cells.interpret(TextColumn(text.codes, list(text.levels)), cells.Notation("."))
    except CellError:
        return None
    return column.values if isinstance(column, NumberColumn) and not column.missing.any() else None


def cut(variables: Variables, node: Node) -> Exact | Factor:
    """Levels such as (0,10], between breaks that may begin at -Inf and end at Inf."""
    given = calls.arguments(
        node, "breaks", "labels", "include.lowest", "right", "dig.lab", "ordered_result"
    )
    if "breaks" not in given:
        raise cannot(node, "list the breaks, as in cut(x, c(-Inf, 30, 50, Inf))")
    x, breaks = variables.number(given["x"]), _breaks(variables, given["x"], given["breaks"])
    right, ends = (
        calls.flag(given.get("right"), True),
        calls.flag(given.get("include.lowest"), False),
    )
    codes = np.full(len(variables.rows), -1)
    for k, (limit, _) in enumerate(breaks):
        signs = -limit if isinstance(limit, float) else variables.against(given["x"], x, limit)
        closed_above = right != (ends and k == (0 if right else len(breaks) - 1))
        codes += np.greater(signs, 0) if closed_above else np.greater_equal(signs, 0)
    if (outside := (codes < 0) | (codes == len(breaks) - 1)).any():
        raise cannot(
            node,
            f"row {variables.rows[outside.argmax()]} is in no interval; give breaks from below "
            "the least value to the greatest, or add include.lowest=TRUE",
        )
    ordered = calls.flag(given.get("ordered_result"), False)
    names = _intervals([name for _, name in breaks], right, ends)
    made = Factor(codes, names, Kind.ORDERED if ordered else Kind.FACTOR, ranked=True)
    if "labels" not in given:
        return made
    if given["labels"].kind == "name" and not calls.flag(given["labels"], True):
        return Read(codes + 1)
    return _renamed(variables, made, given["labels"])


def _breaks(variables: Variables, x: Node, listed: Node) -> list[tuple[Fraction | float, str]]:
    """Each break and its name, in rising order. One number asks for so many equal intervals."""
    items = lists.items(variables, listed)
    if len(items) == 1:
        count = variables.count(items[0], 0, lists.MOST_ITEMS)
        whole = variables.widened(x).number(x)
        low, high = whole.integers.min() * whole.unit, whole.integers.max() * whole.unit
        inner = [low + (high - low) * k / count for k in range(1, count)]
        margin = (high - low) / 1000
        items = list(map(Node.of, [low - margin, *inner, high + margin]))
    limits = [_INFINITE.get(str(item)) or variables.constant(item) for item in items]
    if len(set(limits)) < len(limits):
        raise cannot(listed, "two breaks are equal; give fewer")
    for digits in range(3, 18):  # as R names them
        names = [
            f"{float(limit):.{digits}g}" if item.kind == "fraction" else str(item)
            for item, limit in zip(items, limits, strict=True)
        ]
        if len(set(names)) == len(names):
            break
    return sorted(zip(limits, names, strict=True))


def _intervals(breaks: list[str], right: bool, ends: bool) -> tuple[str, ...]:
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(breaks)]
    if ends:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return tuple(names)
