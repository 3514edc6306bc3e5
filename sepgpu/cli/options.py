"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


Device = Annotated[DeviceName, Option(help="Where to compute. auto says which it chose.")]
JsonFile = Annotated[Path | None, Option("--json", metavar="FILE", help="Save the results.")]
ReportFile = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Write one self-contained HTML page.")
]
