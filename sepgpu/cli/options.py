"""Options that several commands share."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sepgpu.data.options import FLAGS, ReadingOptions, declared, json_type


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
AllPairs = Annotated[bool, Option("--all-pairs", help="Every pair of classes (the default).")]
OneVsRest = Annotated[bool, Option("--one-vs-rest", help="Each class against all the others.")]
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


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Offer every reading option in place of the keyword-only parameter `reading`.

    The command gets them there as one `ReadingOptions`.
    """
    parameters = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        if parameter.name != "reading":
            parameters.append(parameter)
            continue
        for option in declared():
            default = False if json_type(option) is bool else None
            annotation: Any = Annotated[_TYPER_TYPES[json_type(option)], _flag(option.name)]
            parameters.append(
                parameter.replace(name=option.name, default=default, annotation=annotation)
            )

    @wraps(command)
    def run(**arguments: Any) -> None:
        chosen = {name: arguments.pop(name) for name in FLAGS}
        command(**arguments, reading=ReadingOptions(**chosen))

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


# Single reading options, for commands that do not take them all
Label = Annotated[str | None, _flag("label")]
Labels = Annotated[Path | None, _flag("labels")]
Columns = Annotated[list[str] | None, _flag("columns")]
Drop = Annotated[list[str] | None, _flag("drop")]
Categorical = Annotated[list[str] | None, _flag("categorical")]
DropMissing = Annotated[bool, _flag("drop_missing")]
Decimal = Annotated[str | None, _flag("decimal")]
Sheet = Annotated[str | None, _flag("sheet")]
