"""Text in formats that sepgpu does not read, which must not pass for CSV.

A table may hold code or markup in its cells, so each format is told by how its files begin.
"""

import re
from collections.abc import Sequence

from sepgpu.errors import InputError

_BEGINNINGS = {
    "PDF": r"%PDF-",
    "PostScript": r"%!PS",
    "Markdown, in a code fence": r"```",
    "RTF": r"\{\\rtf",
    "Matrix Market": r"%%MatrixMarket",
    "HTML": r"(?i)<!doctype html|<(html|head|body|table|meta|div|style)\b[^>]*>\s*[<\n.]",
    "XML": r"<[?!]|(?=(?s:.*)(</|/>))<[A-Za-z][^<>]*(>\s*<|/>|>[^,;\t\n]*</\w+>\s*(<|\Z))",
    "ARFF": r"(?i)(?:%.*\n\s*)*+@relation\b",
    "LaTeX": r"(?:%.*\n\s*)*+\\(begin|documentclass)\b",
    "SQL": r"(?i)(?:--.*\n\s*|/\*(?s:.*?)\*/;?\s*)*+"
    r"((create|drop) (table|database|schema) |insert into |pragma \w+=|begin( transaction)?;"
    r"|set [\w@]+ ?=|set names |start transaction;|lock tables |copy .* from stdin|\\restrict )",
    "a Markdown or text-art table": r"(?:.*\n){0,12}?(?=[-=:+| ]*+\n)"
    r".*(--[: ]*[+|]|[+|][: ]*--)|[┌╔┏╭]",
    "JSON that is not a list of records": r"\[\s*(\[|\"[^\"]*\"\s*[,\]]"
    r"|[-\d.eE+]+\s*,[-\d.eE+,\s]*(\]\s*(\Z|\n)|\Z))|\[\s*\]\s*\Z",
    "Python's notation, not JSON": r"\[?\s*\{\s*'",
    "TOML or INI": r"(?:[#;].*\n\s*)*+\[\[?[\w.\" -]+\]\]?\s*\n\s*[\w.\"-]+ *=",
    "YAML": r"%YAML|(?:#.*\n\s*|--- *\n\s*)*+(?:[\w-]+: *\n\s*)*+- +([\w\"' -]+:\s|[\[{-])",
    "a Git LFS pointer": r"version https://git-lfs",
}
_YAML_LINE = re.compile(r"\s*(#.*|---|- .*|[A-Za-z_\"'][\w\"' .-]*:( .*)?|\d+: .*)?")
_BRACKETS = {"[": "]", "{": "}", "(": ")"}


def refuse(start: str) -> None:
    """Refuse a file whose text begins with `start`, if it is in a known format."""
    start = start.replace("\r\n", "\n").replace("\r", "\n").lstrip()
    for name, beginning in _BEGINNINGS.items():
        if re.match(beginning, start):
            raise _refusal(name)
    lines = start.split("\n")
    if len(lines[-1]) < 40:  # perhaps cut off within its key
        lines.pop()
    if ":" in start and len(lines) > 1 and all(map(_YAML_LINE.fullmatch, lines)):
        raise _refusal("YAML")


def refuse_brackets(rows: Sequence[Sequence[str]]) -> None:
    """Refuse rows that are each a bracketed list, cut at its commas as if it were CSV."""

    def bracketed(row: Sequence[str]) -> bool:
        closing = _BRACKETS.get(row[0][:1])
        last = next(filter(None, reversed(row))).rstrip(",;")
        return closing is not None and not set(row[0]) & set(")]}") and last.endswith(closing)

    if all(map(bracketed, rows)):
        raise _refusal("a bracketed list on each line")


def _refusal(name: str) -> InputError:
    return InputError(
        f"it is {name}, which sepgpu does not read: save the table as CSV, Parquet or JSON Lines"
    )
