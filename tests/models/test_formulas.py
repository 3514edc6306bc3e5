"""What a formula means, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sepgpu
from sepgpu.data.formulas import reading
from sepgpu.data.formulas.specifying import specification
from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables import frames

pytestmark = pytest.mark.smoke

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": np.arange(60) % 2,
        "x": RNG.normal(size=60).round(2),
        "z": RNG.lognormal(size=60).round(2) + 0.5,
        "a": RNG.choice(list("pqr"), 60),
        "b": RNG.choice(list("uv"), 60),
        "k": RNG.choice([1, 2, 10], 60),
    }
)


def design(formula, table=TABLE):
    asked = specification(formula)
    return reading.read(frames.to_table(table), asked, ReadingOptions()).design


def unit_columns(matrix):
    return matrix / np.abs(matrix).max(axis=0)


@pytest.mark.parametrize(
    "right",
    [
        *("a*b", "a*x", "a:b", "0 + a + b", "a:b - 1", "a/x", "a/b", "x:a:b", "C(k)*b - b"),
        *("(a + b + x)**2", "x*z*a", "I(x**2) + I(x*z - 1) + I(x/z)", "I(x > 0):z", "1"),
        *("np.log(z + 1) + np.sqrt(z) + np.exp(-x)", "center(x)*standardize(z)"),
        "C(a, Treatment('q'))",
    ],
)
def test_columns_and_names_are_patsys(right):
    theirs = pytest.importorskip("patsy").dmatrix(right, TABLE, return_type="dataframe")
    ours = design(f"y ~ {right}")
    assert sorted(ours.terms) == sorted(theirs.columns)
    expected = theirs[list(ours.terms)].to_numpy()
    np.testing.assert_allclose(
        unit_columns(ours.matrix.dense()), unit_columns(expected), atol=1e-12
    )


def test_splines_are_patsys_and_polynomials_are_orthogonal():
    theirs = np.asarray(pytest.importorskip("patsy").dmatrix("bs(x, df=6)", TABLE))
    ours = design("y ~ bs(x, df=6)").matrix.dense()
    np.testing.assert_allclose(unit_columns(ours), unit_columns(theirs), atol=1e-12)
    q, r = np.linalg.qr(np.vander(TABLE.x, 4, increasing=True))
    ours = design("y ~ poly(x, 3)").matrix.dense()
    np.testing.assert_allclose(unit_columns(ours), unit_columns(q * np.diag(r)), atol=1e-9)


@pytest.mark.parametrize(
    ("right", "terms", "effects"),
    [
        (". - a - k", "Intercept x z b[T.v]", 0),
        ("x:z + x", "Intercept x x:z", 0),
        ("(x + z)^2 - x:z + offset(log(z))", "Intercept x z", 0),
        ("-1 + factor(k)", "factor(k)[1] factor(k)[2] factor(k)[10]", 0),
        ("cut(k, c(0, 2, Inf))", "Intercept cut(k,c(0,2,Inf))[T.(2,Inf]]", 0),
        ("`x` + Q('z')", "Intercept x z", 0),
        (". | a + k", "x z b[T.v]", 6),
        ("x | a^b", "x", 6),
        ("1 | a[x]", "", 6),
        ("z | a[[x]]", "Intercept z", 3),
    ],
)
def test_notation_of_r_and_fixest(right, terms, effects):
    made = design(f"y ~ {right}")
    assert [term.replace(" ", "") for term in made.terms] == terms.split()
    assert made.matrix.shape[1] == len(made.terms) + effects


def test_choices_and_comparisons_of_columns():
    table = TABLE.assign(c=np.roll(TABLE.a.replace("p", "s"), 1))
    x, z = table.x, table.z
    for term, expected in {
        "ifelse(a == 'p', x, 2)": np.where(table.a == "p", x, 2),
        "pmax(x, 0)": np.maximum(x, 0),
        "np.minimum(x, z)": np.minimum(x, z),
        "I(a == c)": table.a == table.c,
        "I(a != c)": table.a != table.c,
    }.items():
        column = design(f"y ~ {term}", table).matrix.dense()[:, 1]
        assert unit_columns(column) == pytest.approx(unit_columns(np.asarray(expected, float)))


def test_products_of_decimals_are_exact():
    """In floats, 0.2 × 0.7 is below 0.14, which would separate the two rows completely."""
    table = pd.DataFrame({"a": [0.2, 0.14, 1, 0], "b": [0.7, 1, 1, 1], "y": [0, 1, 1, 0]})
    for formula in ("y ~ a:b", "y ~ I(a * b)", "y ~ I(a / 3 * b + 1e-30)"):
        assert sepgpu.check_model(table, formula).separated_rows == [2, 3]


@pytest.mark.parametrize("wrap", ["scale({})", "center({})", "I({} / 7 - 0.1)", "poly({}, 1)"])
def test_centring_and_scaling_change_no_verdict(wrap):
    table = pd.read_csv(Path(__file__).parents[1] / "cases" / "faults" / "raw.csv")
    plain = sepgpu.check_model(table, "y ~ before * after")
    moved = sepgpu.check_model(table, f"y ~ {wrap.format('before')} * {wrap.format('after')}")
    assert plain.separation == moved.separation == "quasi"
    assert (plain.separated_rows, []) == (moved.separated_rows, moved.nearly_separated_rows)


@pytest.mark.parametrize("digits", [7, 11, 17])
def test_arithmetic_in_the_formula_hides_no_rounding(digits):
    table = pd.read_csv(Path(__file__).parents[1] / "cases" / "faults" / "standardised.csv")
    table = table.map(lambda value: float(f"{value:.{digits}g}"))
    result = sepgpu.check_model(table, "y ~ scale(before) + I(after / 3)")
    assert result.separated_rows + result.nearly_separated_rows == list(range(8))


def test_a_gap_matters_only_in_a_column_that_is_used():
    table = pd.DataFrame({"x": [None, 1, 2, 2, 3], "y": [1, 0, 0, 1, 1], "other": [None] * 5})
    assert sepgpu.check_model(table.dropna(subset="x"), "y ~ x").separated_rows == [0, 3]
    with pytest.raises(sepgpu.InputError, match="drop_missing=True"):
        sepgpu.check_model(table, "y ~ x")
    result = sepgpu.check_model(table, "y ~ x", drop_missing=True)
    assert result.separated.tolist() == [False, True, False, False, True]
    assert sepgpu.verify(table, result)


def test_text_in_a_frame_is_a_factor_even_if_it_looks_like_numbers():
    made = design("y ~ k", TABLE.astype({"k": str}))
    assert made.terms == ("Intercept", "k[T.2]", "k[T.10]")


def test_frames_keep_the_order_of_their_levels():
    order, cells = ["low", "mid", "high"], ["mid", "low", "high", "low"] * 3
    site = list("bba") * 4
    frames_ = [
        pd.DataFrame({"y": pd.Categorical(cells, order, True), "s": site}),
        pl.DataFrame({"y": cells, "s": site}, {"y": pl.Enum(order), "s": pl.Categorical}),
    ]
    for frame in frames_:
        terms = sepgpu.check_model(frame, "y ~ s", "cumulative").to_frame().term
        assert terms.tolist() == ["low|mid", "mid|high", "s[T.b]"]


MANY = " + ".join(f"I(x + {k})" for k in range(40))


@pytest.mark.parametrize(
    ("formula", "options", "fix"),
    [
        ("y ~ X", {}, "did you mean 'x'"),
        ("y ~ x", {"weights": "wt"}, "weights: there is no column 'wt'"),
        ("y x", {}, "needs one ~"),
        ("~ x", {}, "outcome on its left"),
        ("y ~ C(a, Sum)", {}, "omit the contrasts"),
        ("y ~ ifelse(x > 0, 1)", {}, "condition, yes, no"),
        ("y ~ x +", {}, "ends too soon"),
        ("y ~ (x", {}, "closing"),
        ("y ~ x z", {}, "backticks"),
        ("y ~ 2*x", {}, "inside I"),
        ("y ~ x:(1 | a)", {}, "random effect"),
        ("y ~ y + x", {}, "both sides"),
        ("y ~ 0", {}, "no coefficient"),
        ("y ~ __import__('os')", {}, "does not know"),
        ("y ~ log(x)", {}, "not finite on row 1"),
        ("y ~ log(a)", {}, "needs numbers"),
        ("y ~ I(x^99999999)", {}, "too large"),
        ("y ~ I(a == 'P')", {}, "no such level"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, {}, "nested"),
        (f"y ~ ({MANY})^20", {}, "limit"),
        ("y ~ C(x):C(z):C(I(x + 1)):C(I(z + 1))", {}, "limit is 2,000,000"),
        ("x ~ z", {"family": "poisson"}, "negative"),
        ("cbind(y, x) ~ z", {}, "negative"),
        ("y ~ z", {"weights": "x"}, "negative"),
        ("I(z > 0) ~ x", {}, "only one value"),
        ("y ~ x", {"weights": "y"}, "only one value on the rows with a weight"),
        ("k ~ x", {}, 'family="poisson"'),
        ("k ~ x", {"family": "binomial"}, "needs two"),
        ("y ~ x", {"family": "logit"}, "use binomial"),
        ("a ~ x", {"family": "cumulative"}, "no evident order"),
        ("a ~ x", {"order": ["p", "q", "s"]}, "no level 's'"),
        ("a ~ x", {"order": ["p", "q"]}, "add 'r'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_the_fix(formula, options, fix):
    with pytest.raises(sepgpu.InputError, match=fix):
        sepgpu.check_model(TABLE, formula, **options)
