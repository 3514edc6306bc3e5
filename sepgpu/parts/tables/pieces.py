"""The cells and tables that classes, cuts and styles have in common."""

from collections.abc import Sequence

from sepgpu.documents.table import Cell, Empty, Interval, Label, Number, Table, Text
from sepgpu.parts.schema import Dependence, StyleResult

MOST_TIES = 2  # in a table that must fit a terminal
TIES = "Ties: components whose variances lie within a standard error, so that either is arbitrary."


def number(value: float | None) -> Cell:
    """A correlation or an R², or a dash."""
    return Empty("–") if value is None else Number(value, "z.3f")


def summary(
    title: str, by: str, parts: tuple[str, str], results: dict[str, Dependence], resamples: int
) -> Table:
    """A line for each of `results`, which are keyed by their class or their cut, as `by` says."""
    rows = []
    for name, result in results.items():
        tied = (ties(own, MOST_TIES) for own in result.near_ties)
        rows.append([Label(name), *scores(result, resamples), *tied])
    header = [by, *score_names(resamples), *(f"{part} ties" for part in parts)]
    note = "ρ: first canonical correlation. R²: of the second part's pixels, held out. "
    note += "p: how often shuffled parts correlate as much. " * bool(resamples) + TIES
    if any(len(own) > MOST_TIES for result in results.values() for own in result.near_ties):
        note += " …: more, in --json and in each class's weights on the page."
    return Table(title, header, rows, note)


def score_names(resamples: int) -> list[str]:
    """The heads of `scores`."""
    return ["ρ", *["95% interval", "p"] * bool(resamples), "held-out ρ", "R²"]


def scores(result: Dependence | StyleResult, resamples: int) -> list[Cell]:
    """The first correlation, its interval and p-value if any, and the held-out scores."""
    evidence: list[Cell] = [number(None)] * 2 * bool(resamples)
    if resamples and result.interval and result.p_value is not None:
        low, high = (Number(end, ".3f") for end in result.interval)
        evidence = [Interval(low, high), Number(result.p_value, ".2g")]
    fitted, held_out = result.correlations[0], result.held_out_correlations[0]
    return [number(fitted), *evidence, number(held_out), number(result.r2)]


def ties(components: list[int], most: int | None = None) -> Text:
    """The first near ties, such as 2≈3."""
    shown = components[:most]
    return Text(" ".join(f"{j}≈{j + 1}" for j in shown) + "…" * (len(shown) < len(components)))


def correlations(
    title: str, by: str, results: Sequence[tuple[str, Dependence | StyleResult]]
) -> Table:
    """All k canonical correlations of each named result, fitted and held out."""
    rows = [
        [Label(name), Text(images), *map(number, values)]
        for name, result in results
        for images, values in (
            ("fitted", result.correlations),
            ("held out", result.held_out_correlations),
        )
    ]
    pairs = (f"ρ{j + 1}" for j in range(len(results[0][1].correlations)))
    note = "Each canonical pair correlates as much as it can while uncorrelated with those before."
    return Table(title, [by, "images", *pairs], rows, note)
