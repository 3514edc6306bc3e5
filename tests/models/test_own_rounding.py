"""The rounding of sepgpu's own functions decides nothing."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sepgpu
from sepgpu.data.formulas import logarithms
from sepgpu.data.formulas.exact import Exact, Read
from sepgpu.models import doubt

FAULTS = Path(__file__).parents[1] / "cases" / "faults" / "formulas"


def estimates(result):
    return [c["estimate"] for c in result.coefficients]


@pytest.fixture(scope="module")
def small():
    """Few distinct rows, so that a column of rounding errors would separate some."""
    return pd.read_csv(FAULTS / "log_alias.csv").assign(ab=lambda d: d.a * d.b, n=7.0**23)


@pytest.mark.parametrize(
    "last",
    [
        "log(a * b)",
        "log(ab)",
        "log(a / b)",
        "log10(100 * a^3 * b)",
        "log(sqrt(a) * b, 3)",
        "log1p(ab - 1)",
        "log2(ab / 10)",
        "log(n * a * b)",
        "scale(log(ab))",
    ],
)
def test_a_logarithm_of_a_product_is_exactly_aliased(small, last):
    result = sepgpu.check_model(small, f"y ~ log(a) + log(b) + {last}")
    assert (result.separation, estimates(result)) == ("overlap", ["finite"] * 3 + ["aliased"])
    assert result.certificate["model"]["left_out"] == []
    assert sepgpu.verify(small, result.certificate)


@pytest.mark.parametrize(
    ("earlier", "last"),
    [
        ("sqrt(ab)", "sqrt(3 * ab)"),
        ("exp(a / 3)", "exp(a / 3 + 1)"),
        ("sqrt(ab)", "I(sqrt(a) * sqrt(b))"),
        ("I(sin(ab)^2)", "I(cos(ab)^2)"),
        ("exp(log(ab))", "ab"),
    ],
)
def test_other_functions_are_aliased_up_to_their_rounding(small, earlier, last):
    result = sepgpu.check_model(small, f"y ~ {earlier} + {last}")
    assert (result.separation, estimates(result)) == ("overlap", ["finite", "finite", "aliased"])
    assert sepgpu.verify(small, result.certificate)
    forged = result.certificate
    forged["model"]["left_out"] = [] if forged["model"]["left_out"] else ["Intercept"]
    assert not sepgpu.verify(small, forged)


def test_shares_of_a_total_are_aliased():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 500, (200, 3)), columns=list("abc"))
    frame = frame.assign(n=frame.sum(axis=1), y=rng.integers(0, 3, 200))
    result = sepgpu.check_model(frame, "y ~ I(a/n) + I(b/n) + I(c/n)", "multinomial")
    assert estimates(result) == (["finite"] * 3 + ["aliased"]) * 2
    assert "I(c / n) is a combination" in " ".join(result.notices).replace("c/n", "c / n")


def test_a_relation_in_the_data_alone_leaves_nothing_out():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((99, 3)), columns=list("abx")).assign(y=np.arange(99) % 2)
    result = sepgpu.check_model(frame.assign(s=frame.a / 3 + frame.b), "y ~ sqrt(x) + a + b + s")
    assert result.certificate["model"]["left_out"] == []


@pytest.mark.parametrize("term", ["log(gdp * price)", "log(whole)", "log(computed)"])
def test_fixed_effects_absorb_a_logarithm(term):
    rng = np.random.default_rng(0)
    country, year = np.divmod(np.arange(240), 12)
    gdp, price = rng.integers(10**4, 10**7, 20)[country], rng.integers(90, 999, 12)[year]
    frame = pd.DataFrame({"country": country, "year": year, "gdp": gdp, "price": price / 100})
    frame = frame.assign(whole=gdp * price, computed=gdp / 7 * price, x=rng.normal(size=240))
    frame["y"] = rng.poisson(3, 240)
    result = sepgpu.check_model(frame, f"y ~ x + {term} | country + year", "poisson")
    assert (result.separation, estimates(result)) == ("overlap", ["finite", "aliased"])


def test_rows_on_a_hyperbola_are_tied_exactly():
    result = sepgpu.check_model(FAULTS / "log_near.csv", "y ~ log(a) + log(b)")
    assert (result.separation, len(result.separated_rows)) == ("quasi", 283)
    assert estimates(result) == ["-inf", "+inf", "+inf"]


def test_values_keep_their_order_and_their_logarithms():
    close = Exact([10**17 + k for k in range(50)], Fraction(1, 1000))
    assert (np.diff(logarithms.natural(close).integers) > 0).all()
    floats = np.random.default_rng(0).lognormal(0, 9, 500)
    assert logarithms.natural(Read(floats)).floats() == pytest.approx(np.log(floats), abs=1e-12)


def test_a_term_of_pure_rounding_is_aliased_and_a_huge_range_hides_no_real_one(small):
    result = sepgpu.check_model(small, "y ~ I(sqrt(ab)^2 - ab)")
    assert (result.separation, estimates(result)) == ("overlap", ["finite", "aliased"])
    a = np.repeat(np.arange(1, 41), 2)
    frame = pd.DataFrame({"a": np.append(a, 1), "b": np.append(a, 2), "y": np.arange(81) % 2})
    assert sepgpu.check_model(frame, "y ~ exp(a) + exp(b)").separated_rows == [80]


def test_a_certificate_may_not_leave_out_a_real_term(small, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(doubt, "last_entries", lambda free: [1])
        forged = sepgpu.check_model(small, "y ~ sqrt(a) + b").certificate
    assert forged["model"]["left_out"] == ["sqrt(a)"]
    assert not sepgpu.verify(small, forged)


def test_a_few_real_values_keep_a_term_that_is_rounding_elsewhere():
    x = np.random.default_rng(0).uniform(1, 2, 20_000).astype(np.float32)
    z = np.nextafter(x, np.float32([0, 9] * 10_000))
    z[:2] *= 1.002
    frame = pd.DataFrame({"x": x, "z": z, "y": np.arange(20_000) // 2 % 2})
    result = sepgpu.check_model(frame, "y ~ I(sqrt(x) - sqrt(z))")
    assert "aliased" not in estimates(result)
