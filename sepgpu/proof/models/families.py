"""What each family asks of a direction in which the likelihood never falls."""

from collections.abc import Iterator
from itertools import pairwise, permutations
from math import lcm
from typing import NamedTuple

from sepgpu.data.regression import ALL, NONE, SOME, Family, Outcome


class Rule(NamedTuple):
    """On each row x with this `code`:  sign · (x·β[own] − x·β[rival] − Σ share·θ[k]) ≥ 0.

    `own` and `rival` number the vectors of slopes, where -1 is none. `shares` are by threshold.
    """

    code: int
    sign: int
    own: int = 0
    rival: int = -1
    shares: tuple[tuple[int, int], ...] = ()


def slope_levels(outcome: Outcome) -> tuple[str | None, ...]:
    """The level that each vector of slopes belongs to, or None for one that all levels share."""
    if outcome.family is Family.MULTINOMIAL:
        return outcome.levels[1:]
    return outcome.levels[:-1] if outcome.family is Family.SEQUENTIAL else (None,)


def thresholds(outcome: Outcome) -> list[str]:
    """Their names."""
    return [f"{a}|{b}" for a, b in pairwise(outcome.levels) if outcome.family.has_thresholds]


def rules(outcome: Outcome) -> Iterator[Rule]:
    """Two opposite rules are an equation. A multinomial's come by code, and then by rival."""
    count = len(outcome.levels)
    match outcome.family:
        case Family.BINOMIAL:
            yield from (Rule(NONE, -1), Rule(ALL, 1), Rule(SOME, -1), Rule(SOME, 1))
        case Family.POISSON | Family.LOG_BINOMIAL:
            yield Rule(NONE, -1)
            yield from (Rule(code, sign) for code in (ALL, SOME) for sign in (-1, 1))
        case Family.MULTINOMIAL:
            for own, rival in permutations(range(count), 2):
                yield Rule(own, 1, own - 1, rival - 1)
        case Family.CUMULATIVE:
            for k in range(count - 1):
                yield from (Rule(k, -1, shares=((k, 1),)), Rule(k + 1, 1, shares=((k, 1),)))
        case Family.ADJACENT:
            # The log odds of two levels are those of the steps between them, added up. Their mean
            # has the same sign, and its shares are whole once θ is measured in units of `common`.
            common = lcm(*range(1, count))
            for own, rival in permutations(range(count), 2):
                steps = range(min(own, rival), max(own, rival))
                shares = tuple((k, common // len(steps)) for k in steps)
                yield Rule(own, 1 if own > rival else -1, shares=shares)
        case Family.SEQUENTIAL:
            for k in range(count - 1):
                yield Rule(k, 1, k)
                yield from (Rule(later, -1, k) for later in range(k + 1, count))
