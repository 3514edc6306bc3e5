"""The tables that set all classes side by side."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from sepgpu.documents.table import Cell, Empty, Label, Percentage, Table, Text
from sepgpu.documents.words import plural
from sepgpu.parts import essay
from sepgpu.parts.schema import METHOD_NAMES, Dependence, PartsDocument
from sepgpu.parts.tables import pieces

SIZES = (1, 2, 3, 5, 10, 20)


def overall(document: PartsDocument, by_cut: bool = True) -> Iterator[Table]:
    """The tables of all classes that fit a terminal."""
    yield _explained(document)
    for cut in document.cuts if by_cut else ():
        results = {result.label: result for result in document.select(cut=cut.name)}
        yield pieces.summary(f"Cut {cut.name}", "class", cut.parts, results, document.resamples)
    yield of_cuts(document)
    sizes = _sizes(document.results, document.components)
    if len(sizes) > 1:
        yield _stability(document, sizes[1:])
    if document.results[0].methods:
        yield _methods(document.results)


def of_correlations(document: PartsDocument) -> Iterator[Table]:
    """For each cut, all k canonical correlations of every class."""
    for cut in document.cuts:
        results = [(result.label, result) for result in document.select(cut=cut.name)]
        yield pieces.correlations(f"Every canonical correlation, {cut.name}", "class", results)


def _is_mnist(document: PartsDocument) -> bool:
    return document.data.name == "mnist"


def _mean(values: Iterable[float | None]) -> Cell:
    known = [value for value in values if value is not None]
    return pieces.number(fmean(known) if known else None)


def _explained(document: PartsDocument) -> Table:
    k = document.components
    published = essay.TABLE_1 if _is_mnist(document) and k == essay.COMPONENTS else {}
    compared = any(cut.name in published for cut in document.cuts)
    rows = []
    for cut in document.cuts:
        results = document.select(cut=cut.name)
        for side, part in enumerate(cut.parts):
            share = fmean(result.explained[side] for result in results)
            row: list[Cell] = [Label(cut.name), Text(part), Percentage(100 * share)]
            if cut.name in published:
                row.append(Percentage(published[cut.name][side]))
            elif compared:
                row.append(Empty())
            rows.append(row)
    note = ""
    if compared and document.sample != "essay":
        note = "The essay used other images: 500 of each digit."
    elif compared and document.select(cut="top-bottom"):
        note = "The essay's 54.79% is probably a misprint: its other three figures agree."
    title = f"Variance explained by {plural(k, 'component')}, mean over classes"
    header = ["cut", "part", "explained", *["essay"] * compared]
    return Table(title, header, rows, note, number=1)


def of_cuts(document: PartsDocument) -> Table:
    """A line for each cut."""
    rows = []
    for cut in document.cuts:
        results = document.select(cut=cut.name)
        rows.append(
            [
                Label(cut.name),
                _mean(result.correlations[0] for result in results),
                _mean(result.held_out_correlations[0] for result in results),
                _mean(result.r2 for result in results),
            ]
        )
    return Table("Each cut, mean over classes", ["cut", "ρ", "held-out ρ", "R²"], rows)


def _sizes(results: list[Dependence], k: int) -> list[int]:
    most = max(len(result.sweep.r2) for result in results)
    return sorted({size for size in (*SIZES, k, most) if 0 < size <= most})


def _swept(curves: Sequence[list[float]], k: int) -> Cell:
    """The mean at k, or a dash where some curve ends sooner."""
    if min(map(len, curves)) < k:
        return pieces.number(None)
    return _mean(curve[k - 1] for curve in curves)


def _stability(document: PartsDocument, sizes: list[int]) -> Table:
    by_class: dict[str, list[list[float]]] = {}
    for result in document.results:
        by_class.setdefault(result.label, []).append(result.sweep.stability)
    groups = list(by_class.items())
    if _is_mnist(document):
        for name, straight in (("curved", False), ("1, 4, 7", True)):
            curves = [
                result.sweep.stability
                for result in document.results
                if (result.label in essay.STRAIGHT_DIGITS) == straight
            ]
            if curves:
                groups.append((name, curves))
    note = "Absolute correlation with the variates at k = 1, mean over parts and cuts."
    if any(len(result.sweep.stability) < sizes[-1] for result in document.results):
        note += " A dash: too few images, or too low a rank, for that k."
    return Table(
        "Stability of the first canonical pair as k grows",
        ["class", *(f"k = {k}" for k in sizes)],
        [[Label(name), *(_swept(curves, k) for k in sizes)] for name, curves in groups],
        note,
    )


def _methods(results: list[Dependence]) -> Table:
    cuts = list(dict.fromkeys(result.cut for result in results))
    cuts = cuts if len(cuts) == 2 else []
    rows = [[Label("the training mean"), *[pieces.number(0)] * (len(cuts) + 1), Empty(), Empty()]]
    for method in results[0].methods:
        scores = [(result.cut, result.methods[method]) for result in results]
        wins = sum(r.methods[method].r2 > r.methods["linear"].r2 for r in results)
        rows.append(
            [
                Label(METHOD_NAMES[method]),
                *(_mean(score.r2 for own, score in scores if own == cut) for cut in cuts),
                _mean(score.r2 for _, score in scores),
                Empty() if method == "linear" else Text(f"{wins} of {len(results)}"),
                _mean(score.held_out_correlation for _, score in scores),
            ]
        )
    return Table(
        "Held-out pixel R² of each method, on the same rows",
        ["method", *cuts, "mean", "wins", "held-out ρ"],
        rows,
        "R² is 0 for the training mean by definition. Wins: results with R² above the linear one.",
    )
