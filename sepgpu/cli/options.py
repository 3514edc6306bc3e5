"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import Field
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sepgpu.data.options import FLAGS, ReadingOptions, declared, json_type

Command = Callable[..., None]


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


Device = Annotated[DeviceName, Option(help="Where to compute. auto says which it chose.")]
JsonFile = Annotated[Path | None, Option("--json", metavar="FILE", help="Save the results.")]
ReportFile = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Write one self-contained HTML page.")
]


class RefereeName(StrEnum):
    reduced = "reduced"
    full = "full"
    off = "off"


Source = Annotated[
    str, Argument(metavar="SOURCE", help="A file, a folder, or a name such as mnist.")
]
Data = Annotated[
    str | None,
    Option("--data", metavar="SOURCE", help="A file, a folder or a name. [default: MNIST]"),
]
Referee = Annotated[RefereeName, Option(help="Which LP Clarabel rules on.")]
Certificates = Annotated[
    Path | None, Option("--certificates", metavar="DIR", help="Save one proof for each problem.")
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="Leave undecided what takes longer, in all.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


_TYPER_TYPES: dict[type, Any] = {bool: bool, list: list[str] | None, str: str | None}


def _flag(name: str) -> Any:
    flag = FLAGS[name]
    return Option(flag.spelling, metavar=flag.metavar, help=flag.help)


def expanding(
    name: str, options: list[inspect.Parameter], gather: Callable[[dict[str, Any]], Any]
) -> Callable[[Command], Command]:
    """Offer `options` in place of a command's keyword-only parameter `name`.

    The command gets there what `gather` makes of their values.
    """

    def decorate(command: Command) -> Command:
        parameters = []
        for parameter in inspect.signature(command, eval_str=True).parameters.values():
            parameters += options if parameter.name == name else [parameter]

        @wraps(command)
        def run(**arguments: Any) -> None:
            chosen = {option.name: arguments.pop(option.name) for option in options}
            command(**arguments, **{name: gather(chosen)})

        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _reading_parameter(option: Field[Any]) -> inspect.Parameter:
    annotation: Any = Annotated[_TYPER_TYPES[json_type(option)], _flag(option.name)]
    default = False if json_type(option) is bool else None
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, kind, default=default, annotation=annotation)


def with_reading_but(*own: str) -> Callable[[Command], Command]:
    """Offer the reading options, but for those that the command has its `own` form of."""
    offered = [_reading_parameter(option) for option in declared() if option.name not in own]
    return expanding("reading", offered, lambda chosen: ReadingOptions(**chosen))


with_reading = with_reading_but()
