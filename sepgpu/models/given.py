"""Models of what a Python caller gives: a data frame, a mapping of columns, or a file."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sepgpu.data import certified, sources
from sepgpu.data.formulas import reading as regressions
from sepgpu.data.host import is_frame
from sepgpu.data.options import ReadingOptions
from sepgpu.data.regression import Regression, Specification
from sepgpu.data.tables import frames
from sepgpu.engine.run import Listener
from sepgpu.engine.settings import Settings
from sepgpu.errors import InputError
from sepgpu.models import aliases, building, checking
from sepgpu.models.result import ModelResult
from sepgpu.proof.models import certificate
from sepgpu.proof.models.constraints import Constraints
from sepgpu.proof.notation import Refused

_log = logging.getLogger("sepgpu")

Wording = Callable[[str], str]  # rewords a message for the caller


def check(
    data: Any,
    asked: Specification,
    settings: Settings,
    keywords: Mapping[str, Any],
    reword: Wording,
) -> ModelResult:
    """Read `data` with the reading options in `keywords`, and check the model."""
    built = building.build(_draft(data, asked, keywords, reword), settings)
    _announce(built.constraints.regression)
    if built.stopped is not None:
        return built.stopped
    return checking.check(built.constraints, built.settings, Listener(notice=_log.warning))


def constraints(
    data: Any, asked: Specification, keywords: Mapping[str, Any], reword: Wording
) -> Constraints:
    """Read `data` with the reading options in `keywords`, and log the notices."""
    regression = _draft(data, asked, keywords, reword).finished()
    _announce(regression)
    return Constraints.of(regression)


def _draft(
    data: Any, asked: Specification, keywords: Mapping[str, Any], reword: Wording
) -> regressions.Draft:
    options = ReadingOptions.from_keywords(keywords, files=True)
    if isinstance(data, str | os.PathLike):
        with sources.open_table(data, options) as (table, name):
            draft = regressions.draft(table, asked, options, name)
    else:
        draft = regressions.draft(frames.to_table(_as_frame(data)), asked, options)
    notices = tuple(map(reword, draft.bare.notices))
    return draft._replace(bare=replace(draft.bare, notices=notices))


def _announce(regression: Regression) -> None:
    for notice in regression.notices:
        _log.warning(notice)


def _as_frame(data: Any) -> Any:
    if isinstance(data, Mapping):
        import pandas as pd

        try:
            return pd.DataFrame(dict(data))
        except ValueError:
            raise InputError("the columns differ in shape: give each one value a row") from None
    if not is_frame(data) and not getattr(getattr(data, "dtype", None), "names", None):
        raise InputError(f"a model needs named columns, not a {type(data).__name__}: give a frame")
    return data


def is_proof(value: Any) -> bool:
    """Whether it is a model's result, its certificate, or a file that may hold one."""
    if isinstance(value, str | os.PathLike):
        return Path(value).suffix == ".json" and os.path.isfile(value)  # noqa: PTH113 (never raises)
    return isinstance(value, ModelResult) or certificate.is_for_model(value)


def verify(data: Any, document: Any, keywords: Mapping[str, Any], reword: Wording) -> bool:
    """Whether a certificate holds of `data`. The log says why not, or which options it chose."""
    try:
        claimed = certificate.read(document)
        recorded = certified.recorded(document["data"]).options.record()
        reading = {**recorded, **keywords}
        try:
            read = partial(constraints, data, keywords=reading, reword=reword)
            certificate.verify(claimed, partial(aliases.confirmed, read))
        except InputError as error:
            raise claimed.misfit(
                f"its model cannot be made from this data: {reword(str(error))}"
            ) from None
    except Refused as refusal:
        _log.warning("The certificate is refused: %s.", refusal)
        return False
    if adopted := certified.adopted(recorded, keywords).spelled():
        _log.warning("The certificate is for the data as read with %s.", reword(adopted))
    if lacking := claimed.not_covered():
        _log.warning("The certificate holds. %s", lacking)
    return True
