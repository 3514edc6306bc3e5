"""How the reading of tables has changed, for a certificate that may rest on a misreading."""

from collections.abc import Collection
from enum import StrEnum


class TableChange(StrEnum):
    TIMES = "times and durations are now numbers, and do not wrap at 24 hours"
    DATES = "dates now count from 1970 whatever their format, and keep their time of day"
    DECLARED_MISSING = "values that haven declares missing are now missing"
    R_CLASSES = "R's columns are now read by their class, such as integer64"
    SAME_NAMES = "columns of the same name are now all read"
    HIDDEN_SHEETS = "hidden sheets are now passed over"
    EXTENSIONS = "Arrow's extension types are now read by their meaning"
    CLASS_LABELS = "a Hugging Face ClassLabel is now read by its names, and -1 is missing"


def advice(changes: Collection[str]) -> str:
    """What to add to the reason for refusing a certificate, if anything."""
    if not changes:
        return ""
    return f". If an earlier release made it, run it again: {'; '.join(sorted(changes))}"
