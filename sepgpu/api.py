"""The Python interface. docs/api.md describes it."""

import inspect
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sepgpu import files
from sepgpu.data import arrays
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import FLAGS, ReadingOptions, shown_as_keywords
from sepgpu.engine import run
from sepgpu.engine.posing import pose
from sepgpu.engine.results import Result, Results
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.settings import Settings
from sepgpu.engine.switches import ANALYSIS_SWITCHES, KIND_SWITCHES, Asked
from sepgpu.errors import InputError, with_keywords
from sepgpu.proof import verification
from sepgpu.proof.notation import Refused
from sepgpu.proof.problem import Problem

if TYPE_CHECKING:
    from sepgpu.models.result import ModelResult
    from sepgpu.probes.schema import Probes, Suspects

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger("sepgpu")


@cache
def _keywords() -> dict[str, str]:
    """Python's spelling of each flag, from the keywords that these functions take."""
    flags = {name: flag.spelling for name, flag in FLAGS.items()} | {"classes": "--class"}
    switches = {switch.keyword for switch in ANALYSIS_SWITCHES}
    spellings = {}
    for function in (check_all, check_model, load):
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
    suspects: int | None = None,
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
    results = _solve(dataset, problems, settings, None, suspects, classes, split)
    return replace(results[0], suspects=results.suspects)


@python_errors()
@_with_switches
@shown_as_keywords(files=False)
def check_all(
    X: Any,
    y: Any = None,
    *,
    classes: Sequence[Any] = (),
    split: str | None = None,
    suspects: int | None = None,
    time_limit: float | None = None,
    device: str = "auto",
    referee: str = "reduced",
    scheduler: Any = None,
    **keywords: Any,
) -> Results:
    """`check` for many problems: all pairs of classes, unless other kinds alone are asked for.

    With `one_vs_rest=True`, `y` or `label` may list several columns of `X`, each a tag.
    `scheduler` is the address of a Dask scheduler, or a `distributed.Client`. With `suspects=N`,
    the results' `suspects` are the N likeliest label errors.
    """
    asked = Asked.pop(keywords)
    settings = Settings(device, referee, time_limit, asked.analyses)
    dataset = _dataset(X, y, keywords)
    problems = pose(dataset, split, asked.kinds, classes, _log.warning)
    return _solve(dataset, problems, settings, scheduler, suspects, classes, split)


def _solve(
    dataset: Dataset,
    problems: Sequence[Problem],
    settings: Settings,
    scheduler: Any,
    suspect_count: int | None,
    classes: Sequence[Any],
    split: str | None,
) -> Results:
    """The verdicts, and then any suspects."""
    listener = run.Listener(notice=_log.warning)
    solve = partial(run.solve, dataset, problems, settings, scheduler=scheduler, listener=listener)
    if suspect_count is None:
        return solve()
    from sepgpu.probes import suspects

    data = dataset.split(split)
    suspects.require_possible(data, suspect_count)
    results = solve()
    found, usage = suspects.find_in_time_left(
        data, suspect_count, classes, settings, results.seconds
    )
    if found is None:
        _log.warning(suspects.OUT_OF_TIME)
        return replace(results, notices=(*results.notices, suspects.OUT_OF_TIME))
    return replace(results, suspects=found, usage=results.usage.plus(usage))


@python_errors()
@shown_as_keywords(files=False)
def find_suspects(
    X: Any,
    y: Any = None,
    count: int = 20,
    *,
    classes: Sequence[Any] = (),
    split: str | None = None,
    device: str = "auto",
    **reading: Any,
) -> "Suspects":
    """The `count` likeliest label errors, likeliest first, with no verdicts. It is an estimate."""
    from sepgpu.probes import suspects

    return suspects.find(_dataset(X, y, reading).split(split), count, device, classes, Clock())[0]


@python_errors()
@shown_as_keywords(files=True)
def probe(
    layers: Any,
    y: Any = None,
    *,
    arrays: Sequence[str] = (),
    seed: int = 0,
    time_limit: float | None = None,
    device: str = "auto",
    **reading: Any,
) -> "Probes":
    """Compare sets of features: separable pairs, a shuffled control, margin and accuracy.

    `layers` is one set, a list of them, or a dictionary of them by name. Each is a path, or any
    `X` that `check` takes, with the labels `y`. `arrays` chooses among a file's arrays.
    """
    from sepgpu.probes.layers import Prober
    from sepgpu.probes.schema import Probes

    prober = Prober(device, time_limit, seed, _log.warning)
    for name, dataset in _layers(layers, y, arrays, reading):
        prober.add(name, dataset)
    if not prober.probes:
        raise InputError("there is nothing to probe: give at least one set of features")
    return Probes(prober.probes)


def _layers(
    layers: Any, y: Any, keys: Sequence[str], reading: dict[str, Any]
) -> Iterator[tuple[str, Dataset]]:
    """Each set of features by name, read only when its turn comes."""
    from sepgpu.probes.sources import by_name, is_path, listed

    named = by_name(layers)
    paths = [layer for _, layer in named if is_path(layer)]
    if paths and y is not None and not isinstance(y, str):
        raise InputError("a file has its own labels: omit y, or name their file with --labels")
    if keys and not paths:
        raise InputError("`arrays` chooses among a file's arrays: omit it")
    for name, layer in named:
        if not is_path(layer):
            yield name or "data", _dataset(layer, y, reading)
            continue
        options = ReadingOptions.from_keywords(reading, files=True)
        options = options.labelled_by(y) if y else options
        every = listed([layer], [keys] if isinstance(keys, str) else keys, options)
        for features in every:
            if len(every) > 1 and name:
                yield f"{name}:{features.name}", _notify(features.read())
            else:
                yield name or features.name, _notify(features.read())


@python_errors()
@shown_as_keywords(files=True)
def check_model(
    data: Any,
    formula: str,
    family: str | None = None,
    weights: str | None = None,
    order: Sequence[Any] | None = None,
    *,
    time_limit: float | None = None,
    device: str = "auto",
    referee: str = "reduced",
    **reading: Any,
) -> "ModelResult":
    """Does a regression have finite estimates? If not, which rows and coefficients are at fault?

    `data` is a data frame, or a file that holds a table. `formula` is R's, and is never run as
    Python. `weights` names a column, and `order` lists the outcome's levels. See docs/models.md.
    """
    from sepgpu.data.formulas.specifying import specification
    from sepgpu.models import checking, given

    asked = specification(formula, family, weights, order)
    settings = checking.settings(device, referee, time_limit)
    return given.check(data, asked, settings, reading, in_python)


@python_errors()
@shown_as_keywords(files=False)
def verify(X: Any, y: Any = None, certificate: Any = None, **reading: Any) -> bool:
    """Whether `certificate`, a dictionary or a path, proves its verdict on this data."""
    from sepgpu.models import given
    from sepgpu.models.result import ModelResult

    if certificate is None and (isinstance(X, Dataset) or given.is_proof(y)):
        y, certificate = None, y
    if isinstance(certificate, str | os.PathLike):
        certificate = files.read_json(Path(certificate))
    elif isinstance(certificate, Result | ModelResult):
        certificate = certificate.certificate
    if given.is_proof(certificate):
        return given.verify(X, certificate, reading, in_python)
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
        given = arrays.separate(X, y, reading)[1].record()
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
