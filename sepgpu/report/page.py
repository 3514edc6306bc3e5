"""One HTML page that needs no network, from the JSON document of bench, check or parts alone."""

from base64 import b64encode
from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from sepgpu.bench import paper
from sepgpu.report import times, verdicts, words
from sepgpu.report.envelope import Document
from sepgpu.report.table import Timing
from sepgpu.report.terminal import plain

TEMPLATES = Path(__file__).with_name("templates")
MOST_LINES = 200  # of a table that lists problems


def render(document: Document) -> str:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.tests["timing"] = lambda table: isinstance(table, Timing)
    command = document["command"]
    content = _parts(document) if command == "parts" else _separability(document)
    style, script = (
        (TEMPLATES / name).read_text("utf-8") if wanted else ""
        for name, wanted in (("page.css", True), ("explorer.js", content.get("explorers")))
    )
    return templates.get_template(f"{command}.html").render(
        content,
        document=document,
        hardware=words.hardware(document),
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _separability(document: Document) -> dict[str, Any]:
    from sepgpu.report import explorer, prose

    entries, bench = document["problems"], document["command"] == "bench"
    counts = Counter(entry["verdict"] for entry in entries)
    explored = not bench or len(document["data"]["classes"]) > verdicts.MATRIX_CLASSES
    splits = document["data"]["splits"] if explored else []
    unexplained = any("core" in entry and "separation" not in entry for entry in entries)
    return {
        "headline": prose.headline(document),
        "counts": {verdict: counts[verdict] for verdict in verdicts.WORDS if counts[verdict]},
        "seconds": verdicts.seconds(document["seconds"]),
        "summary": [*prose.agreement(document), *prose.timing(document)],
        "agreed": sum(e["paper"]["verdict"] == e["verdict"] for e in entries if "paper" in e),
        "caveat": prose.NOT_YET_SAFE if unexplained else "",
        "differences": [verdicts.title(entry) for entry in prose.differences(document)],
        "undecided": [prose.verdict(e) for e in entries if e["verdict"] == "undecided"][:10],
        "tables": list(verdicts.tables(document, MOST_LINES)),
        "explorers": [(split["name"], explorer.data(document, split)) for split in splits],
        "shown": sum("evidence" in entry for entry in entries),
        "chart": times.chart(document) if bench else None,
        "phases": times.phases(document),
        "paper_hardware": paper.HARDWARE if "paper" in entries[0] else "",
    }


def _parts(document: Document) -> dict[str, Any]:
    from sepgpu.report import (
        parts_document,
        parts_drawing,
        parts_figures,
        parts_screen,
        parts_tables,
    )

    def drawn(plate: parts_figures.Plate) -> dict[str, Any]:
        png = parts_drawing.png(plate.figure)
        width, height = (
            int.from_bytes(png[k : k + 4]) * 120 // parts_drawing.DPI for k in (16, 20)
        )
        data = Markup(b64encode(png).decode())
        return {"caption": plate.caption, "data": data, "width": width, "height": height}

    labels = parts_document.classes(document)
    return {
        "headline": parts_screen.headline(document),
        "tables": list(parts_tables.tables(document)),
        "figures": [drawn(plate) for plate in parts_figures.figures(document)],
        "pictured": len(parts_document.pictured(document)),
        "class_count": len(labels),
        "classes": [
            (
                label,
                list(parts_tables.class_tables(document, label)),
                [drawn(plate) for plate in parts_figures.class_figures(document, label)],
            )
            for label in labels[:MOST_LINES]
        ],
    }
