"""Wording that the reports of every command share."""

import re
from collections.abc import Sequence


def plain(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending * (count != 1)}"


def some(items: Sequence[object], most: int = 15) -> str:
    """A list in words: "1, 2 and 3", or "1, 2 and 8 more"."""
    shown = [str(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def is_cut(text: str) -> bool:
    """Whether the text holds a list that `some` cut short."""
    return re.search(r" and [\d,]+ more(?! \w)", text) is not None


def capitalised(text: str) -> str:
    """The text with a capital first letter, and the others as they are."""
    return text[:1].upper() + text[1:]
