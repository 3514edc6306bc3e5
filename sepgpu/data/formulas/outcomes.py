"""What stands before the `~`: the family that it implies, and each row's part in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sepgpu.data.formulas.exact import Exact
from sepgpu.data.formulas.factors import Factor
from sepgpu.data.formulas.syntax import Node, fault
from sepgpu.data.formulas.variables import Variables
from sepgpu.data.regression import ALL, NONE, SOME, Family, Outcome, Specification
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError

MOST_LEVELS = 200
MOST_ADJACENT_LEVELS = 36  # its constraints hold the least common multiple of 1, 2, … as a float
_BINARY = (Family.BINOMIAL, Family.LOG_BINOMIAL)


class OutcomeReader:
    """Reads `node` on the rows that are `counted`, which have a weight."""

    def __init__(
        self, node: Node, asked: Specification, variables: Variables, counted: Any
    ) -> None:
        self._node, self._asked, self._variables = node, asked, variables
        self._counted, self._notices = counted, variables.scope.notices
        self._name = f"the outcome {quote(str(node))}"

    def read(self) -> Outcome:
        node, family = self._node, self._asked.family
        if node.kind == "call" and node.word == "cbind":
            return self._from_counts(family or Family.BINOMIAL)
        if node.kind == "sum":
            raise fault("has several outcomes: name one, or write cbind(successes, failures)")
        value = self._variables.value(node)
        if family is Family.POISSON:
            counts = self._variables.number(node)
            require_not_negative(counts, f"{self._name} is a count", self._variables)
            self._require_variation(np.ptp(counts.floats()[self._counted]) > 0)
            return self._unlevelled(family, np.where(counts.signs() > 0, ALL, NONE))
        if isinstance(value, Exact) and self._holds_shares(value):
            shares = value.floats()
            self._notices.append(f"Reading {self._name} as proportions of successes.")
            return self._binary(family or Family.BINOMIAL, shares > 0, shares < 1)
        return self._from_levels(self._variables.factor(node), isinstance(value, Exact))

    def _holds_shares(self, value: Exact) -> bool:
        """Whether it is a binomial outcome from 0 to 1, with some value between."""
        distinct, asked = np.unique(value.floats()), self._asked
        two = len(distinct) == 2
        if asked.family not in _BINARY and not (asked.family is None and two):
            return False
        between = ((distinct > 0) & (distinct < 1)).any()
        return bool(
            between and distinct[0] >= 0 and distinct[-1] <= 1 and not (two and asked.order)
        )

    def _from_counts(self, family: Family) -> Outcome:
        if len(self._node.parts) != 2 or family not in _BINARY:
            raise InputError(
                "cbind(successes, failures) takes two counts, for --family binomial or "
                "log-binomial: otherwise give each level a row, with its count in --weights"
            )
        counts = [self._variables.number(part) for part in self._node.parts]
        for part, count in zip(self._node.parts, counts, strict=True):
            require_not_negative(count, f"{quote(str(part))} is a count", self._variables)
        return self._binary(family, *(count.signs() > 0 for count in counts))

    def _binary(self, family: Family, successes: Any, failures: Any) -> Outcome:
        counted = self._counted
        self._require_variation((successes & counted).any() and (failures & counted).any())
        codes = np.select([successes & failures, successes, failures], [SOME, ALL, NONE], -1)
        return self._unlevelled(family, codes)

    def _unlevelled(self, family: Family, codes: Any) -> Outcome:
        if self._asked.order is not None:
            raise InputError(f"--order lists levels, and {self._name} holds counts: omit it")
        return Outcome(family, np.where(self._counted, codes, -1))

    def _from_levels(self, factor: Factor, numeric: bool) -> Outcome:
        if self._asked.order is not None:
            factor = self._in_order(factor, self._asked.order)
        used = factor.take(self._counted).used()
        count = len(used.levels)
        self._require_variation(count > 1)
        if unused := sorted(set(factor.levels) - set(used.levels)):
            self._notices.append(f"Left out of the outcome, with no weight: {listing(unused)}.")
        has = f"{self._name} has {count:,} values ({listing(used.levels, 5)})"
        family = self._asked.family or self._evident_family(has, count, numeric, factor.ranked)
        if family in _BINARY and count > 2:
            raise InputError(
                f"{has}, and --family {family} needs two: choose another family, or compare, "
                "as in I(y > 0) or I(y == 'yes')"
            )
        most = MOST_ADJACENT_LEVELS if family is Family.ADJACENT else MOST_LEVELS
        if count > most:
            raise InputError(f"{has}, and the limit for --family {family} is {most}: merge some")
        if family.is_ordinal and count > 2 and not factor.ranked:
            raise InputError(f"{has}, in no evident order: list them, lowest first, with --order")
        codes = np.full(len(factor.codes), -1)
        codes[self._counted] = used.codes
        return Outcome(family, codes, used.levels)

    def _evident_family(self, has: str, count: int, numeric: bool, ordered: bool) -> Family:
        if count == 2:
            return Family.BINOMIAL
        if numeric:
            raise InputError(
                f"{has}: choose --family poisson for counts; cumulative, adjacent or sequential "
                "for ordered levels; multinomial for unordered ones; or binomial for proportions"
            )
        if ordered:
            self._notices.append(
                "The model is multinomial, which ignores the levels' order. For an ordinal one, "
                "choose cumulative, adjacent or sequential with --family."
            )
        return Family.MULTINOMIAL

    def _in_order(self, factor: Factor, order: Sequence[str]) -> Factor:
        codes = []
        for level in order:
            if (code := factor.find(level)) is None:
                raise InputError(
                    f"--order: {self._name} has no level {quote(level)}; "
                    f"list {listing(factor.levels)}"
                )
            if code in codes:
                raise InputError(f"--order: {quote(level)} comes twice; list each level once")
            codes.append(code)
        if absent := [level for code, level in enumerate(factor.levels) if code not in codes]:
            raise InputError(f"--order: every level must be listed; add {listing(absent)}")
        return factor.reordered(codes)

    def _require_variation(self, varies: Any) -> None:
        if not varies:
            where = "" if self._counted.all() else " on the rows with a weight"
            raise InputError(
                f"{self._name} has only one value{where}: choose another outcome, or add rows "
                "with another value"
            )


def require_not_negative(value: Exact, what: str, variables: Variables) -> None:
    """Refuse a negative count or weight. `what` says which it is."""
    if (negative := value.signs() < 0).any():
        row = int(negative.argmax())
        raise InputError(
            f"{what}, and is negative ({value.floats()[row]:g}) on row {variables.rows[row]}: "
            "correct it, or remove that row"
        )
