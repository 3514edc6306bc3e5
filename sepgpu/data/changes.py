"""What this release reads otherwise than earlier ones, which their certificates may rest on."""

import re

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
