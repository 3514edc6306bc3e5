"""A model's result for a statistician: the finding, the coefficients, the rows, the next step."""

from collections import Counter
from collections.abc import Iterator

from sepgpu.data.regression import INTERCEPT, Family
from sepgpu.documents.table import Alarm, Cell, Label, Table, Text
from sepgpu.documents.words import is_cut, plural, some
from sepgpu.engine.analyses.analysis import listed_rows
from sepgpu.models import formula_words
from sepgpu.models.schema import Coefficient, Estimate, Model
from sepgpu.proof.claims.separation import Extent

MOST_NAMED = 4  # coefficients, in the headline

_ESTIMATES = {
    Estimate.PLUS: "+∞",
    Estimate.MINUS: "−∞",
    Estimate.EITHER: "either sign",
    Estimate.IN_DOUBT: "in doubt",
}
_MEANINGS = {
    Estimate.EITHER: "Either sign: a fit may run to +∞ or −∞, or stop anywhere.",
    Estimate.IN_DOUBT: "In doubt: but for the data's rounding it diverges, so a fit runs away.",
    Estimate.ALIASED: "Aliased: a combination of earlier columns{effects}, so it is left out.",
}
_PENALISED = {
    Family.BINOMIAL: "Firth's method (in R, brglm2 or logistf; in Stata, firthlogit)",
    Family.MULTINOMIAL: "Firth's method (in R, brglm2's brmultinom)",
    Family.ADJACENT: "Firth's method (in R, brglm2's bracl)",
    Family.POISSON: "Firth's method (in R, brglm2)",
}


def verdict(model: Model) -> str:
    """The finding in a few words."""
    if model.separation is Extent.OVERLAP:
        return "separation, but for rounding" if model.nearly_separated_rows else "no separation"
    if model.separation is None:
        return "undecided"
    extent = f"{'quasi-' * (model.separation is Extent.QUASI)}complete separation"
    return f"{extent}, but only by rounding" if model.only_by_rounding else extent


def headline(model: Model) -> str:
    """The finding, and what it means for the estimates."""
    if model.separation is None:
        return f"Undecided: {model.reason}. The estimates may or may not be finite."
    if model.separation is Extent.OVERLAP:
        return _overlap(model)
    lead = verdict(model).capitalize()
    count = len(model.separated_rows or ())
    rows = f"all {count:,} rows" if count == model.rows else f"{count:,} of {model.rows:,} rows"
    infinite = [c for c in model.coefficients if c.estimate.is_infinite]
    if any(c.estimate is Estimate.UNDECIDED for c in model.coefficients):
        return f"{lead}, in {rows}: some estimate is not finite."
    if not infinite:
        only = model.coefficients and not model.nearly_separated_rows
        who = "only fixed effects have" if only else "some fixed effects have"
        return f"{lead}, in {rows}: {who} no finite estimate."
    if len(infinite) > MOST_NAMED and infinite == model.coefficients:
        return (
            f"{lead}, in {rows}: none of the {len(infinite):,} coefficients has a finite estimate."
        )
    if len(infinite) > MOST_NAMED:
        who = f"{len(infinite):,} of the {len(model.coefficients):,} coefficients"
    else:
        who = some([_name(coefficient) for coefficient in infinite])
    return f"{lead}, in {rows}: {who} {'has' if len(infinite) == 1 else 'have'} no finite estimate."


def _overlap(model: Model) -> str:
    if nearly := model.nearly_separated_rows:
        return (
            f"Separation, but for rounding, in {len(nearly):,} of {model.rows:,} rows: "
            "a fit's coefficients will grow until it stops."
        )
    given = ", in the numbers as given" if nearly is None else ""
    aliased = sum(c.estimate is Estimate.ALIASED for c in model.coefficients)
    without = f", once {plural(aliased, 'aliased column')} {_is(aliased)} left out" * (aliased > 0)
    if formula_words.is_mixed(model):
        return (
            f"No separation in the fixed part: by itself it has finite estimates{given}{without}."
        )
    return f"No separation: the maximum-likelihood estimates are finite{given}{without}."


def _is(count: int) -> str:
    return "is" if count == 1 else "are"


def _name(coefficient: Coefficient) -> str:
    level = coefficient.level
    return coefficient.term if level is None else f"{coefficient.term} (for {level})"


def scope(model: Model) -> str:
    """Which model this is, so that the signs can be read."""
    levels = model.levels
    which = ""
    if model.family is Family.MULTINOMIAL and levels:
        which = f", for each level against {levels[0]}"
    elif model.family.is_ordinal:
        which = f", for {' < '.join(levels)}, with {_ordinal_form(model.family)}"
    elif len(levels) == 2:
        which = f", for {levels[1]} against {levels[0]}"
    sizes = [plural(model.rows, "row") + (f" weighted by {model.weights}" if model.weights else "")]
    sizes += [plural(model.fixed_effects, "fixed effect")] * (model.fixed_effects > 0)
    return f"Model: {model.formula}; {model.family}{which}; {some(sizes)}."


def _ordinal_form(family: Family) -> str:
    if family is Family.CUMULATIVE:
        return "P(y ≤ k) = F(θₖ − x·β)"
    if family is Family.ADJACENT:
        return "log P(k + 1) / P(k) = x·β − θₖ"
    return "P(y = k, given y ≥ k) = F(x·βₖ)"


def coefficients(
    model: Model, most: int | None = None, rest: str = "--json has them all."
) -> Table:
    """All of them or, if there are over `most`, only so many of those that are not finite.

    The note then ends with where the `rest` are.
    """
    every, notes = model.coefficients, []
    shown = every
    if most is not None and len(every) > most:
        shown = [c for c in every if c.estimate is not Estimate.FINITE]
        shown = sorted(shown, key=lambda c: c.estimate is Estimate.ALIASED)[:most]
        left = Counter(c.estimate for c in every) - Counter(c.estimate for c in shown)
        counts = [f"{n:,} {_estimate(estimate, model)}" for estimate, n in left.items()]
        notes.append(f"Not shown: {some(counts)}." if shown else f"In all: {some(counts)}.")
        notes.append(rest)
    effects = " and fixed effects" * (model.fixed_effects > 0)
    present = {c.estimate for c in every}
    notes += [text.format(effects=effects) for e, text in _MEANINGS.items() if e in present]
    if _threshold_is_absorbed(model):
        notes.append("That is to be expected of one threshold: the fixed effects take its place.")
    by_level = any(c.level is not None for c in every)
    rows: list[list[Cell]] = [
        [Label(c.term), *[Label(c.level or "")] * by_level, _cell(c.estimate, model)] for c in shown
    ]
    return Table("Coefficients", ["term", *["level"] * by_level, "estimate"], rows, " ".join(notes))


def _threshold_is_absorbed(model: Model) -> bool:
    """Whether fixed effects, which can shift all the thresholds at once, made the last aliased."""
    if not model.family.has_thresholds or not model.fixed_effects:
        return False
    thresholds = model.coefficients[: len(model.levels) - 1]
    return any(c.estimate is Estimate.ALIASED for c in thresholds)


def _cell(estimate: Estimate, model: Model) -> Cell:
    return (Alarm if estimate.is_infinite or estimate is Estimate.IN_DOUBT else Text)(
        _estimate(estimate, model)
    )


def _estimate(estimate: Estimate, model: Model) -> str:
    if estimate is Estimate.FINITE and model.nearly_separated_rows and model.in_doubt is None:
        return "in doubt"
    return _ESTIMATES.get(estimate, estimate.value)


def details(model: Model, rest: str) -> list[str]:
    """Paragraphs on the rows, and then on what to do."""
    return [*about_rows(model, rest), *next_steps(model)]


def about_rows(model: Model, rest: str = "--tag marks them all.") -> Iterator[str]:
    """Which rows are separated, what that means, and any caveats. A cut list ends with `rest`."""

    def listed(rows: list[int], names: list[str] | None) -> str:
        text = f"{listed_rows(rows, names)}."
        return f"{text} {rest}" if is_cut(text) else text

    rows, partly = model.separated_rows, model.partly_separated_rows or []
    if rows and len(rows) < model.rows:
        yield f"Separated rows, counted from 0: {listed(rows, model.separated_names)}"
    if partly:
        who = "each separated row" if partly == rows else f"{len(partly):,} of the separated rows"
        yield (
            f"For {who}, the fit rules out only some of the other levels, or only some of the "
            "choices between levels. Those rows still inform it, so do not drop them."
        )
    elif rows and model.partly_separated_rows is not None:
        counts = model.family in (Family.POISSON, Family.LOG_BINOMIAL)
        fitted = "means tend to 0" if counts else "probabilities tend to 0 or 1"
        yield f"On the separated rows, the fitted {fitted}."
    if nearly := model.nearly_separated_rows:
        yield (
            f"But for rounding, {plural(len(nearly), 'more row' if rows else 'row')} would be "
            f"separated: {listed(nearly, model.nearly_separated_names)} Only the last digits, "
            "which a computation such as standardising or PCA leaves, make them overlap the "
            "others. Treat them as separated. scale(), poly() and bs() in the formula are exact."
        )
    yield from formula_words.about_bars(model)
    if model.family is Family.LOG_BINOMIAL and model.separation is Extent.OVERLAP:
        yield "A log-binomial maximum may still lie on the boundary, where a fitted risk is 1."
    yield from model.notes
    if model.reason and model.separation is not None:
        yield f"The separated rows are proved, but the rest is unfinished: {model.reason}."


def next_steps(model: Model) -> Iterator[str]:
    """The remedies that suit this model."""
    if not model.separated_rows:
        return
    if model.only_by_rounding:
        yield (
            "Next, look among the coefficients that are not finite for a column that was computed "
            "from the others, such as a total. Leave it out, and check again."
        )
        return
    infinite = [c for c in model.coefficients if c.estimate.is_infinite]
    decided = all(c.estimate is not Estimate.UNDECIDED for c in model.coefficients)
    steps = []
    some_rows = len(model.separated_rows) < model.rows
    if some_rows and model.partly_separated_rows == []:
        steps.append(_dropping(model, bool(infinite)))
    on_levels = any("[T." in c.term for c in infinite)
    if infinite and not (on_levels and some_rows):
        steps.append("check that no predictor restates the outcome, and consider fewer terms")
    if on_levels and some_rows and any(c.term == INTERCEPT for c in infinite):
        steps.append(
            "choose another reference, as in relevel(f, 'b'), if the separated rows are in a "
            "factor's first level: that makes every comparison with it infinite"
        )
    if on_levels:
        crossed = ", or drop an interaction" * any(":" in c.term for c in infinite)
        steps.append(f"merge the levels that are rare or have one outcome{crossed}")
    if infinite and len(model.levels) > 2:
        steps.append("merge rare levels of the outcome")
        if model.family is Family.MULTINOMIAL:
            steps[-1] += ", and make a common one the first, which all others are compared with"
    if infinite or not decided or not steps:
        method = _PENALISED.get(model.family, "a penalty or a weakly informative prior")
        if formula_words.is_mixed(model):
            method = "a weakly informative prior on the coefficients (in R, blme or brms)"
        steps.append(f"keep every row and term, and get finite estimates from {method}")
    if infinite:
        yield "Whatever a fit prints for a coefficient that is not finite is where it stopped."
    for k, step in enumerate(steps):
        yield f"{'Or' if k else 'Next,'} {step}."


def _dropping(model: Model, any_infinite: bool) -> str:
    if model.nearly_separated_rows:
        return "drop the separated rows and the nearly separated ones, and check again"
    lost = ", and the others can no longer be estimated" * any_infinite
    redundant = "and any column that they leave constant or redundant"
    if remade := formula_words.remade(model):
        return (
            f"make the model's columns from all rows, and only then drop the separated rows, "
            f"{redundant}: a fit then gives the finite estimates{lost}. Do not run the formula "
            f"on fewer rows: that would change {some(remade, MOST_NAMED)}, and so the estimates"
        )
    return f"drop the separated rows, {redundant}: the finite estimates stay the same{lost}"
