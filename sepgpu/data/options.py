"""The reading options, declared once.

Python's keywords, the command line's flags and the record in a certificate all come from the fields
of `ReadingOptions`. The command line imports this module at start-up, so it must not import NumPy.
"""

import inspect
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from sepgpu.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


class Flag(NamedTuple):
    """An option on the command line. One with no `metavar` is a switch."""

    spelling: str
    metavar: str | None
    help: str
    files_only: bool = False


def _flag(
    spelling: str, metavar: str | None, help: str, files_only: bool = False
) -> dict[str, Flag]:
    return {"flag": Flag(spelling, metavar, help, files_only)}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How to read a source. docs/inputs.md describes each option."""

    label: str | None = field(
        default=None, metadata=_flag("--label", "COLUMN", "The column that holds the classes.")
    )
    id: str | None = field(
        default=None, metadata=_flag("--id", "COLUMN", "Name the rows by this; it is no feature.")
    )
    columns: Sequence[str] = field(
        default=(), metadata=_flag("--column", "COLUMN", "Use only these. Repeatable.")
    )
    drop: Sequence[str] = field(
        default=(), metadata=_flag("--drop", "COLUMN", "Leave this out. Repeatable.")
    )
    categorical: Sequence[str] = field(
        default=(),
        metadata=_flag("--categorical", "COLUMN", "One-hot code this column. Repeatable."),
    )
    drop_missing: bool = field(
        default=False, metadata=_flag("--drop-missing", None, "Leave out incomplete rows.")
    )
    keep_row_names: bool = field(
        default=False,
        metadata=_flag("--keep-row-names", None, "Read an unnamed first column as data."),
    )
    decimal: str | None = field(
        default=None, metadata=_flag("--decimal", ".|,", "The decimal mark, if it is ambiguous.")
    )
    sheet: str | None = field(
        default=None, metadata=_flag("--sheet", "NAME", "The sheet of a workbook.", files_only=True)
    )
    array: str | None = field(
        default=None,
        metadata=_flag(
            "--array", "KEY", "The rows of a .npz, .safetensors or HDF5 file.", files_only=True
        ),
    )
    labels: str | os.PathLike[str] | None = field(
        default=None,
        metadata=_flag("--labels", "FILE", "The labels of a file of arrays.", files_only=True),
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            object.__setattr__(self, option.name, _standard(option, getattr(self, option.name)))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], *, files: bool) -> "ReadingOptions":
        """Options from a Python caller. Some apply only where `files` are read."""
        if unknown := keywords.keys() - {option.name for option in declared(files=files)}:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        return cls(**keywords)

    @classmethod
    def from_record(cls, record: Any) -> "ReadingOptions":
        """Options from untrusted JSON. What is unknown or has the wrong type is passed over."""
        record = record if isinstance(record, Mapping) else {}
        recorded = {
            option.name: record[option.name]
            for option in fields(cls)
            if type(record.get(option.name)) is json_type(option)
        }
        return cls(**recorded)

    def record(self) -> dict[str, Any]:
        """The options that are set: ready for JSON, and for use as keywords."""
        return {
            option.name: json_type(option)(getattr(self, option.name))
            for option in fields(self)
            if getattr(self, option.name) != option.default
        }

    def spelled(self) -> str:
        """The options that are set, as they are typed on the command line."""
        words = []
        for name, value in self.record().items():
            for item in value if isinstance(value, list) else [value]:
                words.append(FLAGS[name].spelling)
                if item is not True:
                    words.append(item)
        return shlex.join(words)


FLAGS: dict[str, Flag] = {option.name: option.metadata["flag"] for option in fields(ReadingOptions)}


def declared(*, files: bool = True) -> list[Field[Any]]:
    """The options or, without `files`, those that apply to arrays and frames."""
    return [
        option for option in fields(ReadingOptions) if files or not FLAGS[option.name].files_only
    ]


def json_type(option: Field[Any]) -> type:
    """`bool` for a switch, `list` for an option that may be repeated, and otherwise `str`."""
    return {False: bool, (): list, None: str}[option.default]


def _standard(option: Field[Any], value: Any) -> Any:
    """One form for each value, so that a column's number or a lone name can be given as it is."""
    if value is None:
        return option.default
    if json_type(option) is not list:
        return json_type(option)(os.fspath(value) if isinstance(value, os.PathLike) else value)
    several = [value] if isinstance(value, str | int) else value
    return tuple(map(str, several))


def shown_as_keywords(*, files: bool) -> Callable[[Function], Function]:
    """Show a function's `**reading` as the options themselves, in `help` and in notebooks."""

    def show(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        keywords = [
            rest.replace(
                name=option.name,
                kind=rest.KEYWORD_ONLY,
                default=option.default,
                annotation=option.type,
            )
            for option in declared(files=files)
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        return function

    return show
