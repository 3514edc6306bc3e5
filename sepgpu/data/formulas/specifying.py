"""A specification from the user's own words."""

from collections.abc import Iterable
from typing import Any

from sepgpu.data.formulas import syntax
from sepgpu.data.regression import REVISION, Family, Specification
from sepgpu.data.wording import quote
from sepgpu.errors import InputError

_BINOMIAL = ("logit", "probit", "logistic", "cloglog")


def specification(
    formula: Any, family: Any = None, weights: Any = None, order: Iterable[Any] | None = None
) -> Specification:
    """Refuses at once what no table could make right. A string `order` has commas."""
    if not isinstance(formula, str):
        raise InputError(f"the formula is text, {syntax.EXAMPLE}, and comes after the data")
    syntax.parse(formula)
    if family is not None and family not in list(Family):
        instead = f"for {family}, use binomial" if str(family) in _BINOMIAL else ""
        known = instead or f"choose from {', '.join(Family)}"
        raise InputError(f"--family: there is no family {quote(str(family))}; {known}")
    if weights is not None and not isinstance(weights, str):
        raise InputError("--weights: give a column's name, after adding the weights to the data")
    if isinstance(order, str):
        order = _split(order)
    elif order is not None and not isinstance(order, Iterable):
        raise InputError("--order: give a list of the outcome's levels, lowest first")
    levels = None if order is None else tuple(map(str, order))
    family = None if family is None else Family(family)
    return Specification(formula, family, weights, levels, revision=REVISION)


def _split(order: str) -> list[str]:
    """As a line of CSV, so that a level with a comma can be quoted."""
    import csv

    lines = csv.reader(order.splitlines(), skipinitialspace=True)
    return [level.strip() for line in lines for level in line]
