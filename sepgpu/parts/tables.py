"""The tables of a parts analysis, from its document alone."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from sepgpu.documents.table import (
    Cell,
    Count,
    Empty,
    Interval,
    Label,
    Number,
    Percentage,
    Table,
    Text,
)
from sepgpu.documents.words import plural
from sepgpu.parts import essay
from sepgpu.parts.schema import METHOD_NAMES, Dependence, PartsDocument, StyleResult

SIZES = (1, 2, 3, 5, 10, 20)
MOST_TIES = 2  # in a table that must fit a terminal
TIES = "Ties: components whose variances lie within a standard error, so that either is arbitrary."


def overall(document: PartsDocument, by_cut: bool = True) -> Iterator[Table]:
    """The tables of all classes that fit a terminal."""
    yield _explained(document)
    for cut in document.cuts if by_cut else ():
        results = {result.label: result for result in document.select(cut=cut.name)}
        yield _results(f"Cut {cut.name}", "class", cut.parts, results, document.resamples)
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
        yield _correlations(f"Every canonical correlation, {cut.name}", "class", results)


def of_class(document: PartsDocument, label: str) -> Iterator[Table]:
    """The tables of one class."""
    results = document.select(label=label)
    by_cut = {result.cut: result for result in results}
    title = f"Class {label}: {plural(results[0].images, 'image')}, {results[0].held_out:,} held out"
    yield _results(title, "cut", ("first", "second"), by_cut, document.resamples)
    yield _correlations("Every canonical correlation", "cut", list(by_cut.items()))
    yield _weights(document, results)
    if document.resamples:
        limits = [[Label(result.cut), _number(result.null_95)] for result in results]
        note = "A ρ below this could well come from parts that are unrelated."
        yield Table(
            "What chance alone reaches", ["cut", "ρ that 95% of shuffles stay below"], limits, note
        )
    if results[0].methods:
        yield _methods_by_cut(results)
    styled = [
        (f"style {number}, {result.cut}", result)
        for own in document.styles
        if own.label == label
        for number, style in enumerate(own.styles, 1)
        for result in style.results
    ]
    if styled:
        yield _correlations("Every canonical correlation of each style", "style, cut", styled)
    for cut, result in zip(document.cuts, results, strict=True):
        yield _growth(result, cut.parts)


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
        ties = (_ties(own, MOST_TIES) for own in result.near_ties)
        rows.append([Label(name), *_scores(result, resamples), *ties])
    header = [by, *_score_names(resamples), *(f"{part} ties" for part in parts)]
    note = "ρ: first canonical correlation. R²: of the second part's pixels, held out. "
    note += "p: how often shuffled parts correlate as much. " * bool(resamples) + TIES
    if any(len(own) > MOST_TIES for result in results.values() for own in result.near_ties):
        note += " …: more, in --json and in each class's weights on the page."
    return Table(title, header, rows, note)


def _score_names(resamples: int) -> list[str]:
    return ["ρ", *["95% interval", "p"] * bool(resamples), "held-out ρ", "R²"]


def _scores(result: Dependence | StyleResult, resamples: int) -> list[Cell]:
    evidence: list[Cell] = [_number(None)] * 2 * bool(resamples)
    if resamples and result.interval and result.p_value is not None:
        low, high = (Number(end, ".3f") for end in result.interval)
        evidence = [Interval(low, high), Number(result.p_value, ".2g")]
    fitted, held_out = result.correlations[0], result.held_out_correlations[0]
    return [_number(fitted), *evidence, _number(held_out), _number(result.r2)]


def _ties(components: list[int], most: int | None = None) -> Text:
    shown = components[:most]
    return Text(" ".join(f"{j}≈{j + 1}" for j in shown) + "…" * (len(shown) < len(components)))


def _correlations(
    title: str, by: str, results: Sequence[tuple[str, Dependence | StyleResult]]
) -> Table:
    pairs = range(1, len(results[0][1].correlations) + 1)
    header = [by, *(f"ρ{j}" for j in pairs), *(f"held-out ρ{j}" for j in pairs)]
    rows = [
        [Label(name), *map(_number, [*result.correlations, *result.held_out_correlations])]
        for name, result in results
    ]
    note = "Each canonical pair correlates as much as it can while uncorrelated with those before."
    return Table(title, header, rows, note)


def _weights(document: PartsDocument, results: list[Dependence]) -> Table:
    rows = [
        [
            Label(cut.name),
            Text(part),
            Percentage(100 * result.explained[side]),
            *map(_number, result.weights[side]),
            _ties(result.near_ties[side]),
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
            *(_number(curve[j] if j < len(curve) else None) for curve in curves),
        ]
        for j, shares in enumerate(zip(*result.spectrum, strict=True))
    ]
    note = (
        "Under a part's name: its share of variance in component k. The rest: the analysis with k "
        "components. Stability: correlation with the variates at k = 1."
    )
    header = ["k", *parts, "ρ", "held-out ρ", "R²", "stability"]
    return Table(f"As k grows, {result.cut}", header, rows, note)


def of_styles(document: PartsDocument, by_cut: bool = True) -> Iterator[Table]:
    """How distinct each class's styles are, then their results under each cut."""
    if not document.styles:
        return
    sizes = [
        [
            Label(own.label),
            Text(", ".join(str(len(s.rows)) for s in own.styles)),
            _number(own.silhouette),
        ]
        for own in document.styles
    ]
    note = (
        "Styles come from k-means on whole images. The silhouette is near 1 where they stand "
        "apart; under about 0.25, they are slices of one continuum."
    )
    for own in document.styles:
        for number, style in enumerate(own.styles, 1):
            if style.reason:
                note += f" Class {own.label}, style {number} has no results: {style.reason}."
    yield Table(
        "Styles within each class", ["class", "images of each style", "silhouette"], sizes, note
    )
    for position in range(len(document.cuts) if by_cut else 0):
        yield _style_results(document, position)


def _style_results(document: PartsDocument, position: int) -> Table:
    cut, names = document.cuts[position].name, _score_names(document.resamples)
    rows: list[list[Cell]] = []
    for own, whole in zip(document.styles, document.select(cut=cut), strict=True):
        label = Label(own.label)
        rows.append([label, Text("all"), Count(whole.images), *_scores(whole, document.resamples)])
        for number, style in enumerate(own.styles, 1):
            scores = [_number(None)] * len(names)
            if style.results:
                scores = _scores(style.results[position], document.resamples)
            rows.append([label, Count(number), Count(len(style.rows)), *scores])
    note = (
        "Each style is analysed alone, and its R² is against its own mean image. Where ρ falls "
        "within the styles, the parts were linked partly by the style itself. Sorting saw every "
        "image whole, so these scores describe the styles, and are no test of them."
    )
    return Table(f"Styles, {cut}", ["class", "style", "images", *names], rows, note)


def _methods_by_cut(results: list[Dependence]) -> Table:
    rows = [
        [Label(METHOD_NAMES[name]), Label(r.cut), _number(s.r2), _number(s.held_out_correlation)]
        for r in results
        for name, s in r.methods.items()
    ]
    return Table(
        "Each method, on the same held-out rows", ["method", "cut", "R²", "held-out ρ"], rows
    )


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
