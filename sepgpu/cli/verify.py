"""`sepgpu verify`: check certificates against data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec import Struct

from sepgpu.cli import certificates as stored
from sepgpu.cli import options
from sepgpu.cli.session import announce
from sepgpu.data import certified, changes, sources
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import ReadingOptions
from sepgpu.documents.words import plural, some
from sepgpu.engine.posing import pose
from sepgpu.errors import InputError
from sepgpu.proof import certificate
from sepgpu.proof.claims import CLAIMS
from sepgpu.proof.models import certificate as models
from sepgpu.proof.notation import Refused
from sepgpu.proof.planes import Plane
from sepgpu.proof.problem import Problem
from sepgpu.proof.verification import Verified, misfit, read_heading
from sepgpu.report import terminal

MOST_NAMED = 30  # of missing problems, coefficients or files
_ALSO_IN_RESULTS = {"format", "data", "model"}


@options.with_reading
def verify(
    source: options.Source,
    certificates: Annotated[
        list[Path], typer.Argument(metavar="CERTIFICATE...", help="Files, or folders of them.")
    ],
    *,
    reading: ReadingOptions,
) -> None:
    """Check certificates exactly. By default the source is read as it was for them."""
    found = [entry for named in certificates for entry in _expand(named)]
    paths = list(dict.fromkeys(path for path, wanted in found if wanted))
    audit = _Audit(source, reading)
    for documents in stored.in_pieces(paths):
        audit.check({path: doc for path, doc in documents.items() if not _is_results(doc)})
    if not audit.outcomes:
        raise InputError(f"{paths[0]} holds results: name the folder that --certificates saved")
    lines = audit.lines()
    refused = sum(isinstance(outcome, Refused) for outcome in audit.outcomes.values())
    total = len(audit.outcomes)
    lines.append(f"{total - refused:,} of {total:,} certificates verified.")
    if passed := sorted({path for path, _ in found}.difference(audit.outcomes)):
        lines.append(f"NOT CHECKED, as results, folders or not JSON: {some(passed, MOST_NAMED)}.")
    if len(certificates) > 1 or certificates[0].is_dir():
        lines += audit.missing()
    terminal.lines(lines)
    raise typer.Exit(int(refused > 0))


@dataclass
class _Reading:
    """The data as some certificates say to read it, and the options that the user did not give."""

    dataset: Dataset
    adopted: str
    proved: dict[Path, Problem] = field(default_factory=dict)


@dataclass
class _Audit:
    """For each file: what it proves, in words, or why it is refused."""

    source: str
    given: ReadingOptions
    outcomes: dict[Path, str | Refused] = field(default_factory=dict)
    _readings: dict[certified.RecordedReading, _Reading | Refused] = field(default_factory=dict)

    def check(self, documents: dict[Path, Any]) -> None:
        groups = defaultdict(list)
        for path, document in documents.items():
            if models.is_for_model(document):
                self.outcomes[path] = self._check_model(document)
                continue
            data = document.get("data") if isinstance(document, dict) else None
            groups[certified.recorded(data)].append(path)
        for recorded, paths in groups.items():
            if recorded not in self._readings:
                self._readings[recorded] = self._read(recorded, documents[paths[0]])
            if isinstance(reading := self._readings[recorded], Refused):
                self.outcomes |= dict.fromkeys(paths, reading)
                continue
            proofs = stored.verify(reading.dataset, [documents[path] for path in paths])
            for path, proof in zip(paths, proofs, strict=True):
                if isinstance(proof, Refused):
                    self.outcomes[path] = proof
                    continue
                reading.proved[path] = proof.problem
                self.outcomes[path] = _claims(proof, reading, documents[path])

    def _check_model(self, document: Any) -> str | Refused:
        """The design is made afresh, from the source and the certificate's formula."""
        from sepgpu.data.formulas import reading as regressions
        from sepgpu.models import aliases
        from sepgpu.proof.models.constraints import Constraints

        try:
            claimed = models.read(document)
            given = self.given.record()
            options = replace(certified.recorded(document["data"]).options, **given)
            try:
                with sources.open_table(self.source, options) as (table, name):
                    read = partial(regressions.read, table, options=options, name=name)
                    make = partial(aliases.confirmed, lambda asked: Constraints.of(read(asked)))
                    models.verify(claimed, make)
            except InputError as error:
                if not Path(self.source).expanduser().exists():
                    raise
                return claimed.misfit(f"its model cannot be made from this data: {error}")
        except Refused as refusal:
            return refusal
        return _model_claims(claimed, certified.adopted(options.record(), given).spelled())

    def _read(self, recorded: certified.RecordedReading, document: Any) -> _Reading | Refused:
        given = self.given.record()
        try:
            dataset = announce(certified.load(self.source, recorded, self.given))
        except InputError as error:
            if causes := self._changed_readings(document):
                what = f" ({changes.TIMES})" * (changes.TIMES in causes)
                return misfit(f"the data cannot be read as it was{what}: {error}", self.source)
            if not (adopted := certified.adopted(recorded.options.record(), given).spelled()):
                raise
            sources.read(self.source, self.given, need_labels=False)  # raises if it is at fault
            return Refused(f"it cannot be read with {adopted}: {error}")
        return _Reading(dataset, certified.adopted(dataset.reading, given).spelled())

    def _changed_readings(self, document: Any) -> list[str]:
        """What may have changed in the reading of this file, if the certificate names it."""
        source = Path(self.source).expanduser()
        with suppress(Refused):
            data = read_heading(document).data
            if data.name == source.name and source.exists():
                return changes.in_file(source.name) + changes.in_columns(data.columns or ())
        return []

    def lines(self) -> list[str]:
        """A line for each file. One that stands in another problem's place is refused first."""
        for reading, siblings in self._siblings():
            places = {certificate.file_name(reading.dataset, p): p for p in siblings}
            for path, problem in list(reading.proved.items()):
                if (named := places.get(path.name, problem)) != problem:
                    titles = (_title(reading.dataset, p) for p in (named, problem))
                    self.outcomes[path] = Refused(
                        "it is named for {}, but proves {}".format(*titles)
                    )
        return [
            f"{path}: {'REFUSED' if isinstance(outcome, Refused) else 'verified'}: {outcome}"
            for path, outcome in self.outcomes.items()
        ]

    def missing(self) -> Iterator[str]:
        for reading, siblings in self._siblings():
            proved = set(reading.proved.values())
            if absent := [_title(reading.dataset, p) for p in siblings if p not in proved]:
                count = f"{len(absent):,} of the {len(siblings):,} problems of their kinds"
                yield f"MISSING: nothing here proves {count}: {some(absent, MOST_NAMED)}."

    def _siblings(self) -> Iterator[tuple[_Reading, list[Problem]]]:
        """For each reading: all the problems of each kind and split that has a certificate."""
        for reading in self._readings.values():
            if isinstance(reading, _Reading):
                problems = reading.proved.values()
                kinds = {(p.split, p.option) for p in problems if p.names(reading.dataset).positive}
                ordered = sorted(kinds, key=str)
                posed = [p for split, kind in ordered for p in pose(reading.dataset, split, [kind])]
                yield reading, posed


def _title(dataset: Dataset, problem: Problem) -> str:
    return problem.title(dataset) + (f" ({problem.split})" if problem.split else "")


def _claims(proof: Verified, reading: _Reading, document: Any) -> str:
    verdict = "separable" if isinstance(proof.evidence, Plane) else "not separable"
    words = [_title(reading.dataset, proof.problem), verdict, *map(str, proof.claims)]
    if reading.adopted:
        words.append(f"for the data as read with {reading.adopted}")
    if document["split"] != proof.problem.split:
        words.append("but for its split's name, which this data does not have")
    if document["data"].get("columns") and not reading.dataset.columns:
        words.append("but for its columns' names, which this data does not have")
    return ", ".join(words)


def _model_claims(claimed: models.ModelCertificate, adopted: str) -> str:
    asked = claimed.model
    words = [asked.formula, str(asked.family)]
    if asked.weights is not None:
        words.append(f"weighted by {asked.weights}")
    if asked.order is not None:
        words.append(f"in the order {' < '.join(asked.order)}")
    words.append(f"{plural(len(claimed.separated_rows), 'separated row')} ({claimed.separation})")
    if claimed.not_finite is not None:
        words.append(f"{plural(len(claimed.not_finite), 'coefficient')} not finite")
        words += ["fixed effects aside"] * ("|" in asked.formula)
    if adopted:
        words.append(f"for the data as read with {adopted}")
    sentences = [", ".join(words)]
    if signs := [f"{sign.name} {sign.estimate}" for sign in claimed.signed]:
        sentences.append(f"Signs: {some(signs, MOST_NAMED)}")
    return ". ".join(filter(None, [*sentences, claimed.not_covered()]))


def _expand(path: Path) -> list[tuple[Path, bool]]:
    """A file, or all that a folder holds; and whether each may be a certificate."""
    found = [(path, True)] * path.exists()
    if path.is_dir():
        found = [(p, p.suffix.lower() == ".json" and p.is_file()) for p in sorted(path.iterdir())]
    if not any(wanted for _, wanted in found):
        raise InputError(f"there is no certificate at {path}: name a file, or a folder of them")
    return found


def _is_results(document: Any) -> bool:
    """Whether it is what `--json` saves, with no field in which a certificate makes a claim."""
    if not isinstance(document, dict) or not {"command", "machine"} <= document.keys():
        return False
    schemas: list[type[Struct]] = [certificate.Yes, certificate.No, models.ModelCertificate]
    schemas += [claim.Fields for claim in CLAIMS]
    claims = {"verdict"}.union(*(schema.__struct_fields__ for schema in schemas))
    return not claims.intersection(document) - _ALSO_IN_RESULTS
