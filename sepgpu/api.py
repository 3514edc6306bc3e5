"""The Python interface. docs/api.md describes it."""

import inspect
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from sepgpu import files
from sepgpu.data import arrays
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import FLAGS, shown_as_keywords
from sepgpu.engine import run
from sepgpu.engine.posing import pose
from sepgpu.engine.results import Result, Results
from sepgpu.engine.settings import Settings
from sepgpu.engine.switches import ANALYSIS_SWITCHES, KIND_SWITCHES, Asked
from sepgpu.errors import InputError, with_keywords
from sepgpu.proof import verification
from sepgpu.proof.notation import Refused

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger("sepgpu")


@cache
def _keywords() -> dict[str, str]:
    """Python's spelling of each flag, from the keywords that these functions take."""
    flags = {name: flag.spelling for name, flag in FLAGS.items()} | {"classes": "--class"}
    switches = {switch.keyword for switch in ANALYSIS_SWITCHES}
    spellings = {}
    for function in (check_all, load):
        for name, parameter in inspect.signature(function).parameters.items():
            flag = flags.get(name, "--" + name.replace("_", "-"))
            is_switch = parameter.default is False or name in switches
            spellings[flag] = f"{name}=True" if is_switch else f"{name}="
    return spellings


def in_python(message: str) -> str:
    """A message for a Python caller, who has keywords in place of flags."""
    return with_keywords(message, _keywords())


@contextmanager
def python_errors() -> Iterator[None]:
    """Reword each `InputError` for a Python caller. It decorates every public function."""
    try:
        yield
    except InputError as error:
        error.args = (in_python(str(error)),)
        raise


def _with_switches(function: Function) -> Function:
    """Show the kinds of problem and the analyses, which `**keywords` takes, in the signature."""
    signature = inspect.signature(function)
    X, y, *others = signature.parameters.values()
    switches = [
        inspect.Parameter(switch.keyword, inspect.Parameter.KEYWORD_ONLY, default=switch.default)
        for switch in (*KIND_SWITCHES, *ANALYSIS_SWITCHES)
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[X, y, *switches, *others])
    return function


@python_errors()
@_with_switches
@shown_as_keywords(files=False)
def check(
    X: Any,
    y: Any = None,
    *,
    classes: Sequence[Any] = (),
    split: str | None = None,
    time_limit: float | None = None,
    device: str = "auto",
    referee: str = "reduced",
    **keywords: Any,
) -> Result:
    """Can a hyperplane separate the two classes of `y`, or the two named in `classes`?

    `X` is an array, a data frame or what `load` returned. `y` holds a label for each row, or names
    a column of `X`. With `softmax=True` the question is that, for any number of classes.
    """
    asked = Asked.pop(keywords)
    settings = Settings(device, referee, time_limit, asked.analyses)
    dataset = _dataset(X, y, keywords)
    problems = pose(dataset, split, asked.kinds, classes, _log.warning)
    if len(problems) > 1:
        raise InputError(
            f"that makes {len(problems):,} problems: use check_all, or name two in `classes`"
        )
    return run.solve(dataset, problems, settings, listener=run.Listener(notice=_log.warning))[0]


@python_errors()
@_with_switches
@shown_as_keywords(files=False)
def check_all(
    X: Any,
    y: Any = None,
    *,
    classes: Sequence[Any] = (),
    split: str | None = None,
    time_limit: float | None = None,
    device: str = "auto",
    referee: str = "reduced",
    scheduler: Any = None,
    **keywords: Any,
) -> Results:
    """`check` for many problems: all pairs of classes, unless other kinds alone are asked for.

    `scheduler` is the address of a Dask scheduler, or a `distributed.Client`.
    """
    asked = Asked.pop(keywords)
    settings = Settings(device, referee, time_limit, asked.analyses)
    dataset = _dataset(X, y, keywords)
    problems = pose(dataset, split, asked.kinds, classes, _log.warning)
    listener = run.Listener(notice=_log.warning)
    return run.solve(dataset, problems, settings, scheduler=scheduler, listener=listener)


@python_errors()
@shown_as_keywords(files=False)
def verify(X: Any, y: Any = None, certificate: Any = None, **reading: Any) -> bool:
    """Whether `certificate`, a dictionary or a path, proves its verdict on this data."""
    if certificate is None and isinstance(X, Dataset):
        y, certificate = None, y
    if isinstance(certificate, str | os.PathLike):
        certificate = files.read_json(Path(certificate))
    elif isinstance(certificate, Result):
        certificate = certificate.certificate
    (outcome,) = verification.verify(_as_certified(X, y, reading, certificate), [certificate])
    if isinstance(outcome, Refused):
        _log.warning("The certificate is refused: %s.", outcome)
    return not isinstance(outcome, Refused)


def _dataset(X: Any, y: Any, reading: dict[str, Any]) -> Dataset:
    if not isinstance(X, Dataset):
        return _notify(arrays.to_dataset(X, y, **reading))
    if y is not None or reading:
        raise InputError("a loaded data set has its labels and columns: give options to `load`")
    return X


def _as_certified(X: Any, y: Any, reading: dict[str, Any], certificate: Any) -> Dataset:
    """The data, read with former defaults if the certificate was made so, which is logged."""
    from sepgpu.data import certified

    made = certified.recorded(certificate.get("data") if isinstance(certificate, dict) else None)
    if isinstance(X, Dataset):
        given = X.reading
        dataset = certified.reread(_dataset(X, y, reading), made)
    else:
        given = arrays.separate(y, reading)[1].record()
        dataset = _notify(certified.to_dataset(X, y, reading, made))
    if adopted := certified.adopted(dataset.reading, given).record():
        spelled = ", ".join(f"{name}={value!r}" for name, value in adopted.items())
        _log.warning("The certificate is for the data as read with %s.", spelled)
    return dataset


def _notify(dataset: Dataset) -> Dataset:
    notices = tuple(map(in_python, dataset.notices))
    for notice in notices:
        _log.warning(notice)
    return replace(dataset, notices=notices)


@python_errors()
@shown_as_keywords(files=True)
def load(source: str | os.PathLike[str], *, need_labels: bool = True, **reading: Any) -> Dataset:
    """Read a file, a folder or a named data set. The options are in docs/inputs.md."""
    from sepgpu.data import sources

    return _notify(sources.load(source, need_labels=need_labels, **reading))
