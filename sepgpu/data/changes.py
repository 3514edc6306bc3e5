"""What this release reads otherwise than earlier ones, which what they saved may rest on."""

import re
from collections.abc import Iterable, Sequence

from sepgpu.data.written_times import is_surely_time

REVISION = 2  # of the reading, as results record it. Those that lack it have the first.
TIMES = "times, which were read as categories"

# By a pattern in the file's name, and in the formula.
_IN_FILES = {
    r"\.(sav|zsav|por|sas7bdat|xpt|dta)": "times, durations or value labels",
    r"\.(rds|rda|rdata)": "R's ordered factors, declared missing values or other classes",
    r"\.xls[xm]": "a workbook's times, durations or hidden sheets",
    r"\.parquet": "Arrow's extension types or Hugging Face's class labels",
}
_IN_FORMULAS = {
    r"[<>]|[=!]=|%in% *c\(|\b(cut|pmin|pmax)\(": "comparisons with a column",
    r"\brelevel\(": "a number as relevel's reference",
    r"\b(bs|mean|sd)\(": "means and knots, which now come from the rows before any are dropped",
    r"\w:\w": "an interaction without its lower terms, which now spans what R's does",
    r"\blog(2|10|1p)?\(": "logarithms",
    r"~[^(]*\|": "the bar in a formula",
}
_IN_TAGS = {  # by how a notice of that release begins
    "Dropped": "tags, as any one unknown tag dropped its row; each now keeps its own known rows",
    "Left out, being on every row": "tags, as it left out constant ones; each now has a result",
}


def advice(file_name: str, formula: str | None = None) -> str:
    """For an earlier release's certificate that does not fit: the likely cause, and the remedy."""
    causes = in_file(file_name)
    if formula is not None:
        causes += in_formula(formula)
        causes = causes or ["ordered factors, or proportions with two values"]
    likely = f", here most likely for {'; or for '.join(causes)}" if causes else ""
    return (
        f"the reading has changed in this release{likely} (see the changelog, CHANGELOG.md). "
        f"Run the {'check' if formula is None else 'model'} again for a new certificate"
    )


def in_formula(formula: str) -> list[str]:
    """What has changed in the reading of formulas like this one."""
    return [what for pattern, what in _IN_FORMULAS.items() if re.search(pattern, formula)]


def in_file(name: str) -> list[str]:
    """What has changed in the reading of files of this kind."""
    return [what for end, what in _IN_FILES.items() if re.search(end + r"(\.gz)?$", name.lower())]


def in_notices(notices: Sequence[str], has_tags: bool) -> list[str]:
    """What has changed in a reading of which an earlier release gave these notices."""
    coded = " ".join(notice.partition(" is one-hot coded, ")[2] for notice in notices)
    causes = [TIMES] * any(map(is_surely_time, re.findall(r"'([^']*)'", coded)))
    for start, what in _IN_TAGS.items():
        if has_tags and any(notice.startswith(start) for notice in notices):
            causes.append(what)
    return causes


def in_columns(names: Iterable[str]) -> list[str]:
    """What has changed in a reading that made these columns, such as `start=09:30`."""
    return [TIMES] * any(is_surely_time(name.rpartition("=")[2]) for name in names)
