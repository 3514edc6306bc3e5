"""Refuses what plainly means something else by `|` than fixed effects, as mlogit and pscl do."""

from __future__ import annotations

import numpy as np

from sepgpu.data.formulas.exact import Exact
from sepgpu.data.formulas.syntax import Node, fault
from sepgpu.data.formulas.terms import Terms
from sepgpu.data.formulas.variables import Variables
from sepgpu.data.regression import Family
from sepgpu.data.wording import quote

FEWEST_MEASUREMENTS = 5  # distinct values
MOSTLY = 0.9  # of the rows, each with a value of its own


def require_fixed_effects(terms: Terms, variables: Variables, family: Family) -> None:
    """A column of numbers after the bar must be one that could name groups."""
    for (group, *others), slope in terms.effects:
        if others or slope or group.kind != "name":
            continue
        if not isinstance(value := variables.value(group), Exact):
            continue
        distinct, rows = np.unique(value.floats()), len(variables.rows)
        fractions = (distinct != np.rint(distinct)).any()
        has_gaps = np.ptp(distinct) >= len(distinct)
        as_in_mlogit = family is Family.MULTINOMIAL and not terms.terms and has_gaps
        measured = fractions or len(distinct) > MOSTLY * rows or as_in_mlogit
        if measured and len(distinct) >= FEWEST_MEASUREMENTS:
            raise fault(
                f"has {quote(group.word)} after |, which sepgpu reads as fixest does: a fixed "
                f"effect for each of its {len(distinct):,} values, in {rows:,} rows. Other "
                f"packages mean something else by the bar. {_instead(group, family)} For fixed "
                f"effects, write | factor({group})"
            )


def _instead(group: Node, family: Family) -> str:
    if family is Family.POISSON:
        return f"For the zero part of pscl's hurdle, check I(y > 0) ~ {group} by itself."
    return f"For mlogit's individual-specific terms, put {group} with the others, and omit the |."
