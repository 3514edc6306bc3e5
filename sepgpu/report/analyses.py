"""The fields and the sentences of the analyses that follow a verdict."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from sepgpu.documents.envelope import Finite, Natural
from sepgpu.documents.words import plural, some

MOST_COLUMNS = 8  # named in a sentence

NOT_YET_SAFE = (
    "Not separable does not mean that logistic regression is safe: some rows may still be "
    "separated, which makes a coefficient infinite. --explain, given time, finds out."
)


class MaxMargin(Struct, omit_defaults=True):
    """Proved bounds on the widest margin, and its hyperplane, rounded, with `w` of length 1."""

    lower: Finite
    upper: Finite
    support_rows: list[Natural]
    w: list[Finite] | None = None
    b: Finite | None = None


class Analyses(Struct, kw_only=True, omit_defaults=True, gc=False):
    """The part of a problem's entry that `--explain` and `--max-margin` fill."""

    separation: Literal["complete", "quasi", "overlap"] | None = None
    separated_rows: list[Natural] | None = None
    separating_columns: list[str] | None = None
    max_margin: MaxMargin | None = None

    @property
    def analysed(self) -> bool:
        return self.separation is not None or self.max_margin is not None


def sentences(found: Analyses, two_sided: bool) -> Iterator[str]:
    """`two_sided` says that the problem sets one hyperplane between two sets of rows."""
    if found.separation == "overlap":
        yield _overlap(two_sided)
    elif found.separation:
        yield _separation(found, two_sided)
    if margin := found.max_margin:
        yield (
            f"The widest margin is between {margin.lower!r} and {margin.upper!r}, in the "
            f"columns' own units. Support rows: {some(margin.support_rows)}."
        )


def _overlap(two_sided: bool) -> str:
    if two_sided:
        return (
            "Overlap: no hyperplane separates any row without putting another on the wrong side, "
            "so a logistic regression has finite maximum-likelihood estimates."
        )
    return (
        "Overlap: no change of the coefficients fits one row better without fitting another "
        "worse, so this model has finite maximum-likelihood estimates."
    )


def _separation(found: Analyses, two_sided: bool) -> str:
    columns, rows = found.separating_columns, found.separated_rows
    complete = found.separation == "complete"
    count = plural(len(rows), "row") if rows else "rows"
    if complete:
        count = f"all {count}"
    elif not rows:
        count = "some rows"
    coefficient = "logistic coefficient" if two_sided else "coefficient"
    if not columns:
        cause = f"the model separates {count}, so some {coefficient} is infinite."
    elif len(columns) == 1:
        cause = f"{columns[0]} separates {count}; its {coefficient} is infinite."
    else:
        who = some(columns, MOST_COLUMNS)
        if len(columns) > MOST_COLUMNS:
            who = f"{len(columns):,} columns ({who})"
        cause = f"{who} together separate {count}; their {coefficient}s are infinite."
    if complete:
        return f"Complete separation: {cause}"
    listed = f" Separated rows: {some(rows)}." if rows else ""
    return f"Quasi-complete separation: {cause}{listed}"
