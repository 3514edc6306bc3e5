"""How messages name columns, and show the user's own text."""

from collections.abc import Sequence
from unicodedata import normalize


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"column {j}" for j in range(count)]


def describe(name: str) -> str:
    """A column, as messages name it."""
    unnamed = name.startswith("column ") and name.removeprefix("column ").isdigit()
    return name if unnamed else f"column {quote(name)}"


def quote(text: str) -> str:
    """A piece of the user's data, on one short line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + more


def fold(name: str) -> str:
    """The same text for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(normalize("NFKC", name).casefold().split())
