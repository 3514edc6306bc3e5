"""The folder that `--certificates` names. What it already proves is never lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sepgpu import files
from sepgpu.cli.outputs import Outputs
from sepgpu.data import former_labels
from sepgpu.data.dataset import Dataset
from sepgpu.engine.analyses import is_final
from sepgpu.engine.findings import Finding
from sepgpu.engine.runtime import pools
from sepgpu.errors import InputError
from sepgpu.kernels.device import cores
from sepgpu.proof import certificate, verification
from sepgpu.proof.claims import CLAIMS
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.notation import Refused
from sepgpu.proof.problem import Problem
from sepgpu.proof.verification import Verified

if TYPE_CHECKING:
    from sepgpu.models.result import ModelResult
    from sepgpu.proof.models.constraints import Constraints

AT_ONCE = 4096  # certificates held in memory


def read(path: Path) -> Any:
    """A file's JSON, or None if it holds none."""
    with suppress(InputError):
        return files.read_json(path)
    return None


def in_pieces(paths: Sequence[Path]) -> Iterator[dict[Path, Any]]:
    for start in range(0, len(paths), AT_ONCE):
        yield {path: read(path) for path in paths[start : start + AT_ONCE]}


def verify(dataset: Dataset, documents: Sequence[Any]) -> list[Verified | Refused]:
    with pools.blas_threads(1), pools.mapper(min(cores(), len(documents))) as each:
        return verification.verify(dataset, documents, each)


class CertificateFolder:
    """Making this refuses a folder in which the run would replace another file than its own.

    `verified` is what the files there prove: all of them if the run may `resume`, and otherwise
    those that hold more than a verdict, whose claims go into the new certificates.
    """

    def __init__(
        self, outputs: Outputs, dataset: Dataset, problems: Sequence[Problem], resume: bool
    ) -> None:
        assert outputs.folder is not None
        self._folder, self._dataset = outputs.folder, dataset
        self.verified: dict[Problem, Verified] = {}
        self._saved: dict[Problem, tuple[Any, ...]] = {}
        # Some file systems take two names that differ only in case for one.
        self._names = {certificate.file_name(dataset, p).casefold(): p for p in problems}
        outputs.reserve(lambda name: name.casefold() in self._names)
        present = [
            path for path in sorted(self._folder.glob("*")) if path.name.casefold() in self._names
        ]
        present = [path for path in present if path.is_file()]
        for documents in in_pieces(present):
            for path, document in documents.items():
                self._require_own(path, document)
            wanted = [d for d in documents.values() if d and (resume or _has_claims(d))]
            proofs = [proof for proof in verify(dataset, wanted) if isinstance(proof, Verified)]
            self.verified |= {proof.problem: proof for proof in proofs}

    def _require_own(self, path: Path, document: Any) -> None:
        """A damaged file may go, and so may one for the same data, which is proved again."""
        if document is None:
            return
        problem = self._names[path.name.casefold()]
        try:
            made_for = verification.read_heading(document).data.fingerprint
        except Refused:
            what = "is no certificate that this release can replace"
        else:
            if former_labels.same_data(self._dataset.split(problem.split), made_for):
                return
            what = "is a proof for other data, or for this data read another way"
        raise InputError(f"{path} {what}: give --certificates another folder, or remove that file")

    def save(self, finding: Finding) -> None:
        """Write a finding's certificate, unless the folder has it already."""
        problem, evidence = finding.problem, finding.evidence
        assert evidence is not None
        earlier = self.verified.get(problem)
        claims = {type(claim): claim for claim in (earlier.claims if earlier else ())}
        for section in finding.sections:
            if isinstance(section, Claim) and (is_final(section) or type(section) not in claims):
                claims[type(section)] = section
        content = (evidence, *claims.values())
        if self._saved.get(problem) != content:
            document = certificate.write(self._dataset, problem, evidence, [*claims.values()])
            files.write_json(self._folder / certificate.file_name(self._dataset, problem), document)
            self._saved[problem] = content

    def name(self, problem: Problem) -> str | None:
        """Its certificate's file, if this run has saved one."""
        return certificate.file_name(self._dataset, problem) if problem in self._saved else None


class ModelCertificateFile:
    """A model's file in the folder, if one was asked for. `known` is what it already proves."""

    def __init__(self, outputs: Outputs, constraints: Constraints) -> None:
        from sepgpu.proof.models import certificate as models

        self._outputs = outputs
        self.known: list[Verified] = []
        self.saved_as: str | None = None
        self._progress = 0
        if outputs.folder is None:
            return
        self._path = outputs.folder / models.file_name(constraints)
        outputs.reserve(lambda name: name.casefold() == self._path.name)
        if not self._path.is_file() or (document := read(self._path)) is None:
            return
        if not models.is_for_model(document) or document.get("format") not in models.FORMATS:
            raise InputError(
                f"{self._path} is no certificate that this release can replace: "
                "give --certificates another folder, or remove that file"
            )
        with suppress(Refused):
            claimed = models.read(document)
            self.known = [models.check(constraints, claimed)]
            if claimed.model == constraints.regression.specification:
                self._progress = _progress(document)

    def save(self, result: ModelResult) -> None:
        """Write what is proved so far, unless the file already proves more."""
        if self._outputs.folder is None or (document := result.certificate) is None:
            return
        with self._outputs.writing():
            if _progress(document) >= self._progress:
                files.write_json(self._path, document)
            self.saved_as = self._path.name


def _progress(document: dict[str, Any]) -> int:
    """How much a model's certificate proves of its coefficients."""
    signs = document.get("signs")
    return (document["not_finite"] is not None) + (len(signs["coefficients"]) if signs else 0)


def _has_claims(document: dict[str, Any]) -> bool:
    return any(document.keys() & claim.Fields.__struct_fields__ for claim in CLAIMS)
