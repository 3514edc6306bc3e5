"""`sepgpu verify`: check certificates against data."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sepgpu import files
from sepgpu.cli import options
from sepgpu.cli.session import announce
from sepgpu.data.options import ReadingOptions
from sepgpu.errors import InputError


@options.with_reading
def verify(
    source: options.Source,
    certificates: Annotated[
        list[Path], typer.Argument(metavar="CERTIFICATE...", help="Files, or folders of them.")
    ],
    *,
    reading: ReadingOptions,
) -> None:
    """Check certificates exactly. By default the source is read as `check` read it."""
    from sepgpu.data import certified, sources
    from sepgpu.engine.separability import verification
    from sepgpu.engine.separability.results import Finding, Result
    from sepgpu.report import terminal

    given = reading.record()
    paths = [path for named in certificates for path in _expand(named)]
    groups: dict[certified.RecordedReading, list[Path]] = {}
    for path in paths:
        document = _read(path)
        made = certified.recorded(document.get("data") if isinstance(document, dict) else None)
        groups.setdefault(made, []).append(path)
    lines, refused = [], 0
    for made, group in groups.items():
        try:
            dataset = announce(certified.load(source, made, reading))
        except InputError as error:
            adopted = certified.adopted(made.options.record(), given).spelled()
            if not adopted:
                raise
            sources.read(source, reading, need_labels=False)  # raises if the source is at fault
            lines += [
                f"{path}: REFUSED: it cannot be read with {adopted}: {error}" for path in group
            ]
            refused += len(group)
            continue
        adopted = certified.adopted(dataset.reading, given).spelled()
        for path, outcome in zip(group, verification.verify(dataset, group, _read), strict=True):
            if isinstance(outcome, Finding):
                result = Result(dataset, outcome)
                claims = [result.verdict.replace("_", " ")]
                claims += [f"separated rows ({result.separation})"] if result.separation else []
                claims += ["margin"] if result.margin else []
                claims += [f"for the data as read with {adopted}"] if adopted else []
                lines.append(f"{path}: verified: {result.title}, {', '.join(claims)}")
            else:
                lines.append(f"{path}: REFUSED: {outcome}")
                refused += 1
    terminal.lines([*lines, f"{len(paths) - refused:,} of {len(paths):,} certificates verified."])
    raise typer.Exit(int(refused > 0))


def _expand(path: Path) -> list[Path]:
    found = sorted(path.glob("*.json")) if path.is_dir() else [path] * path.exists()
    if not found:
        raise InputError(f"there is no certificate at {path}: name a file, or a folder of them")
    return found


def _read(path: Path) -> Any:
    try:
        return files.read_json(path)
    except InputError:
        return None
