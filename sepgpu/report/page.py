"""One HTML page that needs no network, from the JSON document of bench, check or parts alone."""

import struct
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from msgspec import to_builtins

from sepgpu.bench import paper
from sepgpu.documents.table import Alarm, Cell, Label, Table, seconds
from sepgpu.documents.words import capitalised, plain
from sepgpu.engine.findings import Verdict
from sepgpu.models.schema import ModelDocument
from sepgpu.parts.schema import PartsDocument
from sepgpu.probes.schema import ProbeDocument
from sepgpu.report import (
    comparison,
    degrees,
    explorer,
    held_out,
    model,
    probes,
    prose,
    suspects,
    times,
    verdicts,
)
from sepgpu.report.saved import AnyDocument
from sepgpu.report.schema import Document, Entry

if TYPE_CHECKING:
    from sepgpu.parts.figures import Plate

TEMPLATES = Path(__file__).with_name("templates")
MOST_LINES = 200  # of a table that lists problems
SCREEN_DPI = 120  # the scale at which a figure is shown


class Card(NamedTuple):
    """A problem that has no cell in the explorer."""

    heading: str
    verdict: Verdict
    sentences: list[str]
    core: Table | None
    quasi: bool = False
    only_by_rounding: bool = False


class EmbeddedFigure(NamedTuple):
    """A figure as PNG in base 64, and its size on the page."""

    caption: str
    data: Markup
    width: int
    height: int


def render(document: AnyDocument) -> str:
    content = _VARIABLES[type(document)](document)
    style = (TEMPLATES / "page.css").read_text("utf-8")
    scripts = ("finder.js", "explorer.js") if content.get("explorers") else ()
    script = "".join((TEMPLATES / name).read_text("utf-8") for name in scripts)
    template = _templates().get_template(f"{document.command}.html")
    return template.render(
        content,
        document=document,
        style=Markup(style),
        script=Markup(script),
        script_hash=_hash(script),
    )


def _hash(script: str) -> str:
    return b64encode(sha256(script.encode()).digest()).decode()


def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.tests["alarm"] = lambda cell: isinstance(cell, Alarm)
    templates.tests["label"] = lambda cell: isinstance(cell, Label)
    templates.tests["verdict"] = lambda cell: isinstance(cell, verdicts.VerdictCell)
    templates.filters |= {"letter": verdicts.letter, "seconds": seconds, "capital": capitalised}
    printing = (TEMPLATES / "printing.js").read_text("utf-8")
    templates.globals |= {"printing": Markup(printing), "printing_hash": _hash(printing)}
    return templates


def _printable(value: object) -> object:
    return plain(str(value)) if type(value) is str or isinstance(value, Cell) else value


def _separability(document: Document) -> dict[str, Any]:
    """The variables of the templates of `bench` and `check`."""
    entries, bench = document.problems, document.command == "bench"
    counts = Counter(entry.verdict for entry in entries)
    explored = not bench or len(document.data.classes) > verdicts.MATRIX_CLASSES
    explorers = [
        (split.name, to_builtins(one))
        for split in (document.data.splits if explored else ())
        for one in explorer.explorers(document, split)
    ]
    return {
        "headline": prose.headline(document),
        "counts": {verdict: counts[verdict] for verdict in Verdict if counts[verdict]},
        "quasi": sum(entry.quasi for entry in entries),
        "rounded": sum(bool(entry.only_by_rounding) for entry in entries),
        "summary": [*prose.agreement(document), *prose.timing(document)],
        "as_in_paper": prose.as_in_paper(document),
        "paper": (comparison.PAPER_TITLE, comparison.PAPER_ARXIV, paper.HARDWARE),
        "contenders": comparison.contenders(document) if bench else [],
        "uncompared": list(prose.uncompared(document)),
        "luck": degrees.luck(document),
        "caveat": prose.caveat(document),
        "differences": [entry.heading for entry in prose.differences(document)],
        "undecided": list(prose.undecided(entries)),
        "cards": [_card(entry, document) for entry in document.others()],
        "tables": list(verdicts.tables(document, MOST_LINES)),
        "rankings": list(degrees.rankings(document, MOST_LINES)),
        "test_tables": held_out.tables(document, MOST_LINES),
        "suspect_tables": suspects.tables(document, 1000),
        "suspect_pictures": suspects.pictured(document),
        "explorers": explorers,
        "illustrable": sum(entry.decided and entry.two_sided for entry in entries),
        "illustrated": sum(entry.evidence is not None for entry in entries),
        "chart": times.chart(document) if bench else None,
        "phases": times.phases(document),
    }


def _card(entry: Entry, document: Document) -> Card:
    sentences = [capitalised(prose.outcome(entry)), *prose.details(entry, document)]
    core, rounded = prose.core_table(entry), bool(entry.only_by_rounding)
    return Card(entry.heading, entry.verdict, sentences, core, entry.quasi, rounded)


def _parts(document: PartsDocument) -> dict[str, Any]:
    """The variables of the template of `parts`."""
    from sepgpu.parts import figures, tables
    from sepgpu.parts import prose as words

    labels = document.classes
    sections = [
        (
            label,
            list(tables.of_class(document, label)),
            [_embedded(plate) for plate in figures.of_class(document, label)],
        )
        for label in labels[:MOST_LINES]
    ]
    cuts = tables.of_cuts(document)
    overall = [*tables.overall(document), *tables.of_correlations(document)]
    return {
        "headline": words.headline(document),
        "words": words,
        "cuts": cuts,
        "tables": [table for table in overall if table.title != cuts.title],
        "style_tables": list(tables.of_styles(document)),
        "figures": [_embedded(plate) for plate in figures.overall(document)],
        "style_figures": [_embedded(plate) for plate in figures.of_styles(document)],
        "classes": sections,
    }


def _embedded(plate: "Plate") -> EmbeddedFigure:
    from sepgpu.parts import drawing

    png = drawing.png(plate.figure)
    dots = struct.unpack_from(">II", png, 16)  # a PNG's header has its width and height here
    width, height = (count * SCREEN_DPI // drawing.DPI for count in dots)
    return EmbeddedFigure(plate.caption, Markup(b64encode(png).decode()), width, height)


_VARIABLES: dict[type, Callable[[Any], dict[str, Any]]] = {
    Document: _separability,
    ModelDocument: model.page_content,
    PartsDocument: _parts,
    ProbeDocument: probes.variables,
}
