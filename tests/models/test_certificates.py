"""What a model's certificate proves of the coefficients, and the false ones that are refused."""

import copy
import json
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sepgpu
from sepgpu.models import signs
from sepgpu.proof.claims.separation import Separation
from sepgpu.proof.models import certificate
from sepgpu.proof.models.elimination import Solutions

STORED = Path(__file__).with_name("stored")
# Level a has only successes, b has both outcomes, c only successes, and d only failures.
SITES = pd.DataFrame({"y": [1, 1, 0, 1, 1, 1, 0, 0], "g": list("aabbccdd")})
ESTIMATES = {"Intercept": "+inf", "g[T.b]": "-inf", "g[T.c]": "either", "g[T.d]": "-inf"}


@pytest.fixture(scope="module")
def proved():
    return sepgpu.check_model(SITES, "y ~ g").certificate


@pytest.fixture
def good(proved):
    return copy.deepcopy(proved)


def by_term(document):
    return {sign["term"]: sign for sign in document["signs"]["coefficients"]}


def test_the_signs_are_in_the_certificate_and_verify_prints_them(run, good):
    assert good["format"] >= certificate.SIGNS_FORMAT
    assert {term: sign["estimate"] for term, sign in by_term(good).items()} == ESTIMATES
    SITES.to_csv("t.csv", index=False)
    Path("c.json").write_text(json.dumps(good))
    done = run("verify", "t.csv", "c.json")
    assert done.status == 0
    assert "Intercept +inf, g[T.b] -inf, g[T.c] either and g[T.d] -inf" in done.text
    assert "not cover" not in done.text


@pytest.mark.parametrize("term", ESTIMATES)
def test_no_proof_passes_for_another_sign(good, term):
    """Whichever core or directions it is given."""
    count = len(good["signs"]["directions"])
    cores = [[], [len(SITES)], [0], [2], [4], [6], [0, 4], [0, 6]]
    proofs = [{"estimate": e, "core": core} for e in ("+inf", "-inf") for core in cores]
    proofs += [
        {"estimate": "either", "directions": pair} for pair in np.ndindex(count + 1, count + 1)
    ]
    for proof in proofs:
        if proof["estimate"] != ESTIMATES[term]:
            good["signs"]["coefficients"] = [{"level": None, "term": term, **proof}]
            assert not sepgpu.verify(SITES, good), proof


@pytest.mark.parametrize(
    ("term", "entry"), [("Intercept", 0), ("g[T.d]", 3)], ids=["Intercept", "d"]
)
def test_no_made_up_direction_passes(good, term, entry):
    """Short directions leave entries open, but not those that meet constraints of both signs."""
    good["signs"]["free"] = [0, 2, 3]
    either = {"level": None, "term": term, "estimate": "either", "directions": [0, 1]}
    good["signs"]["coefficients"] = [either]
    for others in ({}, {3 - entry: "0"}, {3 - entry: "1"}, {3 - entry: "-1"}, {2: "9"}, {1: "1"}):
        good["signs"]["directions"] = [
            {"entries": [entry, *others], "factors": [value, *others.values()]}
            for value in ("1", "-1")
        ]
        assert not sepgpu.verify(SITES, good), others


@pytest.mark.parametrize(("free", "intercept"), [([0, 2, 3], "2"), ([1, 2, 3], "-2")])
def test_directions_may_be_given_on_any_entries_that_determine_them(good, free, intercept):
    good["signs"]["free"] = free
    good["signs"]["directions"] = [
        {"entries": free[:2], "factors": [intercept, own]} for own in ("1", "-2")
    ]
    by_term(good)["g[T.c]"]["directions"] = [0, 1]
    assert sepgpu.verify(SITES, good)
    good["signs"]["directions"][1]["factors"][1] = "-201/100"
    assert not sepgpu.verify(SITES, good)


def test_solving_for_other_entries_keeps_the_solutions():
    forms = [{0: 1, 1: 2, 2: -1}, {1: 3, 3: 1, 4: 5}, {0: 1, 4: 1, 5: 1}]
    solutions = Solutions()
    for form in forms:
        solutions.require_zero(form)
    for free in ([0, 1, 3], [2, 3, 4], [1, 2, 5], [3, 4, 5]):
        other = solutions.in_terms_of(free)
        assert other.free(6) == free
        assert not any(map(other.reduced, forms))
    assert solutions.in_terms_of([0, 1, 2]).free(6) != [0, 1, 2]


@pytest.mark.parametrize(
    "change",
    [
        lambda c: c.pop("signs"),
        lambda c: c.update(format=1),
        lambda c: c.update(aliased=None, not_finite=None),
        lambda c: c["signs"].update(free=[0, 1, 2]),
        lambda c: c["signs"].update(free=[]),
        lambda c: c["data"].update(fingerprint="0" * 64),
        lambda c: c["data"].update(fingerprint="f" * 64),
        lambda c: c["model"].update(family=None),
        lambda c: c["separated_rows"].append(99),
        lambda c: c["separated_rows"].pop(),
        lambda c: c.update(signs=None, aliased=None, not_finite=[]),
        lambda c: c.update(signs=None, aliased=c["not_finite"], not_finite=None),
        lambda c: c["aliased"].append(c["not_finite"][0]),
        lambda c: c["not_finite"].append(c["not_finite"][0]),
        lambda c: [c["constraints"].pop(k) for k in Separation.Fields.__struct_fields__[:4]],
        lambda c: c["constraints"].update(negative=None),
        lambda c: c["data"].update(columns=["age"]),
        lambda c: c["constraints"].update(split="test"),
        lambda c: c["constraints"]["data"].update(columns=list("abc")),
        lambda c: c["constraints"]["data"].update(reading={"drop_missing": True}),
        lambda c: c["signs"]["free"].append(99),
        lambda c: c["signs"]["coefficients"].append(by_term(c)["g[T.d]"]),
        lambda c: c["signs"]["directions"][0]["factors"].pop(),
        lambda c: c["signs"]["directions"].append({"entries": [2, 2], "factors": ["1", "1"]}),
        lambda c: c["signs"]["directions"].append({"entries": [9], "factors": ["1"]}),
        lambda c: by_term(c)["g[T.d]"].update(term="age"),
        lambda c: by_term(c)["g[T.d]"].update(level="1"),
        lambda c: by_term(c)["g[T.d]"].update(estimate="finite"),
        lambda c: by_term(c)["g[T.d]"].update(directions=[0, 1]),
        lambda c: by_term(c)["g[T.d]"].pop("core"),
        lambda c: by_term(c)["g[T.c]"].update(core=[0]),
        lambda c: by_term(c)["g[T.c]"].pop("directions"),
        lambda c: by_term(c)["g[T.c]"]["directions"].reverse(),
    ],
)
def test_a_changed_certificate_is_refused(good, change):
    change(good)
    assert not sepgpu.verify(SITES, good)


def test_the_fingerprint_covers_the_outcome(good):
    other = sepgpu.check_model(SITES.assign(y=1 - SITES.y), "y ~ g").certificate
    assert other["data"]["fingerprint"] != good["data"]["fingerprint"]


@pytest.mark.parametrize("family", ["multinomial", "cumulative", "sequential"])
def test_integers_too_long_for_floats_keep_their_signs(family):
    table = pd.DataFrame({"y": [0, 0, 1, 1, 2, 2], "x": [1, 2, 2, 3, 4, 5]})
    long = table.assign(x=table.x + 10**18)
    short, found = (sepgpu.check_model(t, "y ~ x", family) for t in (table, long))
    assert (found.coefficients, found.separated_rows) == (short.coefficients, short.separated_rows)
    assert sepgpu.verify(long, found)


def test_a_logit_s_fixed_effects_are_not_absorbed_as_a_log_link_s_are():
    table = SITES.assign(x=[1, 2, 3, 3, 2, 1, 1, 3])
    plain, grouped = (sepgpu.check_model(table, f) for f in ("y ~ x + g", "y ~ x | g"))
    assert grouped.separated_rows == plain.separated_rows == [0, 1, 4, 5, 6, 7]


def test_hundreds_of_levels_keep_the_proof_short():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.integers(0, 2, 1200), "g": np.arange(1200) // 3})
    table.loc[:2, "y"] = 1
    result = sepgpu.check_model(table, "y ~ C(g)")
    stored = result.certificate["signs"]
    assert [s["estimate"] for s in stored["coefficients"]] == list(result.to_frame().estimate)
    assert len(stored["directions"]) > 1
    assert len(json.dumps(stored)) < 150 * len(result.coefficients)
    assert sepgpu.verify(table, result)


def test_a_stopped_run_keeps_the_signs_that_it_proved_and_loses_none(run, monkeypatch):
    SITES.to_csv("t.csv", index=False)
    possible = signs.possible

    def one_sign(*arguments):
        yield from islice(possible(*arguments), 1)
        raise KeyboardInterrupt

    def verified_after(search):
        monkeypatch.setattr(signs, "possible", search)
        run("model", "t.csv", "y ~ g", "--certificates", "c")
        done = run("verify", "t.csv", "c")
        assert done.status == 0
        return done.text

    assert "does not cover the signs of 3 of its 4" in verified_after(one_sign)
    assert "not cover" not in verified_after(possible)
    assert "not cover" not in verified_after(one_sign)


def test_certificates_without_signs_verify_and_say_so(run):
    folder = STORED / "unsigned"
    done = run("verify", folder / "table.csv", folder / "certificates")
    assert (done.status, "4 of 4 certificates verified" in done.text) == (0, True)
    assert done.text.count("not finite") == 4
    lines = [line for line in done.out.splitlines() if "|" not in line][:3]
    assert all("does not cover the signs" in line for line in lines)


def test_a_new_run_adds_the_signs_to_an_earlier_certificate(run):
    folder, name = STORED / "unsigned", "model-binomial-bb96dc10f452.json"
    Path("c").mkdir()
    Path("c", name).write_bytes((folder / "certificates" / name).read_bytes())
    done = run("model", folder / "table.csv", "y ~ dose + age + site", "--certificates", "c")
    assert "Resuming" in done.err
    assert "site[T.c] +inf" in run("verify", folder / "table.csv", Path("c", name)).text


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("threshold.csv", "comparisons with a column"),
        ("relevel.csv", "relevel's reference"),
        ("ordered.rds", "ordered factors"),
        ("two_shares.csv", "proportions"),
        ("log_alias.csv", "logarithms"),
    ],
)
def test_a_certificate_that_rests_on_a_misreading_asks_for_a_new_run(run, name, cause):
    source = STORED / "misread" / name
    done = run("verify", source, source.with_suffix(".json"))
    assert done.status == 1
    for words in ("reading has changed in this release", cause, "changelog", "Run the model again"):
        assert words in done.text


def test_a_certificate_of_this_release_blames_no_change(good, caplog):
    assert not sepgpu.verify(SITES[1:], good)
    assert "other data" in caplog.text
    assert "release" not in caplog.text


def test_python_s_verify_also_says_what_an_earlier_certificate_lacks(caplog):
    folder = STORED / "unsigned"
    path = min((folder / "certificates").iterdir())
    assert sepgpu.verify(folder / "table.csv", path)
    assert "does not cover the signs" in caplog.text
    assert not sepgpu.verify(SITES, path)
    assert "reading has changed in this release" in caplog.text
