"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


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

# How a source is read
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column that holds the classes.")]
Labels = Annotated[Path | None, Option(metavar="FILE", help="The labels of a .npy or IDX file.")]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="COLUMN", help="Use only these. Repeatable.")
]
Drop = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave this out. Repeatable.")]
Categorical = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="One-hot code this column. Repeatable.")
]
DropMissing = Annotated[bool, Option("--drop-missing", help="Leave out incomplete rows.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark, if it is ambiguous.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
