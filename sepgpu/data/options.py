"""The reading options, declared once.

Python's keywords, the command line's flags and the record in a certificate all come from the fields
of `ReadingOptions`. The command line imports this module at start-up, so it must not import NumPy.
"""

import inspect
import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, NamedTuple, TypeVar

from sepgpu.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


class Flag(NamedTuple):
    """An option on the command line. One with no `metavar` is a switch.

    One that is `one_or_more` holds a lone value as text, and several as a tuple.
    """

    spelling: str
    metavar: str | None
    help: str
    files_only: bool = False
    one_or_more: bool = False


def _flag(spelling: str, metavar: str | None, help: str, **traits: bool) -> dict[str, Flag]:
    return {"flag": Flag(spelling, metavar, help, **traits)}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How to read a source. docs/inputs.md describes each option."""

    label: str | Sequence[str] | None = field(
        default=None,
        metadata=_flag(
            "--label", "COLUMN", "The classes' column. Repeat it for tags.", one_or_more=True
        ),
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

    @property
    def label_names(self) -> Sequence[str]:
        """What `label` names: nothing, the classes, or several tags."""
        return (self.label,) if isinstance(self.label, str) else self.label or ()

    def labelled_by(self, y: Any) -> "ReadingOptions":
        """These options with the columns that a Python caller's `y` names as the label."""
        named = replace(self, label=y)
        if self.label not in (None, named.label):
            raise InputError(
                "y and --label name different columns: list them all in one of the two"
            )
        return named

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
            or (FLAGS[option.name].one_or_more and isinstance(record.get(option.name), str))
        }
        return cls(**recorded)

    def record(self) -> dict[str, Any]:
        """The options that are set: ready for JSON, and for use as keywords."""
        return {
            option.name: list(value) if isinstance(value, tuple) else value
            for option in fields(self)
            if (value := getattr(self, option.name)) != option.default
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
    if FLAGS[option.name].one_or_more:
        return list
    return {False: bool, (): list, None: str}[option.default]


def _standard(option: Field[Any], value: Any) -> Any:
    """One form for each value, so that a column's number or a lone name can be given as it is."""
    if value is None:
        return option.default
    flag = FLAGS[option.name]
    lone = isinstance(value, str) or not isinstance(value, Iterable)
    if json_type(option) is not list:
        if not lone:
            raise InputError(f"{flag.spelling} takes one value, not several: choose one")
        return json_type(option)(os.fspath(value) if isinstance(value, os.PathLike) else value)
    several = tuple(map(str, [value] if lone else value))
    if not flag.one_or_more:
        return several
    several = tuple(dict.fromkeys(several))
    return several if len(several) > 1 else next(iter(several), None)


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
