"""A model's results on the terminal, on the page and as files."""

from typing import Any

from sepgpu.models import words
from sepgpu.models.schema import ModelDocument
from sepgpu.report import terminal

MOST_LINES = 30  # of coefficients on the terminal,
MOST_ON_PAGE = 2000  # and of coefficients or rows on the page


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
    return {
        "headline": words.headline(model),
        "described": words.scope(model),
        "table": words.coefficients(model, MOST_ON_PAGE),
        "about_rows": list(words.about_rows(model)),
        "next_steps": list(words.next_steps(model)),
        "most_rows": MOST_ON_PAGE,
    }
