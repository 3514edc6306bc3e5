"""The figures of a parts analysis, from its JSON document alone."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from msgspec.structs import replace

from sepgpu.documents.thumbnails import Thumbnails, restore
from sepgpu.documents.words import plural
from sepgpu.parts import drawing as draw
from sepgpu.parts.drawing import BLUE, GREEN, GREY, ORANGE, PINK, text
from sepgpu.parts.schema import METHOD_NAMES, MOST_CUTS, CutEntry, Dependence, PartsDocument, Style

PictureKind = Literal["originals", "completed", "components", "heat"]

SAMPLES = 4
STYLES_A_SHEET = 10
HEAT = (
    "The first canonical pair's weights on the raw scores, mapped back to pixels. Ink in the red "
    "areas of one part goes with ink in the red areas of the other. Blue is negative. Colour "
    "images show each pixel's strongest channel."
)


class Plate(NamedTuple):
    """`name` is safe as a file's name, and `caption` is plain text."""

    name: str
    caption: str
    figure: Figure


def overall(document: PartsDocument) -> Iterator[Plate]:
    """The overall figures. Of many cuts, as in a sweep, the first few are shown in detail."""
    names, cuts = _names(document), document.cuts
    shown = [replace(r, label=names[r.label]) for r in document.results if r.label in names]
    some = replace(document, results=shown)
    detailed = cuts[:MOST_CUTS]
    yield _samples(some)
    yield _cuts(some)
    yield _scree(some, detailed)
    for size in dict.fromkeys((1, document.components)):
        yield _heat_maps(some, size)
    for number, cut in enumerate(detailed, 1):
        results, suffix = some.select(cut=cut.name), _slug(number, cut.name)
        yield _eigen_images(results, cut, f"eigen-images-{suffix}")
        yield _weights(results, cut, f"weights-{suffix}")
        yield _reconstructions(results, cut, f"reconstructions-{suffix}")
    yield _correlations(some, detailed)
    if any(len(result.sweep.r2) > 1 for result in shown):
        yield _sweeps(some)
    if sum(cut.angle is not None for cut in cuts) > 1:
        yield _angles(some)
    if document.results[0].methods:
        yield _methods(some, detailed)


def of_class(document: PartsDocument, label: str) -> Iterator[Plate]:
    """One class's figures, or none for a class that is not `pictured`."""
    if label not in (names := _names(document)):
        return
    title = f"Class {text(names[label])}"
    name, k = f"class-{_slug(document.classes.index(label), label)}", document.components
    patterns, completions = [], []
    for cut, result in zip(document.cuts, document.select(label=label), strict=True):
        weights = [*_images(result, "components"), None, *_images(result, "heat")[: min(k, 2)]]
        row = [None if image is None else draw.signed(image) for image in weights]
        patterns.append((text(cut.name), row, _mask(cut)))
        row = [draw.photo(image) for image in _images(result, "completed")]
        completions.append((text(cut.name), row, _mask(cut)))
    columns = [f"PC {j + 1}" for j in range(len(_images(result, "components")))]
    columns += ["", *(f"CCA, k={size}" for size in dict.fromkeys((1, k)))]
    yield Plate(
        f"{name}-patterns",
        f"Class {label}: each part's principal components, then the heat maps. {HEAT}",
        draw.sheet(f"{title}: eigen-images and heat maps", columns, patterns, True),
    )
    originals = [draw.photo(image) for image in _images(result, "originals")]
    rows: list[Any] = [("original", originals, None), *completions]
    yield Plate(
        f"{name}-reconstructions",
        f"Class {label}: held-out images, and each with its second part predicted from its first.",
        draw.sheet(f"{title}: held-out images, completed", [""] * len(originals), rows),
    )


def _names(document: PartsDocument) -> dict[str, str]:
    """What figures call each pictured class. A number leads a label that the font cannot draw."""
    return {
        label: label if all(map(draw.has_glyph, label)) else f"#{number} {label}"
        for number, label in enumerate(document.pictured, 1)
    }


def _slug(number: int, name: str) -> str:
    """The number keeps apart names that differ only in what a file's name cannot hold."""
    return "-".join([f"{number:02}", *re.findall(r"[a-z0-9]+", name.lower())])[:40]


def _thumbnails(result: Dependence, kind: PictureKind) -> Thumbnails:
    return getattr(result.pictures, kind)


def _images(result: Dependence, kind: PictureKind) -> draw.Image:
    return restore(_thumbnails(result, kind))


def _mask(cut: CutEntry) -> draw.Image:
    return restore(cut.mask)[0]


def _across(results: list[Dependence], kind: PictureKind, index: int) -> list[draw.Image | None]:
    """One picture from each result, or `None` where it has too few."""
    colour = draw.signed if kind in ("components", "heat") else draw.photo
    stacks = [_images(result, kind) for result in results]
    return [colour(stack[index]) if index < len(stack) else None for stack in stacks]


def _count(results: list[Dependence], kind: PictureKind) -> int:
    return max(_thumbnails(result, kind).shape[0] for result in results)


def _samples(document: PartsDocument) -> Plate:
    results = document.select(cut=document.cuts[0].name)
    count = min(SAMPLES, _count(results, "originals"))
    rows = [("", _across(results, "originals", i), None) for i in range(count)]
    figure = draw.sheet("Sample images of each class", document.classes, rows)
    return Plate("samples", "Some of each class's held-out images.", figure)


def _cuts(document: PartsDocument) -> Plate:
    cuts = document.cuts
    examples = [_images(r, "originals")[0] for r in document.select(cut=cuts[0].name)]
    rows = [(text(c.name), [draw.tinted(e, _mask(c)) for e in examples], None) for c in cuts]
    figure = draw.sheet("The cuts: blue is given, orange is predicted", document.classes, rows)
    return Plate("cuts", "The first part, in blue, predicts the second, in orange.", figure)


def _heat_maps(document: PartsDocument, size: int) -> Plate:
    rows = [
        (text(c.name), _across(document.select(cut=c.name), "heat", int(size > 1)), _mask(c))
        for c in document.cuts
    ]
    figure = draw.sheet(f"First canonical pair, k = {size}", document.classes, rows, scale=True)
    return Plate(f"heat-maps-k{size}", f"k = {size}. {HEAT}", figure)


def _eigen_images(results: list[Dependence], cut: CutEntry, name: str) -> Plate:
    count, labels = _count(results, "components"), [result.label for result in results]
    rows = [(f"PC {j + 1}", _across(results, "components", j), _mask(cut)) for j in range(count)]
    return Plate(
        name,
        f"Cut {cut.name}: each part's principal components, fitted apart and drawn together.",
        draw.sheet(f"Eigen-images, {text(cut.name)}", labels, rows, scale=True),
    )


def _reconstructions(results: list[Dependence], cut: CutEntry, name: str) -> Plate:
    rows: list[Any] = []
    for i in range(min(2, _count(results, "originals"))):
        rows.append(("original", _across(results, "originals", i), None))
        rows.append(("completed", _across(results, "completed", i), _mask(cut)))
    given, predicted = cut.parts
    title = f"Reconstructions, {text(cut.name)}: {predicted} predicted from {given}"
    return Plate(
        name,
        f"Cut {cut.name}: each class's first held-out images, and their linear completions.",
        draw.sheet(title, [result.label for result in results], rows),
    )


def of_styles(document: PartsDocument) -> Iterator[Plate]:
    """A row for each style, on sheets that keep a class's styles together."""
    names, cuts = _names(document), document.cuts[:MOST_CUTS]
    drawn = [own for own in document.styles if own.label in names]
    if not (stored := [style.pictures for own in drawn for style in own.styles if style.pictures]):
        return
    width = max(pictures.shape[0] for pictures in stored)
    columns = ["mean", *["typical"] * (width - 1), *(cut.name for cut in cuts)]
    masks: draw.Masks = [*[None] * width, *map(_mask, cuts)]
    step = max(1, STYLES_A_SHEET // max(len(own.styles) for own in drawn))
    caption = (
        "Each style's mean image and its most typical ones, then its own heat map for each cut, "
        f"with k = {document.components}. Red is positive, and blue negative."
    )
    for sheet, start in enumerate(range(0, len(drawn), step), 1):
        rows = [
            (
                f"{text(names[own.label])}, style {number}\n{plural(len(style.rows), 'image')}",
                _style_images(style, width, len(cuts)),
                masks,
            )
            for own in drawn[start : start + step]
            for number, style in enumerate(own.styles, 1)
            if style.pictures
        ]
        if rows:
            figure = draw.sheet("Styles within each class", columns, rows, scale=True)
            yield Plate(f"styles-{sheet:02}", caption, figure)


def _style_images(style: Style, width: int, cuts: int) -> list[draw.Image | None]:
    assert style.pictures is not None
    photos = [draw.photo(image) for image in restore(style.pictures)]
    heat = [draw.signed(restore(r.heat)[-1]) if r.heat else None for r in style.results[:cuts]]
    return [*photos, *[None] * (width - len(photos)), *heat]


def _scree(document: PartsDocument, cuts: list[CutEntry]) -> Plate:
    parts = [(cut, side) for cut in cuts for side in (0, 1)]
    names = [f"{text(cut.name)}: {cut.parts[side]}" for cut, side in parts]
    figure, grid = draw.panels("Scree plots", names, "component", "share of variance", (2.4, 2.7))
    for axes, (cut, side) in zip(grid, parts, strict=True):
        spectra = np.array([r.spectrum[side] for r in document.select(cut=cut.name)])
        sizes, k = np.arange(spectra.shape[1]) + 1, document.components
        axes.plot(sizes, spectra.T, color=BLUE, alpha=0.25, linewidth=0.7)
        axes.plot(sizes, spectra.cumsum(1).T, color=ORANGE, alpha=0.35, linewidth=0.7)
        axes.plot(sizes, spectra.cumsum(1).mean(0), ".-", color=ORANGE, label="cumulative")
        axes.plot(sizes, spectra.mean(0), ".-", color=BLUE, label="each")
        axes.axvline(k, color=GREY, linestyle=":", linewidth=1, label=f"k = {k}")
        axes.set_ylim(0, 1)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    draw.legend(figure, grid[0])
    caption = "Each part's variance by component. Thin lines are classes, and dots their mean."
    return Plate("scree", caption, figure)


def _weights(results: list[Dependence], cut: CutEntry, name: str) -> Plate:
    gap = "\n" if max(len(r.label) for r in results) > 8 else "  "
    names = [f"{text(r.label)}{gap}(ρ = {r.correlations[0]:.2f})" for r in results]
    title = f"Weights of the first canonical pair, {text(cut.name)}"
    figure, grid = draw.panels(title, names, "component", "weight", (2, 1.8), most=5)
    for axes, result in zip(grid, results, strict=True):
        for weights, part, shift, colour in zip(
            result.weights, cut.parts, (0.8, 1.2), (BLUE, ORANGE), strict=True
        ):
            axes.bar(np.arange(len(weights)) + shift, weights, 0.4, color=colour, label=part)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set_ylim(-1.05, 1.05)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    draw.legend(figure, grid[0])
    caption = f"Cut {cut.name}: the weights on standardised scores, each part's of unit length."
    return Plate(name, caption, figure)


def _by_class(
    document: PartsDocument, cuts: list[CutEntry], title: str, y: str
) -> tuple[Figure, list[Any]]:
    labels, names = [text(label) for label in document.classes], [text(c.name) for c in cuts]
    longest = max(map(len, labels))
    width, height = max(3, 0.33 * len(labels) + 0.9), 3 + 0.04 * longest
    figure, grid = draw.panels(
        title, names, "class", y, (width, height), most=3 if width < 5 else 2
    )
    slant = {"rotation": 40, "ha": "right"} if longest > 3 else {}
    for axes in grid:
        axes.set_xticks(range(len(labels)), labels, **slant)
        axes.set_xlim(-0.6, len(labels) - 0.4)
    return figure, grid


def _correlations(document: PartsDocument, cuts: list[CutEntry]) -> Plate:
    figure, grid = _by_class(document, cuts, "First canonical correlation", "correlation")
    for axes, cut in zip(grid, cuts, strict=True):
        results = document.select(cut=cut.name)
        x = np.arange(len(results))
        held_out = np.array([r.held_out_correlations[0] for r in results], float)
        axes.plot(x - 0.12, [r.correlations[0] for r in results], "o", color=BLUE, label="fitted")
        axes.plot(x + 0.18, held_out, "D", color=ORANGE, markersize=5, label="held out")
        if document.resamples:
            low, high = np.array([r.interval for r in results]).T
            axes.vlines(x - 0.12, low, high, color=BLUE, label="95% interval")
            null = [r.null_95 for r in results]
            axes.hlines(null, x - 0.35, x + 0.35, color=GREY, label="95% of shuffles\nlie below")
    grid[0].set_ylim(min(0, grid[0].get_ylim()[0]), 1.02)
    draw.legend(figure, grid[0])
    caption = "Fitted on all of a class's images, and fitted on nine tenths but scored on the rest."
    return Plate("correlations", caption, figure)


def _sweeps(document: PartsDocument) -> Plate:
    fields = {
        "stability": "stability: correlation with k = 1",
        "held_out_correlation": "held-out canonical correlation",
        "r2": "held-out pixel R²",
    }
    figure, grid = draw.panels("As k grows", list(fields.values()), "components, k", "", (3.1, 2.9))
    for axes, field in zip(grid, fields, strict=True):
        for i, label in enumerate(document.classes):
            curves = [getattr(result.sweep, field) for result in document.select(label=label)]
            mean = np.array(list(zip(*curves, strict=False)), float).mean(1)
            axes.plot(np.arange(len(mean)) + 1, mean, label=text(label), **draw.line_style(i))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    draw.legend(figure, grid[0], "class")
    return Plate("sweep", "The analysis repeated for each k, as a mean over the cuts.", figure)


def _angles(document: PartsDocument) -> Plate:
    turns = sorted((cut.angle, cut.name) for cut in document.cuts if cut.angle is not None)
    names = ["first canonical correlation", "held-out pixel R²"]
    x = "degrees (0: top-bottom, 90: left-right)"
    figure, grid = draw.panels("As the cut turns", names, x, "", (4, 3))
    angles = [angle for angle, _ in turns]
    for i, label in enumerate(document.classes):
        results = [document.select(name, label)[0] for _, name in turns]
        style = {"label": text(label), **draw.line_style(i)}
        grid[0].plot(angles, [r.correlations[0] for r in results], **style)
        grid[1].plot(angles, [r.r2 for r in results], **style)
    grid[0].xaxis.set_major_locator(MaxNLocator(7, steps=[1.5, 3, 4.5, 9]))
    draw.legend(figure, grid[0], "class")
    return Plate("angles", "A straight cut through the centre, turned anticlockwise.", figure)


def _methods(document: PartsDocument, cuts: list[CutEntry]) -> Plate:
    figure, grid = _by_class(document, cuts, "Methods compared", "held-out pixel R²")
    colours = dict(zip(METHOD_NAMES, (BLUE, ORANGE, PINK, GREEN), strict=True))
    methods = list(document.results[0].methods)
    for axes, cut in zip(grid, cuts, strict=True):
        results, width = document.select(cut=cut.name), 0.8 / len(methods)
        for i, method in enumerate(methods):
            x = np.arange(len(results)) - 0.4 + (i + 0.5) * width
            scores = [result.methods[method].r2 for result in results]
            axes.bar(x, scores, width, color=colours[method], label=METHOD_NAMES[method])
        axes.axhline(0, color=GREY, linewidth=0.6)
    draw.legend(figure, grid[0])
    return Plate("methods", "R² on the same held-out rows. The training mean scores 0.", figure)
