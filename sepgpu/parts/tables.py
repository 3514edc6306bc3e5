"""The headline and the tables of a parts analysis, from its document alone."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from sepgpu.documents.table import Cell, Empty, Interval, Label, Number, Percentage, Table, Text
from sepgpu.documents.words import plural
from sepgpu.parts import essay
from sepgpu.parts.schema import METHOD_NAMES, Dependence, PartsDocument

SIZES = (1, 2, 3, 5, 10, 20)
TIES = "Ties: components whose variances lie within a standard error, so that either is arbitrary."


def headline(document: PartsDocument) -> str:
    """One sentence on what was analysed."""
    results = document.select(cut=document.cuts[0].name)
    sample = ", the essay's sample" if document.sample == "essay" else ""
    return (
        f"{document.data.name}: {plural(sum(r.images for r in results), 'image')} of "
        f"{'×'.join(map(str, document.image_shape))} in {plural(len(results), 'class')}"
        f"{sample}; k = {document.components}. "
        f"{document.seconds:.1f} s on {document.device}, compilation included."
    )


def overall(document: PartsDocument, by_cut: bool = True) -> Iterator[Table]:
    """The tables of all classes."""
    yield _explained(document)
    for cut in document.cuts if by_cut else ():
        results = {result.label: result for result in document.select(cut=cut.name)}
        yield _results(f"Cut {cut.name}", "class", cut.parts, results, document.resamples)
    yield _cuts(document)
    sizes = _sizes(document.results, document.components)
    if len(sizes) > 1:
        yield _stability(document, sizes[1:])
    if document.results[0].methods:
        yield _methods(document.results)


def of_class(document: PartsDocument, label: str) -> Iterator[Table]:
    """The tables of one class."""
    results = document.select(label=label)
    by_cut = {result.cut: result for result in results}
    yield _results(f"Class {label}", "cut", ("first", "second"), by_cut, document.resamples)
    sizes = _sizes(results, document.components)
    rows = [[Label(r.cut), *(_swept([r.sweep.r2], k) for k in sizes)] for r in results]
    yield Table("Held-out pixel R² as k grows", ["cut", *(f"k = {k}" for k in sizes)], rows)
    if results[0].methods:
        yield _methods(results)


def _is_mnist(document: PartsDocument) -> bool:
    return document.data.name == "mnist"


def _number(value: float | None) -> Cell:
    return Empty("–") if value is None else Number(value, "z.3f")


def _mean(values: Iterable[float | None]) -> Cell:
    known = [value for value in values if value is not None]
    return _number(fmean(known) if known else None)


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


def _results(
    title: str, by: str, parts: tuple[str, str], results: dict[str, Dependence], resamples: int
) -> Table:
    """A line for each of `results`, which are keyed by their class or their cut, as `by` says."""
    rows = []
    for name, result in results.items():
        row = [Label(name), _number(result.correlations[0])]
        if resamples and result.interval and result.p_value is not None:
            low, high = (Number(end, ".3f") for end in result.interval)
            row += [Interval(low, high), Number(result.p_value, ".2g")]
        row += [_number(result.held_out_correlations[0]), _number(result.r2)]
        row += map(_ties, result.near_ties)
        rows.append(row)
    evidence = ["95% interval", "p"] if resamples else []
    header = [by, "ρ", *evidence, "held-out ρ", "R²", *(f"{part} ties" for part in parts)]
    note = f"ρ: first canonical correlation. R²: of the second part's pixels, held out. {TIES}"
    return Table(title, header, rows, note)


def _ties(components: list[int]) -> Text:
    first = " ".join(f"{j}≈{j + 1}" for j in components[:2])
    return Text(f"{first}…" if len(components) > 2 else first)


def _cuts(document: PartsDocument) -> Table:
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
        return _number(None)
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
    rows = [[Label("the training mean"), *[_number(0)] * (len(cuts) + 1), Empty(), Empty()]]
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
