"""What was found of a model, as its caller sees it."""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec
import numpy as np

from sepgpu.documents import envelope
from sepgpu.documents.words import plain
from sepgpu.engine.analyses.near_separation import NearlySeparated
from sepgpu.engine.analyses.rounding import rests_on_rounding
from sepgpu.engine.results import Results
from sepgpu.engine.runtime.clock import Reason, Stop
from sepgpu.models import words
from sepgpu.models.schema import MOST_NAMES, Coefficient, Estimate, Model, ModelDocument
from sepgpu.proof.claims.separation import Separation
from sepgpu.proof.models import certificate, families
from sepgpu.proof.models.constraints import Constraints, Mask
from sepgpu.proof.models.finiteness import Finiteness
from sepgpu.proof.models.signs import Proof

if TYPE_CHECKING:
    import pandas as pd

MOST_SHOWN = 60  # coefficients, in a notebook
_ALL_COEFFICIENTS = "to_frame() has them all."
_ALL_ROWS = "The result's lists of rows are complete."


@dataclass
class Findings:
    """What is known beyond the posed problem's result. The dictionaries are by entry of β."""

    strict: Mask | None = None
    ranks: Finiteness | None = None
    estimates: dict[int, Estimate] = field(default_factory=dict)
    signs: dict[int, Proof] = field(default_factory=dict)
    nearly: Mask | None = None  # the other constraints that could be strict but for rounding
    stop: Stop | None = None
    seconds: float = 0.0


class ModelResult:
    """Whether a regression has finite estimates. Compare `separation`; it has no truth value.

    Rows are counted by position, from 0. What a time limit cut short is None.
    """

    def __init__(self, constraints: Constraints, results: Results, found: Findings) -> None:
        self._constraints, self._results, self._found = constraints, results, found
        self._regression, self._finding = constraints.regression, results[0].finding
        self._separation = self._finding.section(Separation)

    def __bool__(self) -> NoReturn:
        raise TypeError("a model's result has no truth value: compare .separation")

    def __repr__(self) -> str:
        return f"<ModelResult {plain(self.formula)}: {words.verdict(self._model())}>"

    def __str__(self) -> str:
        model = self._model()
        table = words.coefficients(model, MOST_SHOWN, _ALL_COEFFICIENTS)
        rows = ["  ".join(row) for row in table.texts]
        lines = [words.headline(model), words.scope(model), *rows, table.note]
        return "\n".join(map(plain, filter(None, lines + words.details(model, _ALL_ROWS))))

    def _repr_html_(self) -> str:
        import pandas as pd

        def paragraphs(*texts: str) -> str:
            # A notebook would take the text between two dollar signs for mathematics.
            return "".join(f"<p>{escape(plain(text))}</p>" for text in texts if text)

        model = self._model()
        table = words.coefficients(model, MOST_SHOWN, _ALL_COEFFICIENTS)
        details = words.details(model, _ALL_ROWS)
        grid = pd.DataFrame(table.texts, columns=list(table.header)).to_html(index=False)
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<strong>{paragraphs(words.headline(model))}</strong>{paragraphs(words.scope(model))}"
            f"{grid if table.rows else ''}{paragraphs(table.note, *details)}</div>"
        )

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._regression.specification.formula

    @property
    def family(self) -> str:
        """The family, whether it was given or inferred."""
        return self._regression.outcome.family.value

    @property
    def levels(self) -> list[str]:
        """The outcome's levels, in order; none for counts."""
        return list(self._regression.outcome.levels)

    @property
    def separation(self) -> str | None:
        """One of "complete", "quasi" and "overlap"."""
        return self._separation.extent.value if self._separation else None

    @property
    def separated_rows(self) -> list[int] | None:
        """The rows with a constraint that can be strict, sorted."""
        return self._constraints.source_rows(self._separation.rows) if self._separation else None

    @property
    def partly_separated_rows(self) -> list[int] | None:
        """Those of them that also have a tied constraint, and so still inform the fit."""
        if (strict := self._found.strict) is None:
            return None
        rows = self._constraints.rows
        mixed = np.zeros((2, len(self._regression.row_numbers)), bool)
        mixed[strict.astype(np.intp), rows] = True
        return self._regression.row_numbers[mixed.all(axis=0)].tolist()

    @property
    def nearly_separated_rows(self) -> list[int] | None:
        """Other rows that would be separated, but for the rounding left by a computation."""
        if (nearly := self._finding.section(NearlySeparated)) is None:
            return None
        rows = self._constraints.source_rows(nearly.rows)
        if (more := self._found.nearly) is not None:
            rows += self._regression.row_numbers[self._constraints.rows[more]].tolist()
        return sorted(set(rows).difference(self.separated_rows or ())) if rows else []

    @property
    def only_by_rounding(self) -> bool | None:
        """For a separation: whether it rests on the rounding that a computation left."""
        return rests_on_rounding(self._finding) if self.separated_rows else None

    @property
    def separated(self) -> Mask:
        """Whether each row of the data is separated: `frame[~result.separated]` has the others."""
        if self.separated_rows is None:
            raise ValueError(f"the separated rows are undecided: {self.reason}")
        mask = np.zeros(self._regression.source_rows, bool)
        mask[self.separated_rows] = True
        return mask

    @property
    def coefficients(self) -> list[dict[str, Any]]:
        """A `level`, a `term` and an `estimate` for each coefficient but the fixed effects."""
        return msgspec.to_builtins(self._coefficients())

    @property
    def referee(self) -> str | None:
        """The status that Clarabel gave to making every constraint strict; None if not asked."""
        return self._finding.ruling

    @property
    def notices(self) -> tuple[str, ...]:
        """What the reading of the data did that the caller should know."""
        return self._regression.notices

    @property
    def reason(self) -> str | None:
        """Why the work is unfinished, if it is."""
        return str(self._found.stop) if self._found.stop else None

    @property
    def certificate(self) -> dict[str, Any] | None:
        """The proof, as a fresh JSON-ready dictionary; None if the rows are undecided."""
        evidence, separation = self._finding.evidence, self._separation
        if evidence is None or separation is None:
            return None
        found = self._found
        return certificate.write(self._constraints, evidence, separation, found.ranks, found.signs)

    def to_frame(self) -> pd.DataFrame:
        """The coefficients, as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.coefficients, columns=list(Coefficient.__struct_fields__))

    def document(self, certificate_name: str | None = None) -> ModelDocument:
        """All of it, as `--json` saves it."""
        regression, results, stop = self._regression, self._results, self._found.stop
        fields = envelope.fields("model", results.dataset, results.usage, self._found.seconds)
        fields["data"] = msgspec.structs.replace(
            fields["data"],
            rows=len(regression.row_numbers),
            columns=regression.design.matrix.shape[1],
            classes=self.levels,
            notices=[*regression.notices, *results.notices],
        )
        return ModelDocument(
            **fields,
            referee=results.referee,
            interrupted=stop is not None and stop.reason is Reason.INTERRUPTED,
            model=self._model(certificate_name),
        )

    def _coefficients(self) -> list[Coefficient]:
        estimates = self._found.estimates
        return [
            Coefficient(level, term, estimates.get(j, Estimate.UNDECIDED))
            for j, (level, term) in self._constraints.names.items()
        ]

    def _names(self, rows: list[int] | None) -> list[str] | None:
        names = self._regression.row_names
        if names is None or rows is None:
            return None
        return [str(names[row]) for row in rows[:MOST_NAMES]]

    def _model(self, certificate_name: str | None = None) -> Model:
        regression, rows, stop = self._regression, self.separated_rows, self._found.stop
        design, outcome, nearly = regression.design, regression.outcome, self.nearly_separated_rows
        effects = design.matrix.shape[1] - len(design.terms)
        return Model(
            formula=self.formula,
            family=outcome.family,
            weights=regression.specification.weights,
            levels=self.levels,
            rows=int(np.count_nonzero(outcome.codes >= 0)),
            fixed_effects=effects * len(families.slope_levels(outcome)),
            separation=self._separation.extent if self._separation else None,
            separated_rows=rows,
            separated_names=self._names(rows),
            partly_separated_rows=self.partly_separated_rows,
            nearly_separated_rows=nearly,
            nearly_separated_names=self._names(nearly),
            only_by_rounding=self.only_by_rounding,
            coefficients=self._coefficients(),
            in_doubt=list(self._found.estimates.values()).count(Estimate.IN_DOUBT),
            referee=self.referee,
            certificate=certificate_name,
            notes=list(self._results[0].notes),
            reason=self.reason,
            stopped_by=stop.reason if stop else None,
        )
