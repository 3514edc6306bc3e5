"""Every family against published answers, and against an LP that shares no code with sepgpu."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import sepgpu

FAMILIES = ["binomial", "multinomial", "cumulative", "adjacent", "sequential", "poisson"]
FAMILIES += ["log-binomial"]


@pytest.mark.slow
def test_the_reference_problems(shared):
    folder = shared / "cases" / "models"
    for case in json.loads((folder / "expected.json").read_text()):
        path, label = folder / case["file"], f"{case['file']}: {case['formula']}"
        options = case["family"], case.get("weights"), case.get("order")
        result = sepgpu.check_model(path, case["formula"], *options)
        assert result.separation == case["separation"], label
        assert result.separated_rows == case["separated_rows"], label
        assert result.nearly_separated_rows == [], label
        assert result.referee == ("optimal" if result.separation == "complete" else "infeasible")
        others = [c for c in result.coefficients if c["estimate"] != "finite"]
        if case["not_finite"] is None:
            assert any(c["estimate"] == "aliased" for c in others), label
        else:
            assert sorted(others, key=str) == sorted(case["not_finite"], key=str), label
        assert sepgpu.verify(path, result.certificate), label
        if case["family"] == "poisson" and "C(" in case["formula"]:
            effects = case["formula"].replace("~", "~ 1 +").replace("+ C(", "| C(", 1)
            rows = sepgpu.check_model(path, effects, "poisson").separated_rows
            assert rows == case["separated_rows"], label


def constraints_of(family, x, y, levels):
    """One row's constraints, straight from the definitions."""
    steps = np.eye(levels - 1)
    if family == "binomial":
        return [x if y else -x]
    if family in ("poisson", "log-binomial"):
        return [x, -x] if y else [-x]
    if family == "sequential":
        return [np.kron(steps[k], x if k == y else -x) for k in range(min(y + 1, levels - 1))]
    if family == "cumulative":
        below = [np.r_[steps[y], -x]] if y < levels - 1 else []
        return below + ([np.r_[-steps[y - 1], x]] if y else [])
    if family == "adjacent":
        scores = [np.r_[-steps[:k].sum(axis=0), k * x] for k in range(levels)]
    else:
        scores = [np.kron(np.eye(levels)[k, 1:], x) for k in range(levels)]
    return [scores[y] - scores[k] for k in range(levels) if k != y]


def by_lp(A, listed):
    """Which lines can be strict, and the estimate for each `listed` column; others come first."""
    kept = [j for j in range(A.shape[1]) if j not in listed]
    for j in listed:
        before = np.linalg.matrix_rank(A[:, kept]) if kept else 0
        kept += [j] * int(np.linalg.matrix_rank(A[:, [*kept, j]]) > before)
    (m, d), B = (len(A), len(kept)), A[:, kept]
    bounds = [(None, None)] * d + [(0, 1)] * m
    found = linprog(
        np.r_[np.zeros(d), -np.ones(m)], np.c_[-B, np.eye(m)], np.zeros(m), bounds=bounds
    )

    def estimate(j):
        if j not in kept:
            return "aliased"
        goal = np.eye(d)[kept.index(j)]
        up, down = (linprog(s * goal, -B, np.zeros(m), bounds=(-1, 1)).fun < -1e-7 for s in (-1, 1))
        return [["finite", "-inf"], ["+inf", "either"]][up][down]

    return found.x[d:] > 0.5, list(map(estimate, listed))


def planted(family, seed):
    """A small table with ties, a rare level, rows of weight 0 and, at times, an aliased column."""
    rng = np.random.default_rng(seed)
    n, levels = 22, 2 if "binomial" in family else 3 + seed % 2
    x, z = rng.integers(-2, 3, (2, n))
    g, h = rng.permutation(np.r_[2, 2, np.arange(n - 2) % 2]), rng.permutation(np.arange(n) % 3)
    latent = x + 4 * (g == 2) * rng.integers(-1, 2) + rng.choice([0.01, 1, 4]) * rng.normal(size=n)
    y = np.argsort(np.argsort(latent)) * levels // n
    w = (np.arange(n) != rng.integers(n)).astype(int)
    z = 2 * x if seed % 5 == 0 else z
    return pd.DataFrame({"y": y, "x": x / 10, "z": z * 0.5, "g": g, "h": h, "w": w}), levels


FORMULAS = {
    "y ~ x + z + C(g)": lambda t: ([t.x * 0 + 1], [t.x, t.z, t.g == 1, t.g == 2], []),
    "y ~ 0 + x*z": lambda t: ([], [t.x, t.z, t.x * t.z], []),
    "y ~ x + z | g + h": lambda t: ([], [t.x, t.z], [f == k for f in (t.g, t.h) for k in range(3)]),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(6))
def test_planted_problems_agree_with_an_lp(family, seed):
    table, levels = planted(family, seed)
    formula = list(FORMULAS)[seed % 3]
    intercept, terms, effects = FORMULAS[formula](table)
    cuts = (levels - 1) * (family in ("cumulative", "adjacent"))
    named = terms if cuts else intercept + terms
    X = np.array(named + effects, float).T
    rows = np.flatnonzero(table.w)
    lines = [constraints_of(family, X[i], table.y[i], levels) for i in rows]
    A = np.array([line for own in lines for line in own])
    listed = [j for j in range(A.shape[1]) if j < cuts or (j - cuts) % X.shape[1] < len(named)]
    strict, estimates = by_lp(A, listed)

    result = sepgpu.check_model(table, formula, family, "w")
    owners = np.repeat(rows, list(map(len, lines)))
    assert result.separated_rows == sorted(set(owners[strict]))
    assert result.partly_separated_rows == sorted(set(owners[strict]) & set(owners[~strict]))
    assert result.separation == ["overlap", "quasi", "complete"][int(strict.any()) + strict.all()]
    assert [c["estimate"] for c in result.coefficients] == estimates
    assert sepgpu.verify(table, result)


@pytest.mark.parametrize("seed", range(8))
def test_absorbing_a_fixed_effect_changes_nothing(seed):
    """Whole numbers let a Poisson model absorb one fixed effect, and fractions do not."""
    table, _ = planted("poisson", seed)
    table["y"] *= np.random.default_rng(seed).random(len(table)) < 0.7
    table["k"] = np.arange(len(table)) % 6
    plain = sepgpu.check_model(table, "y ~ x + z | k + g", "poisson", "w")
    table[["x", "z"]] = (10 * table[["x", "z"]]).round()
    absorbed = sepgpu.check_model(table, "y ~ x + z | k + g", "poisson", "w")
    assert absorbed.separated_rows == plain.separated_rows
    assert absorbed.coefficients == plain.coefficients
    assert sepgpu.verify(table, absorbed)


def test_many_levels_take_the_sparse_elimination():
    """Over 256 columns: a planted coefficient, a column that the effects absorb, a finite one."""
    rng = np.random.default_rng(0)
    person = np.arange(900) // 3
    table = pd.DataFrame({"person": person, "x": rng.normal(size=900).round(2), "old": person % 7})
    table["y"] = rng.integers(1, 4, 900) * (person > 4)
    table["rare"] = (np.arange(900) % 100 == 50).astype(int)
    table.loc[table.rare == 1, "y"] = 0
    result = sepgpu.check_model(table, "y ~ x + old + rare | person", "poisson")
    assert [c["estimate"] for c in result.coefficients] == ["finite", "aliased", "-inf"]
    assert result.separated_rows == np.flatnonzero(table.y == 0).tolist()


def test_counts_and_proportions_are_the_same_model():
    table = pd.DataFrame({"dose": [1, 2, 3, 4, 9], "dead": [0, 0, 2, 5, 0], "n": [5, 5, 5, 5, 0]})
    counts = sepgpu.check_model(table, "cbind(dead, n - dead) ~ dose")
    shares = sepgpu.check_model(table.assign(p=table.dead / 5), "p ~ dose", "binomial", "n")
    assert counts.separated_rows == shares.separated_rows == [0, 1, 3]
    assert counts.coefficients == shares.coefficients


def test_no_time_is_undecided_and_never_finite():
    table, _ = planted("binomial", 1)
    result = sepgpu.check_model(table, "y ~ x", time_limit=0)
    assert (result.separation, result.separated_rows, result.certificate) == (None, None, None)
    assert set(result.to_frame().estimate) == {"undecided"}
    assert "time limit" in result.reason
