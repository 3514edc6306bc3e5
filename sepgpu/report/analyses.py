"""The fields and the sentences of the analyses, each of which declares its own."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from sepgpu.engine.analyses import ANALYSES
from sepgpu.engine.analyses.analysis import Setting
from sepgpu.engine.analyses.explanation import Explanation

_FIELDS = [
    (field.name, field.type, None)
    for analysis in ANALYSES
    for field in msgspec.structs.fields(analysis.Fields)
]

if TYPE_CHECKING:

    class Analysed(Explanation.Fields, kw_only=True):
        only_by_rounding: bool | None = None

else:
    Analysed = msgspec.defstruct("Analysed", _FIELDS, kw_only=True, omit_defaults=True, gc=False)


def any_in(entry: Any) -> bool:
    values = (getattr(entry, name) for name, _, _ in _FIELDS)
    return any(value is not None and value is not False for value in values)


def lead(entry: Any) -> str | None:
    """What an analysis found that should be said before the verdict."""
    return next(filter(None, (analysis.lead(entry) for analysis in ANALYSES)), None)


def sentences(entry: Any, classes: list[str]) -> Iterator[str]:
    for analysis in ANALYSES:
        yield from analysis.describe(entry, Setting(entry.kind, classes))
