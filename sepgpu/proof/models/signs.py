"""Proving which signs a coefficient that is not finite has among the separating directions.

Those directions are a cone within the span that `finiteness` finds, and one of them is positive on
every constraint that can be strict. A direction shows that a sign occurs. By Farkas's lemma, a
coefficient is never negative just where it is a positive combination of constraints on that span.
It is then positive in the direction that makes them all strict, so it needs no other direction.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from math import gcd
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct

from sepgpu.data.matrix import Index
from sepgpu.proof.cores import exact_weights
from sepgpu.proof.exact import Integers
from sepgpu.proof.models.constraints import Constraints, Mask
from sepgpu.proof.models.elimination import Form, Solutions, whole_multiples
from sepgpu.proof.models.finiteness import Finiteness
from sepgpu.proof.notation import Refused, read_numbers, written
from sepgpu.proof.overlap import Change, Place


class OneSign(NamedTuple):
    """The coefficient, times `sign`, is a positive combination of the constraints in `core`."""

    sign: int
    core: list[int]


class BothSigns(NamedTuple):
    """Directions in which the coefficient is positive and negative, as `Cone.contains` has them."""

    rising: Form
    falling: Form


Proof = OneSign | BothSigns


class Sign(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A coefficient's `Proof`, as it is stored. `directions` are places in a shared list."""

    level: str | None
    term: str
    estimate: Literal["+inf", "-inf", "either"]
    core: list[Place] | None = None
    directions: tuple[Place, Place] | None = None

    @property
    def name(self) -> str:
        return self.term if self.level is None else f"{self.term} for {self.level}"


class Signs(Struct, forbid_unknown_fields=True):
    """The `directions` are given on the `free` entries of β, from which the others follow."""

    coefficients: list[Sign]
    free: list[Place]
    directions: list[Change]


class Cone:
    """The separating directions, in their `span`'s free entries. `check` may raise, to stop."""

    def __init__(
        self,
        constraints: Constraints,
        strict: Mask,
        span: Solutions,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._constraints, self._strict, self._span, self._check = constraints, strict, span, check

    def coefficient(self, entry: int) -> Form:
        """A positive multiple of one entry of β."""
        return _primitive(self._span.reduced({entry: 1}), 1)

    @cached_property
    def lines(self) -> dict[int, Form]:
        """The constraints that can be strict, by position. Of equal ones, only the first."""
        positions = np.flatnonzero(self._strict)
        distinct: dict[Any, tuple[int, Form]] = {}
        for position, line in zip(positions.tolist(), self._reduced(positions), strict=True):
            self._check()
            distinct.setdefault(frozenset(line.items()), (position, line))
        return dict(distinct.values())

    def _reduced(self, positions: Index) -> Iterable[Form]:
        forms = map(self._span.reduced, self._constraints.integers.forms(positions))
        return map(_primitive, forms, self._constraints.signs[positions].tolist())

    def keeps_sign(self, entry: int, proof: OneSign) -> bool:
        """Whether the core proves that an entry of β never has the other sign."""
        if max(proof.core, default=0) >= len(self._strict):
            return False
        opposite = _primitive(self.coefficient(entry), -proof.sign)
        forms = [opposite, *self._reduced(np.array(proof.core, np.intp))]
        columns = sorted(set().union(*forms))
        block = np.array([[form.get(j, 0) for j in columns] for form in forms], object)
        return exact_weights(block) is not None

    def contains(self, direction: Form) -> bool:
        """Whether some separating direction has these values at these free entries.

        Another free entry that has one sign in the constraints that are left can be made large
        enough to meet all that it is in. Those are set aside, in rounds. The rest must hold with
        the other free entries at 0. So a direction is short, however many levels a factor has.
        """
        values = np.zeros(len(self.lines), object)
        for j, factor in direction.items():
            if j in self._columns:
                places, entries = self._columns[j]
                values[places] += entries * factor
        broken, left = values < 0, np.ones(len(values), bool)
        while (broken & left).any():
            above, below, either = self._pattern
            one_signed = (above @ left) != (below @ left)
            one_signed[list(direction)] = False
            if not one_signed.any():
                return False
            left &= ~(either @ one_signed)
        return True

    @cached_property
    def _columns(self) -> dict[int, tuple[Index, Integers]]:
        """For each free entry: the places of the `lines` that hold it, and its factors there."""
        columns: dict[int, Form] = defaultdict(dict)
        for place, line in enumerate(self.lines.values()):
            for j, entry in line.items():
                columns[j][place] = entry
        return {j: (np.array([*c]), np.array([*c.values()], object)) for j, c in columns.items()}

    @cached_property
    def _pattern(self) -> tuple[Any, Any, Any]:
        """Where the `lines` are above 0 and below 0, (entries, lines); and not 0, transposed."""
        from scipy.sparse import csr_array

        places, factors = map(np.concatenate, zip(*self._columns.values(), strict=True))
        entries = np.repeat([*self._columns], [len(own) for own, _ in self._columns.values()])
        shape = self._constraints.matrix.shape[1], len(self.lines)
        above, below = (
            csr_array((s, (entries, places)), shape) for s in (factors > 0, factors < 0)
        )
        return above, below, (above + below).T


def _primitive(form: Form, sign: int) -> Form:
    """The least whole multiple of a form that has this sign."""
    integers = whole_multiples(form.values())
    divisor = sign * gcd(*integers)
    return {j: entry // divisor for j, entry in zip(form, integers, strict=True)}


def value_in(direction: Form, form: Form) -> Any:
    """A form's value in a direction, or 0 if the direction leaves one of its entries open."""
    if not form.keys() <= direction.keys():
        return 0
    return sum(entry * direction[j] for j, entry in form.items())


def estimate(proof: Proof) -> Literal["+inf", "-inf", "either"]:
    """What a proof shows."""
    return "either" if isinstance(proof, BothSigns) else "+inf" if proof.sign > 0 else "-inf"


def write(constraints: Constraints, ranks: Finiteness, proofs: Mapping[int, Proof]) -> Signs:
    """The `proofs`, which are by entry of β, with each direction written once."""
    places: dict[tuple[tuple[int, Any], ...], int] = {}
    listed = []
    for j, proof in sorted(proofs.items()):
        listed.append(sign := Sign(*constraints.names[j], estimate(proof)))
        if isinstance(proof, OneSign):
            sign.core = proof.core
        else:
            rising, falling = (places.setdefault(tuple(d.items()), len(places)) for d in proof)
            sign.directions = rising, falling
    directions = [Change([j for j, _ in d], written(factor for _, factor in d)) for d in places]
    free = ranks.directions.free(constraints.matrix.shape[1]) if directions else []
    return Signs(listed, free, directions)


def check(constraints: Constraints, strict: Mask, ranks: Finiteness, claimed: Signs) -> None:
    """Raises `Refused` unless each sign is proved, of a coefficient that is not finite."""
    span = ranks.directions
    if claimed.free or claimed.directions:
        span = span.in_terms_of(set(claimed.free))
        if span.free(constraints.matrix.shape[1]) != claimed.free:
            raise Refused("its `free` entries do not determine a separating direction")
    cone = Cone(constraints, strict, span)
    free = set(claimed.free)
    directions = [_read_direction(stored, free) for stored in claimed.directions]
    if not all(map(cone.contains, directions)):
        raise Refused("one of the directions for its signs breaks a constraint")
    # The names come in the coefficients' order, which tells apart two that have the same name.
    entries = iter(ranks.not_finite)
    for sign in claimed.coefficients:
        entry = next((j for j in entries if constraints.names[j] == (sign.level, sign.term)), None)
        if entry is None:
            raise Refused("its signs do not follow its list of coefficients that are not finite")
        if not _is_proved(sign, entry, cone, directions):
            raise Refused(f"it does not prove that {sign.name[:60]} is {sign.estimate}")


def _read_direction(stored: Change, free: set[int]) -> Form:
    if not len(free.intersection(stored.entries)) == len(stored.entries) == len(stored.factors):
        raise Refused("one of its directions does not give one factor each to some `free` entries")
    return dict(zip(stored.entries, read_numbers(stored.factors), strict=True))


def _is_proved(sign: Sign, entry: int, cone: Cone, directions: Sequence[Form]) -> bool:
    if sign.estimate != "either":
        proof = OneSign(1 if sign.estimate == "+inf" else -1, sign.core or [])
        return sign.directions is None and cone.keeps_sign(entry, proof)
    if sign.core is not None or sign.directions is None or max(sign.directions) >= len(directions):
        return False
    rising, falling = (value_in(directions[k], cone.coefficient(entry)) for k in sign.directions)
    return bool(rising > 0 > falling)
