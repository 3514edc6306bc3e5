"""The tables of one class."""

from collections.abc import Iterator

from sepgpu.documents.table import Count, Label, Percentage, Table, Text
from sepgpu.documents.words import plural
from sepgpu.parts.schema import METHOD_NAMES, Dependence, PartsDocument, StyleResult
from sepgpu.parts.tables import pieces


def of_class(document: PartsDocument, label: str) -> Iterator[Table]:
    """All that the document holds of one class, but for its pictures."""
    results = document.select(label=label)
    by_cut = {result.cut: result for result in results}
    title = f"Class {label}: {plural(results[0].images, 'image')}, {results[0].held_out:,} held out"
    yield pieces.summary(title, "cut", ("first", "second"), by_cut, document.resamples)
    yield pieces.correlations("Every canonical correlation", "cut", list(by_cut.items()))
    yield _weights(document, results)
    if document.resamples:
        yield _chance(results)
    if results[0].methods:
        yield _methods_by_cut(results)
    if styled := _styled(document, label):
        yield pieces.correlations("Every canonical correlation of each style", "style, cut", styled)
    for cut, result in zip(document.cuts, results, strict=True):
        yield _growth(result, cut.parts)


def _chance(results: list[Dependence]) -> Table:
    rows = [[Label(result.cut), pieces.number(result.null_95)] for result in results]
    note = "A ρ below this could well come from parts that are unrelated."
    header = ["cut", "ρ that 95% of shuffles stay below"]
    return Table("What chance alone reaches", header, rows, note)


def _styled(document: PartsDocument, label: str) -> list[tuple[str, StyleResult]]:
    return [
        (f"style {number}, {result.cut}", result)
        for own in document.styles
        if own.label == label
        for number, style in enumerate(own.styles, 1)
        for result in style.results
    ]


def _weights(document: PartsDocument, results: list[Dependence]) -> Table:
    rows = [
        [
            Label(cut.name),
            Text(part),
            Percentage(100 * result.explained[side]),
            *map(pieces.number, result.weights[side]),
            pieces.ties(result.near_ties[side]),
        ]
        for cut, result in zip(document.cuts, results, strict=True)
        for side, part in enumerate(cut.parts)
    ]
    components = (f"PC {j + 1}" for j in range(document.components))
    note = "Explained: the part's variance in k components. Weights are on standardised scores."
    header = ["cut", "part", "explained", *components, "ties"]
    return Table("Weights of the first canonical pair", header, rows, note)


def _growth(result: Dependence, parts: tuple[str, str]) -> Table:
    sweep = result.sweep
    curves = (sweep.correlation, sweep.held_out_correlation, sweep.r2, sweep.stability)
    rows = [
        [
            Count(j + 1),
            *(Percentage(100 * share) for share in shares),
            *(pieces.number(curve[j] if j < len(curve) else None) for curve in curves),
        ]
        for j, shares in enumerate(zip(*result.spectrum, strict=True))
    ]
    note = (
        "Under a part's name: its share of variance in component k. The rest: the analysis with k "
        "components. Stability: correlation with the variates at k = 1."
    )
    header = ["k", *parts, "ρ", "held-out ρ", "R²", "stability"]
    return Table(f"As k grows, {result.cut}", header, rows, note)


def _methods_by_cut(results: list[Dependence]) -> Table:
    rows = [
        [
            Label(METHOD_NAMES[name]),
            Label(r.cut),
            pieces.number(s.r2),
            pieces.number(s.held_out_correlation),
        ]
        for r in results
        for name, s in r.methods.items()
    ]
    return Table(
        "Each method, on the same held-out rows", ["method", "cut", "R²", "held-out ρ"], rows
    )
