"""A model's results on the terminal, on the page and as files."""

from typing import Any

from sepgpu.engine.analyses.analysis import MOST_LISTED, listed_rows
from sepgpu.models import words
from sepgpu.models.schema import MOST_NAMES, ModelDocument
from sepgpu.report import terminal

MOST_LINES = 30  # of coefficients on the terminal and at the top of the page,
MOST_ON_PAGE = 2000  # and further down


def show(document: ModelDocument) -> None:
    """Print the finding, the coefficients, the rows and the next step."""
    model = document.model
    terminal.say(words.headline(model), "bold")
    terminal.say(words.scope(model))
    terminal.say()
    if model.separation is None:
        return
    table = words.coefficients(model, MOST_LINES)
    if table.rows:
        terminal.table(table)
    elif table.note:
        terminal.say(f"Coefficients. {table.note}")
    for paragraph in words.about_rows(model):
        terminal.say(paragraph)
    if steps := list(words.next_steps(model)):
        terminal.say()
    for step in steps:
        terminal.say(step)


def page_content(document: ModelDocument) -> dict[str, Any]:
    """The variables of the template of `model`."""
    model = document.model
    is_long = len(model.coefficients) > MOST_LINES
    lists = (
        ("Separated rows", model.separated_rows, model.separated_names),
        ("Nearly separated rows", model.nearly_separated_rows, model.nearly_separated_names),
    )
    return {
        "headline": words.headline(model),
        "described": words.scope(model),
        "table": words.coefficients(model, MOST_LINES, "A longer table is below."),
        "long_table": words.coefficients(model, MOST_ON_PAGE) if is_long else None,
        "about_rows": list(words.about_rows(model)),
        "next_steps": list(words.next_steps(model)),
        "row_lists": [
            (title, len(rows), _named(rows[:MOST_NAMES], names or []))
            for title, rows, names in lists
            if rows and len(rows) > MOST_LISTED
        ],
    }


def _named(rows: list[int], names: list[str]) -> list[str]:
    return [listed_rows([row], names[k : k + 1]) for k, row in enumerate(rows)]
