"""Terms as the exact, sparse columns of a design matrix, with R's span and patsy's names."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data import limits
from sepgpu.data.formulas.calls import cannot
from sepgpu.data.formulas.exact import Exact, Read, Stored
from sepgpu.data.formulas.factors import (
    MOST_ORDERED_LEVELS,
    Factor,
    Kind,
    polynomial_contrasts,
    polynomial_names,
)
from sepgpu.data.formulas.scope import Scope
from sepgpu.data.formulas.syntax import Node, fault
from sepgpu.data.formulas.terms import Term, Terms
from sepgpu.data.formulas.variables import Value, Variables
from sepgpu.data.matrix import Index, Matrix
from sepgpu.data.regression import INTERCEPT, Design
from sepgpu.data.wording import quote

MOST_FACTORS = 10  # in one term

Coding = dict[Node, bool]  # for some factors: whether the first level has a column too


class _Piece(NamedTuple):
    """Each row's one entry, in the column `places`; -1 is none. Without `values`, it is 1."""

    places: Index
    values: Stored | None


def without_columns(rows: int) -> Design:
    """What stands for a design that is not made yet."""
    return Design(_assembled([], rows, 0, lambda: None), (), False, {}, None)


def design(terms: Terms, variables: Variables, check: Callable[[], None]) -> Design:
    """Fixed effects take the intercept's place. `check` may raise, to stop the work."""
    rows, values = len(variables.rows), dict[Node, Value]()
    inexact, rounded = set[Node](), set[str]()
    for variable in dict.fromkeys(v for term in terms.terms for v in term):
        check()
        before = variables.scope.roundings
        values[variable] = variables.value(variable)
        if variables.scope.roundings > before and not isinstance(values[variable], Factor):
            inexact.add(variable)
    absorbed = any(effect.slope is None for effect in terms.effects)
    constant = terms.intercept or absorbed
    coded = list(_coded(terms.terms, values, constant, variables.scope, check))
    _require_room(coded, values, rows)
    contrasted = _contrast_columns(coded, values, variables.scope)
    names = [INTERCEPT] if constant and not absorbed else []
    pieces = [_Piece(np.zeros(rows, np.intp), None)] * len(names)
    for term, coding in coded:
        axes = [_axis(variable, values[variable], coding) for variable in term]
        own = {
            v: contrasted[v] if _has_own_contrasts(v, values[v], coding) else values[v]
            for v in term
        }
        for piece in _pieces(term, own, coding, len(names), rows):
            check()
            pieces.append(piece)
        own_names = [":".join(reversed(parts)) for parts in product(*reversed(axes))]
        names += own_names
        rounded.update(own_names if inexact.intersection(term) else ())
    width, grouped = len(names), list[Index]()
    for effect in terms.effects:
        groups = variables.groups(effect.groups)
        slope = effect.slope and _product([variables.number(effect.slope)], (effect.slope,))
        pieces.append(_Piece(width + groups, slope or None))
        width += int(groups.max()) + 1
        grouped += [groups] * (effect.slope is None)
    if not width:
        raise fault("leaves no coefficient to estimate: add a term, or keep the intercept")
    limits.require_shape(rows, width, "the design matrix")
    matrix, finest = _assembled(pieces, rows, width, check), max(grouped, key=np.max, default=None)
    return Design(
        matrix, tuple(names), constant, _inherited_noise(pieces), finest, frozenset(rounded)
    )


def without(made: Design, terms: Sequence[str]) -> Design:
    """With zeros in these terms' columns, which makes them aliased."""
    gone, values = [made.terms.index(term) for term in terms], made.matrix.values.copy()
    values.data[np.isin(values.indices, gone)] = 0
    values.eliminate_zeros()
    long = {j: column for j, column in made.matrix.long.items() if j not in gone}
    return made._replace(matrix=Matrix(values, made.matrix.decimal, long))


def _coded(
    terms: Sequence[Term],
    values: Mapping[Node, Value],
    constant: bool,
    scope: Scope,
    check: Callable[[], None],
) -> Iterator[tuple[Term, Coding]]:
    """Each term, or parts of it, coded to add just what earlier terms do not span."""
    spanned: set[tuple[frozenset[Node], frozenset[Node]]] = set()
    if constant:
        spanned.add((frozenset(), frozenset()))
    margins = _Margins(constant)
    for term in terms:
        check()
        factors = [variable for variable in term if isinstance(values[variable], Factor)]
        if len(factors) > MOST_FACTORS:
            raise fault(
                f"crosses over {MOST_FACTORS} factors, past the limit on columns: cross fewer"
            )
        numeric, contrasted = frozenset(term).difference(factors), margins.contrasted(term, factors)
        codings: list[Coding] = []
        for size in range(len(factors) + 1):
            for subset in combinations(factors, size):
                if (numeric, frozenset(subset)) in spanned:
                    continue
                if left_out := [factor for factor in contrasted if factor not in subset]:
                    scope.notices.append(_without_first_level(term, left_out[0]))
                    continue
                spanned.add((numeric, frozenset(subset)))
                codings.append(dict.fromkeys(subset, False))
        while _merge_two(codings):
            pass
        for coding in codings:
            yield tuple(v for v in term if v in numeric or v in coding), coding


class _Margins:
    """R's rule: a factor in a term has contrasts if an earlier term holds the rest of that term."""

    def __init__(self, constant: bool) -> None:
        self._constant = constant
        self._earlier: dict[Node, set[int]] = {}  # the terms that hold each variable
        self._count = 0

    def contrasted(self, term: Term, factors: Sequence[Node]) -> list[Node]:
        """Those of the next term's factors. The first of all stands in for a missing intercept."""
        found = [factor for factor in factors[not self._constant :] if self._has_rest(term, factor)]
        self._constant |= bool(factors)
        self._count += 1
        for variable in term:
            self._earlier.setdefault(variable, set()).add(self._count)
        return found

    def _has_rest(self, term: Term, factor: Node) -> bool:
        holding = [self._earlier.get(variable, set()) for variable in term if variable != factor]
        return not holding or bool(set.intersection(*holding))


def _without_first_level(term: Term, factor: Node) -> str:
    rest = ":".join(str(variable) for variable in term if variable != factor)
    return (
        f"As in R, {':'.join(map(str, term))} has no column for the first level of {factor}. "
        f"For the larger model that patsy makes, add {rest}."
    )


def _has_own_contrasts(variable: Node, value: Value, coding: Coding) -> bool:
    """Whether it is a factor that has other contrasts here than those with its first level."""
    if not isinstance(value, Factor) or coding[variable]:
        return False
    return value.kind is Kind.ORDERED or value.contrasts is not None


def _contrast_columns(
    coded: Sequence[tuple[Term, Coding]], values: Mapping[Node, Value], scope: Scope
) -> dict[Node, Value]:
    """The columns of each factor that has its own contrasts in some term."""
    found: dict[Node, Value] = {}
    for variable in dict.fromkeys(
        v for _, c in coded for v in c if _has_own_contrasts(v, values[v], c)
    ):
        factor = values[variable]
        assert isinstance(factor, Factor)
        if factor.contrasts is not None:
            by_level = (
                np.array([own[level] for level in factor.levels])
                for own in factor.contrasts.values()
            )
            found[variable] = [Read(entries[factor.codes]) for entries in by_level]
            scope.notices.append(f"{variable} has the contrasts that are stored with it, as in R.")
            continue
        unordered = f"factor({variable}, ordered=FALSE)"
        if len(factor.levels) > MOST_ORDERED_LEVELS:
            limit = f"polynomial contrasts need at most {MOST_ORDERED_LEVELS} levels"
            raise cannot(variable, f"it is an ordered factor, and {limit}; write {unordered}")
        found[variable] = polynomial_contrasts(factor)
        if variable.kind == "name":
            scope.notices.append(
                f"{variable} is an ordered factor, so it has polynomial contrasts, as in R. To "
                f"compare each level with the first, as patsy does, write {unordered}."
            )
    return found


def _merge_two(codings: list[Coding]) -> bool:
    """A part, and the same times a factor's contrasts, are that part times all its levels."""
    for shorter, longer in combinations(codings, 2):
        if len(longer) == len(shorter) + 1 and shorter.items() <= longer.items():
            (added,) = longer.keys() - shorter.keys()
            codings.remove(shorter)
            longer[added] = True
            return True
    return False


def _size(variable: Node, value: Value, coding: Coding) -> int:
    if isinstance(value, Factor) and value.contrasts is not None and not coding[variable]:
        return len(value.contrasts)
    if isinstance(value, Factor):
        return len(value.levels) - (not coding[variable])
    return len(value) if isinstance(value, list) else 1


def _require_room(
    coded: Sequence[tuple[Term, Coding]], values: Mapping[Node, Value], rows: int
) -> None:
    width = sum(prod(_size(v, values[v], coding) for v in term) for term, coding in coded)
    if width > limits.MAX_COLUMNS:
        raise fault(
            f"expands to {width:,} columns, and the limit is {limits.MAX_COLUMNS:,}: use fewer "
            "interactions, or put the factors after | as fixed effects, as in a^b"
        )
    pieces = sum(
        prod(
            _size(v, values[v], c)
            for v in term
            if v not in c or _has_own_contrasts(v, values[v], c)
        )
        for term, c in coded
    )
    limits.require_memory(64 * rows * pieces, "the design matrix")


def _axis(variable: Node, value: Value, coding: Coding) -> list[str]:
    """The names of one variable's columns."""
    if isinstance(value, list):
        return [f"{variable}[{k + 1}]" for k in range(len(value))]
    if not isinstance(value, Factor):
        return [str(variable)]
    name = str(variable)
    if coding[variable]:
        return [f"{name}[{level}]" for level in value.levels]
    if value.contrasts is not None:
        return [f"{name}[{column}]" for column in value.contrasts]
    if value.kind is Kind.ORDERED:
        return [name + suffix for suffix in polynomial_names(value)]
    return [f"{name}[T.{level}]" for level in value.levels[1:]]


def _pieces(
    term: Term, values: Mapping[Node, Value], coding: Coding, start: int, rows: int
) -> Iterator[_Piece]:
    """One for each product of the term's numeric columns. Its first variable varies fastest."""
    places, present, stride = np.full(rows, start), np.ones(rows, bool), 1
    numeric: list[list[tuple[int, Exact]]] = []
    for variable in term:
        value = values[variable]
        if isinstance(value, Factor):
            codes = value.codes - (not coding[variable])
            places += stride * codes
            present &= codes >= 0
        else:
            columns = value if isinstance(value, list) else [value]
            numeric.append([(stride * k, column) for k, column in enumerate(columns)])
        stride *= _size(variable, value, coding)
    for chosen in product(*numeric):
        offset = sum(step for step, _ in chosen)
        stored = _product([column for _, column in chosen], term) if chosen else None
        yield _Piece(np.where(present, places + offset, -1), stored)


def _product(columns: Sequence[Exact], term: Term) -> Stored:
    try:
        return reduce(operator.mul, columns).stored()
    except OverflowError:
        name = quote(":".join(map(str, term)))
        raise fault(
            f"makes numbers too large or too small in {name}: rescale its columns"
        ) from None


def _inherited_noise(pieces: Sequence[_Piece]) -> dict[int, float]:
    return {
        j: values.noise
        for places, values in pieces
        if values is not None and values.noise
        for j in np.unique(places[places >= 0]).tolist()
    }


def _assembled(
    pieces: Sequence[_Piece], rows: int, width: int, check: Callable[[], None]
) -> Matrix:
    from scipy.sparse import csr_array

    places = np.empty((rows, len(pieces)), np.int32)
    entries = np.ones((rows, len(pieces)))
    decimal, long = np.ones(width, bool), dict[int, Any]()
    for k, piece in enumerate(pieces):
        check()
        places[:, k] = piece.places
        if piece.values is None:
            continue
        entries[:, k] = piece.values.floats
        if not piece.values.decimal:
            columns = np.unique(piece.places[piece.places >= 0])
            decimal[columns] = False
            if piece.values.long is not None:
                limits.require_memory(16 * rows * len(columns), "the design matrix")
                exact = piece.values.long.astype(object)
                long |= {j: np.where(piece.places == j, exact, 0) for j in columns.tolist()}
    kept = (places >= 0) & (entries != 0)
    ends = np.append(0, np.cumsum(kept.sum(axis=1)))
    values = csr_array((entries[kept], places[kept], ends), (rows, width))
    values.sort_indices()
    return Matrix(values, decimal, long)
