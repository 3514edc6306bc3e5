"""Formulas against R's own `model.matrix` and `glm`. `write.R` made the answers."""

import json
from pathlib import Path

import numpy as np
import pytest

from sepgpu.data import sources
from sepgpu.data.formulas import reading
from sepgpu.data.formulas.specifying import specification
from sepgpu.data.options import ReadingOptions
from sepgpu.engine.run import Listener
from sepgpu.models import checking
from sepgpu.proof.models.constraints import Constraints

FOLDER = Path(__file__).parents[1] / "cases" / "formulas_in_r"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
OPTIONS = ReadingOptions(drop_missing=True)


@pytest.fixture(scope="module")
def table():
    with sources.open_table(FOLDER / "table.rds", OPTIONS) as (opened, _):
        yield opened


@pytest.mark.parametrize("theirs", ANSWERS, ids=lambda answer: answer["formula"])
def test_a_formula_means_what_it_means_in_r(table, theirs):
    formula = theirs["formula"].removeprefix("span: ")
    regression = reading.read(table, specification(formula), OPTIONS)
    X = regression.design.matrix.dense()
    X = X / np.maximum(np.linalg.norm(X, axis=0), 1e-300)
    probe = np.sin(np.arange(1, len(X) + 1) ** 2)
    weights, _, rank, _ = np.linalg.lstsq(X, probe, rcond=1e-9)
    assert rank == theirs["rank"]
    assert np.sum((X @ weights) ** 2) == pytest.approx(theirs["projected"], abs=1e-6)

    settings = checking.settings("cpu", "off", None)
    result = checking.check(Constraints.of(regression), settings, Listener())
    assert len(result.separated_rows) == theirs["separated"]
    if formula != theirs["formula"]:
        return
    assert probe @ X == pytest.approx(theirs["cosines"], abs=1e-6)
    for ours, fitted in zip(result.coefficients, theirs["estimates"], strict=True):
        allowed = ("+inf", "-inf") if ours["estimate"] == "either" else (ours["estimate"],)
        assert fitted in allowed, ours["term"]
