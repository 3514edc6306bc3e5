"""The Python interface. docs/api.md describes it."""

import inspect
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sepgpu import files
from sepgpu.data import arrays
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import FLAGS, shown_as_keywords
from sepgpu.engine.separability import verification
from sepgpu.engine.separability.problems import pose
from sepgpu.engine.separability.results import Finding, Result
from sepgpu.engine.separability.run import Results, solve
from sepgpu.engine.separability.settings import Settings
from sepgpu.errors import InputError, with_keywords


@cache
def _keywords() -> dict[str, str]:
    """Python's spelling of each flag, from the keywords that these functions take."""
    flags = {name: flag.spelling for name, flag in FLAGS.items()} | {"classes": "--class"}
    spellings = {}
    for function in (check_all, load):
        for name, parameter in inspect.signature(function).parameters.items():
            flag = flags.get(name, "--" + name.replace("_", "-"))
            spellings[flag] = f"{name}=True" if parameter.default is False else f"{name}="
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


@python_errors()
@shown_as_keywords(files=False)
def check(
    X: Any,
    y: Any = None,
    *,
    classes: Sequence[Any] = (),
    split: str | None = None,
    explain: bool = False,
    max_margin: bool = False,
    time_limit: float | None = None,
    device: str = "auto",
    referee: str = "reduced",
    **reading: Any,
) -> Result:
    """Can a hyperplane separate the two classes of `y`, or the two named in `classes`?

    `X` is an array, a data frame or what `load` returned. `y` holds a label for each row, or names
    a column of `X`. `reading` takes the column options of `load`.
    """
    settings = Settings(device, referee, explain, max_margin, time_limit)
    dataset = _dataset(X, y, reading)
    problems = pose(dataset, split, classes=classes)
    if len(problems) > 1:
        raise InputError(
            f"there are {len(problems):,} pairs of classes: use check_all, or name two in `classes`"
        )
    return solve(dataset, problems, settings)[0]


@python_errors()
@shown_as_keywords(files=False)
def check_all(
    X: Any,
    y: Any = None,
    *,
    all_pairs: bool = False,
    one_vs_rest: bool = False,
    classes: Sequence[Any] = (),
    split: str | None = None,
    explain: bool = False,
    max_margin: bool = False,
    time_limit: float | None = None,
    device: str = "auto",
    referee: str = "reduced",
    scheduler: Any = None,
    **reading: Any,
) -> Results:
    """`check` for many classes: all pairs, unless `one_vs_rest` alone is asked for.

    `scheduler` is the address of a Dask scheduler, or a `distributed.Client`.
    """
    settings = Settings(device, referee, explain, max_margin, time_limit)
    dataset = _dataset(X, y, reading)
    kinds = {"all_pairs": all_pairs, "one_vs_rest": one_vs_rest}
    problems = pose(dataset, split, classes=classes, **kinds)
    return solve(dataset, problems, settings, scheduler=scheduler)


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
    if not isinstance(outcome, Finding):
        logging.getLogger("sepgpu").warning("The certificate is refused: %s.", outcome)
    return isinstance(outcome, Finding)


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
        logging.getLogger("sepgpu").warning(
            "The certificate is for the data as read with %s.", spelled
        )
    return dataset


def _notify(dataset: Dataset) -> Dataset:
    notices = tuple(map(in_python, dataset.notices))
    for notice in notices:
        logging.getLogger("sepgpu").warning(notice)
    return replace(dataset, notices=notices)


@python_errors()
@shown_as_keywords(files=True)
def load(source: str | os.PathLike[str], *, need_labels: bool = True, **reading: Any) -> Dataset:
    """Read a file, a folder or a named data set. The options are in docs/inputs.md."""
    from sepgpu.data import sources

    return _notify(sources.load(source, need_labels=need_labels, **reading))
