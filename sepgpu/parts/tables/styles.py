"""The tables of the styles within each class."""

from collections import defaultdict
from collections.abc import Iterator

from sepgpu.documents.table import (
    Cell,
    Count,
    Label,
    Table,
    Text,
)
from sepgpu.documents.words import is_cut, some
from sepgpu.parts.schema import PartsDocument
from sepgpu.parts.tables import pieces


def of_styles(document: PartsDocument, by_cut: bool = True) -> Iterator[Table]:
    """How distinct each class's styles are, then their results under each cut."""
    if not document.styles:
        return
    yield _style_sizes(document)
    for position in range(len(document.cuts) if by_cut else 0):
        yield _style_results(document, position)


def _style_sizes(document: PartsDocument) -> Table:
    rows, refused = [], defaultdict(list)
    for own in document.styles:
        sizes = ", ".join(str(len(style.rows)) for style in own.styles)
        rows.append([Label(own.label), Text(sizes), pieces.number(own.silhouette)])
        for number, style in enumerate(own.styles, 1):
            if style.reason:
                refused[style.reason].append(f"style {number} of class {own.label}")
    note = (
        "Styles come from k-means on whole images. The silhouette is near 1 where they stand "
        "apart; under about 0.25, they are slices of one continuum."
    )
    for reason, styles in refused.items():
        rest = " (--json marks them all)" * is_cut(some(styles))
        note += f" No results for {some(styles)}{rest}: {reason}."
    header = ["class", "images of each style", "silhouette"]
    return Table("Styles within each class", header, rows, note)


def _style_results(document: PartsDocument, position: int) -> Table:
    cut, names = document.cuts[position].name, pieces.score_names(document.resamples)
    rows: list[list[Cell]] = []
    for own, whole in zip(document.styles, document.select(cut=cut), strict=True):
        label = Label(own.label)
        rows.append(
            [label, Text("all"), Count(whole.images), *pieces.scores(whole, document.resamples)]
        )
        for number, style in enumerate(own.styles, 1):
            scores = [pieces.number(None)] * len(names)
            if style.results:
                scores = pieces.scores(style.results[position], document.resamples)
            rows.append([label, Count(number), Count(len(style.rows)), *scores])
    note = (
        "Each style is analysed alone, and its R² is against its own mean image. Where ρ falls "
        "within the styles, the parts were linked partly by the style itself. Sorting saw every "
        "image whole, so these scores describe the styles, and are no test of them."
    )
    return Table(f"Styles, {cut}", ["class", "style", "images", *names], rows, note)
