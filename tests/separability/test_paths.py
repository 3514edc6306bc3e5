"""One catalogue of problems and models, through both sides of every switch of method.

A size, a sparsity or a storage chooses many methods, which docs/architecture.md lists. Each of the
`SWITCHES` moves one threshold, shows that the other method then ran, and must change no finding.
"""

import contextlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from math import inf
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import planted
import pytest
import simulated
from msgspec.structs import asdict
from scipy import sparse

import sepgpu
from sepgpu.engine.analyses import ANALYSES
from sepgpu.engine.runtime import devices
from sepgpu.errors import InputError
from sepgpu.kernels import clearing
from sepgpu.kernels.written_lines import DenseLines


class Case(NamedTuple):
    """`make` gives X and y, or a table. `answer` is the separation that it was made to have."""

    make: Callable
    answer: str
    options: dict


def problem(make, answer, **options):
    return Case(make, answer, {"explain": True, "max_margin": True, "device": "cpu"} | options)


def model(make, answer, formula, family):
    return Case(make, answer, {"formula": formula, "family": family, "device": "cpu"})


def indicators(rng, rows, *levels):
    return np.hstack([np.eye(count)[rng.integers(0, count, rows)] for count in levels])


def far_from_zero(rng):
    """A column of times, which a sparse matrix cannot centre."""
    X, y = planted.separable(rng, 24, 13)
    X[:, 0] += 1e9
    return X, y


def levels(rng):
    """Two factors, of which some levels have one class only."""
    return indicators(rng, 500, 100, 4), rng.random(500) < 0.3


def chain(rng):
    """Neighbours beat each other both ways, but for one pair. Such lines have a thin factor."""
    first, y = np.arange(200).repeat(2), np.arange(400) % 2
    y[140] = 1
    return np.eye(201)[first] - np.eye(201)[first + 1], y


def words(rng, conflict):
    X = np.zeros((50 + conflict, 150))
    X[np.arange(50).repeat(8), rng.zipf(1.3, 400) % 150] = 1
    X[50:] = X[:conflict]
    return X, np.append(np.arange(50) % 2, 1 - np.arange(conflict) % 2)


def copies(rng):
    """Floats beside copies of them and indicators, which make a core's equations dependent."""
    floats = rng.normal(size=(150, 8))
    return np.c_[floats, floats[:, :2], indicators(rng, 150, 3)], rng.integers(0, 2, 150)


def slanted_levels(rng):
    """A column that is constant within each level, by factors that are no simple fractions."""
    X = indicators(rng, 300, 30)
    return np.c_[X, X @ rng.normal(size=30)], rng.random(300) < 0.25


def shares(rng):
    """They add up to 1 but for rounding."""
    return rng.dirichlet(np.full(8, 0.3), 500), rng.integers(0, 2, 500)


def few_twins(rng):
    """Hardly more rows than columns, and so separable but for three twins."""
    X, y = rng.normal(size=(80, 60)), np.arange(80) % 2
    return np.vstack([X, X[:3]]), np.append(y, 1 - y[:3])


def thin_gap(rng):
    """Whole numbers, but for four odd rows whose last digit alone keeps the classes apart."""
    X, y = np.tile([[0.0, 0], [3, 3]], (30, 1)), np.arange(60) % 2
    X[[1, 2, 3, 6]] = [[0.9, 0.9], [0.1, 0.5], [0.3, 0.4], [0.5, 0.1]]
    return X, y


def standardised(rng):
    """Twelve rows are separated, but for the rounding of float32."""
    X, y = rng.normal(20, 4, (400, 5)).round(2), rng.random(400) < 0.4
    X[:, 4] = X[:, 0] - X[:, 1] - 2 * (np.arange(400) < 12)
    y[:12], X = False, X.astype(np.float32)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def slight_gap(rng):
    """The same, where the gap is only a thousand times that rounding."""
    X, y = rng.normal(size=(40, 5)), rng.random(40) < 0.4
    X[:, 4] = X[:, 0] - X[:, 1] - 2e-4 * (np.arange(40) < 6)
    return X.astype(np.float32), y & (np.arange(40) >= 6)


def low_rank(rng):
    """A float32 map of three dimensions, which only its rounding makes separable."""
    X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 50))
    return X.astype(np.float32), np.arange(40) % 2


def coarse_times(rng):
    """In float32, one column's rounding is nearly as wide as the gap."""
    X, y = planted.separable(rng, 200, 6, 0.003)
    return (X + 1e4 * np.eye(6)[0]).astype(np.float32), y


def pinwheel(rng):
    """Each two of three classes are separable, and no softmax fits them all."""
    turns = np.exp(2j * np.pi / 3 * np.arange(3))[:, None]
    blades = (turns * (np.linspace(-1, 6, 120) + 1j)).ravel()
    X = np.c_[blades.real, blades.imag, 0.001 * rng.normal(size=(360, 3))]
    return X, np.arange(360) // 120


def rare_words(rng):
    """Few rows a class, and half of them with a column to themselves: a yes may be luck."""
    y = np.arange(48) // 12
    return np.c_[0.1 * rng.normal(size=(48, 8)) + np.eye(4, 8)[y], np.eye(48)[:, ::2]], y


def mislabelled(rng):
    X, y = planted.separable(rng, 120, 3, 0.5)
    y[np.argsort(-np.abs(X).sum(axis=1))[:2]] ^= 1
    return X, y


def survey(rng, classes):
    """A rare group has the lowest outcome only, and `twice` is aliased."""
    table = pd.DataFrame({"x": rng.normal(size=240).round(2), "g": np.arange(240) % 12})
    table["y"] = rng.integers(0, classes, 240) * (table.g != 5)
    return table.assign(twice=2 * table.x, rare=(table.g == 5) * 1)


def panel(rng):
    """Counts, with people who never have any, a column that the effects absorb, and a rare one."""
    person, rare = np.arange(300) // 3, np.arange(300) % 50 == 25
    y = rng.integers(1, 4, 300) * (person > 4) * ~rare
    x = rng.integers(-9, 10, 300)
    return pd.DataFrame({"y": y, "x": x, "old": person % 7, "rare": rare * 1, "person": person})


def as_table(make):
    def table(rng):
        X, y = make(rng)
        return pd.DataFrame(X).add_prefix("x").assign(y=y)

    return table


def with_factor(rng):
    """A frame with a column of text, which is coded with indicators."""
    table = survey(rng, 2)
    return table[["x"]].assign(g=table.g.map("level {}".format)), table.y


YES, QUASI, NO = "complete", "quasi", "overlap"
CATALOGUE = {
    "tiny yes": problem(lambda rng: planted.separable(rng, 30, 3), YES),
    "tiny no": problem(lambda rng: planted.blobs(rng, 2, 15, 3, 9), NO),
    "tiny quasi": problem(lambda rng: planted.quasi(rng, 24, 4, 5), QUASI),
    "tall yes": problem(lambda rng: planted.separable(rng, 1500, 8, 0.01), YES),
    "tall no": problem(lambda rng: planted.blobs(rng, 2, 750, 8, 3), NO),
    "tall quasi": problem(lambda rng: planted.quasi(rng, 700, 8, 9), QUASI),
    "wide": problem(lambda rng: planted.blobs(rng, 2, 12, 500, 5), YES),
    "square no": problem(lambda rng: planted.blobs(rng, 2, 250, 70, 30), NO),
    "thin yes": problem(lambda rng: planted.separable(rng, 200, 4, 1e-9), YES),
    "far from zero": problem(far_from_zero, YES),
    "levels": problem(levels, QUASI),
    "chain": problem(chain, QUASI),
    "words yes": problem(lambda rng: words(rng, 0), YES),
    "words quasi": problem(lambda rng: words(rng, 1), QUASI),
    "copies": problem(copies, NO),
    "slanted levels": problem(slanted_levels, QUASI),
    "shares": problem(shares, NO),
    "few twins": problem(few_twins, QUASI),
    "thin gap": problem(thin_gap, YES),
    "standardised": problem(standardised, NO),
    "slight gap": problem(slight_gap, NO),
    "low rank": problem(low_rank, YES, max_margin=False),
    "coarse times": problem(coarse_times, YES),
    "frame": problem(with_factor, QUASI),
    "softmax yes": problem(lambda rng: planted.blobs(rng, 4, 60, 8, 0.3), YES, softmax=True),
    "softmax no": problem(lambda rng: planted.blobs(rng, 3, 60, 3, 3), NO, softmax=True),
    "pinwheel": problem(pinwheel, NO, softmax=True),
    "many pairs": problem(lambda rng: planted.blobs(rng, 6, 60, 4, 0.8), None, max_margin=False),
    "rare words": problem(rare_words, YES),
    "mislabelled": problem(mislabelled, NO, removal=True),
    "logit": model(lambda rng: survey(rng, 2), QUASI, "y ~ x + twice + C(g)", "binomial"),
    "multinomial": model(lambda rng: survey(rng, 3), QUASI, "y ~ x + rare", "multinomial"),
    "ordinal": model(lambda rng: survey(rng, 3), QUASI, "y ~ 0 + x + rare", "cumulative"),
    "poisson": model(panel, QUASI, "y ~ x + old + rare | person", "poisson"),
    "complete logit": model(
        as_table(lambda rng: planted.separable(rng, 40, 3)), YES, "y ~ .", "binomial"
    ),
    "rounded logit": model(as_table(standardised), NO, "y ~ .", "binomial"),
}
NEARLY_SEPARATED = {"standardised": 12, "rounded logit": 12, "slight gap": 6}


class Switch(NamedTuple):
    """`thresholds` send each of the `cases` the other way, with X as a CSR array if it is `sparse`.

    The function that is its `witness` shows that: it is called on one side only or, with a `view`
    of its result and its arguments, it is seen to do something else.
    """

    thresholds: dict
    witness: str
    cases: tuple
    view: Callable = lambda *_: "called"
    sparse: bool = False


def size_of_batch(_, stage, findings):
    return len(findings) > 1


def is_dense(_, equations, *__):
    return isinstance(equations.lines, np.ndarray)


STAGES, SEPARATING = "engine.stages.", "engine.analyses.separating."
REMOVING, MARGIN = "engine.analyses.removing.", "engine.analyses.margin."
KEPT_SPARSE = {"engine.residence.DENSE_COLUMNS": 0}
SPARSE_EQUATIONS = {"kernels.normal.DENSE_SHARE": inf, "kernels.normal.DENSE_PRODUCTS": 0}
NO_HESSIAN = SPARSE_EQUATIONS | {"kernels.normal.QUICK_HESSIAN": 0}
ARRAYS = tuple(n for n, case in CATALOGUE.items() if "formula" not in case.options and n != "frame")

SWITCHES = {
    # The storage.
    "sparse storage": Switch({}, "data.sparse.canonical", ARRAYS, sparse=True),
    "sparse rows stay sparse": Switch(
        KEPT_SPARSE | {"kernels.shrinking.SMALL": 0}, STAGES + "sparse.Conjugate.search",
        ("tall yes", "tall no", "tall quasi", "square no", "pinwheel"), sparse=True,
    ),
    "a layer on sparse rows": Switch(
        KEPT_SPARSE, "engine.layers.SparseRows", ("softmax yes", "pinwheel"), sparse=True
    ),
    "sparse indicators": Switch(
        {"data.tables.onehot._SMALL_ENTRIES": 0, "data.tables.onehot._MOST_GROWTH": 0},
        "data.tables.onehot._indicators", ("frame",),
    ),
    "small chunks": Switch(
        {"data.matrix.CHUNK_ENTRIES": 64}, "data.numbers.small_and_whole",
        ("thin gap", "levels"), lambda _, values: values.size,
    ),
    "a sample of rows for the precision": Switch(
        {"data.matrix.SAMPLED_ROWS": 15}, "data.numbers.last_place",
        ("thin gap",), lambda _, column: len(column),
    ),
    "a sample of rows for the noise": Switch(
        {"data.noise.SAMPLE_ENTRIES": 1, "data.noise.FEWEST_ROWS": 15}, "data.noise._sample",
        ("standardised", "low rank", "thin gap"), lambda found, _: len(found[0]),
    ),
    "no dense look for flat directions": Switch(
        {"engine.flat.FEW_ENTRIES": 0}, "engine.flat.span", ("tiny no",),
    ),
    # The searches.
    "no subtable": Switch(
        {STAGES + "sparse.FEWEST_COLUMNS": inf}, STAGES + "sparse.Subtable.search",
        ("levels", "chain"),
    ),
    "means": Switch(
        {STAGES + "batched.MEANS_CLASSES": 0}, "kernels.separation.by_means",
        ("many pairs", "wide"),
    ),
    "batched": Switch(
        {STAGES + "batched.WORTH_BATCHING": 0}, "kernels.separation.search",
        ("tiny yes", "tiny no", "tiny quasi", "thin yes", "thin gap", "slight gap", "coarse times"),
    ),
    "one by one": Switch(
        {STAGES + "batched.WORTH_BATCHING": inf}, "kernels.separation.search",
        ("tall yes", "tall no", "tall quasi", "wide", "many pairs"),
    ),
    "no least squares": Switch(
        {"kernels.shrinking.SMALL": 0}, "kernels.shrinking.nearest_to_origin",
        ("tiny yes", "tiny no", "tall no", "softmax no"),
    ),
    "magnify": Switch(
        {STAGES + "sparse.ZOOM_COLUMNS": 0}, STAGES + "sparse.Magnify.search", ("shares",)
    ),
    "layer": Switch(
        {STAGES + "softmax.WORTH_IT": 0}, STAGES + "softmax.Layers.run", ("softmax no",)
    ),
    "no layer": Switch(
        {STAGES + "softmax.WORTH_IT": inf}, STAGES + "softmax.Layers.run",
        ("softmax yes", "pinwheel"),
    ),
    "a layer without its Hessian": Switch(
        {STAGES + "softmax.THOROUGH_WIDTH": 0}, "kernels.layer._hessian", ("pinwheel",)
    ),
    "a layer without whitening": Switch(
        {"kernels.layer.WHITENED_COLUMNS": 0}, "kernels.layer._whitening",
        ("softmax yes", "pinwheel"),
    ),
    "a sample of rows for a layer's curvature": Switch(
        {"kernels.layer.CURVATURE_ROWS": 1}, "kernels.layer._whitening",
        ("softmax yes", "pinwheel"), lambda _, rows, *__: len(rows.block),
    ),
    "a sample of lines before peeling": Switch(
        {"engine.reductions.peeling.SAMPLED": 2}, "engine.reductions.peeling._plainly_mixed",
        ("tiny no", "tall no", "levels"),
    ),
    "threads": Switch(
        {"engine.run.WORTH_THREADS": 0, "engine.run.cores": lambda: 2}, "engine.pipeline.stages",
        ("many pairs",), lambda _, workspace: workspace.workers,
    ),
    # Newton's method and the pivots.
    "a large working set": Switch(
        {"kernels.tolerances.LARGE_ROWS": 0}, "kernels.separation._State.__init__",
        ("tall yes", "tall no"), lambda _, state, *__: state.ridge_shrink,
    ),
    "margins that wait": Switch(
        {"kernels.separation.WORTH_SKIPPING": 0}, "kernels.separation._State.__init__",
        ("tall yes", "tall no"), lambda _, state, *__: state.may_wait,
    ),
    "a sifted line search": Switch(
        {"kernels.newton.WORTH_SIFTING": 0}, "kernels.newton._line_search",
        ("tall yes", "tall no"), lambda _, backend, shortfalls, *__: shortfalls.size,
    ),
    "steps in the columns' dimension": Switch(
        {"kernels.tolerances.DUAL_ROWS": 0}, "kernels.cpu.Cpu.gram",
        ("wide",), lambda gram, *_: gram.shape,
    ),
    "LAPACK's Gram matrices": Switch(
        {"kernels.cpu.SMALL_GRAM": 0}, "kernels.lapack.gram", ("tall no", "square no")
    ),
    "Cholesky factors of a whole stack": Switch(
        {"kernels.small_cholesky.FEWEST": 0}, "kernels.small_cholesky.factor",
        ("tall yes", "tall no", "many pairs"),
    ),
    "cores shrunk one at a time": Switch(
        {STAGES + "shrink.CPU_COLUMNS": 0}, STAGES + "shrink.Shrink.run",
        ("many pairs",), size_of_batch,
    ),
    "pivots in step": Switch(
        {"kernels.shrinking.SMALL": 0}, "kernels.pivoting.in_step", ("many pairs",)
    ),
    # The checker and Clarabel.
    "dependent equations left out": Switch(
        {"proof.cores._QUICK_EXACTLY": 0}, "proof.cores._without_plain_dependence", ("copies",)
    ),
    "a ruling with fixed biases": Switch(
        {"engine.referee.MOST_BIASES": 2}, "engine.referee._stack_directions",
        ("softmax yes",), lambda _, lowest: lowest.shape,
    ),
    "a ruling on a whole core": Switch(
        {"engine.referee.MOST_SUMS": inf}, "engine.referee._summed",
        ("tall no", "pinwheel"), lambda sums, _: len(sums),
    ),
    # The explanation.
    "an enclosure": Switch(
        {SEPARATING + "lines.SMALL_ENTRIES": 0}, SEPARATING + "lines._enclosed",
        ("tiny no", "tiny quasi", "copies", "standardised", "slight gap", "ordinal"),
    ),
    "big integers": Switch(
        {SEPARATING + "lines.SMALL_ENTRIES": inf}, SEPARATING + "lines._enclosed",
        ("tall no", "tall quasi", "slanted levels", "shares", "logit"),
    ),
    "an enclosure of wide rows": Switch(
        {SEPARATING + "lines._is_filled": lambda _: False}, SEPARATING + "lines._enclosed",
        ("few twins",),
    ),
    "projecting in floats": Switch(
        {SEPARATING + "outside.COSTLY": 0}, SEPARATING + "outside._through_floats",
        ("tiny quasi", "few twins"),
    ),
    "a sample of lines to cancel": Switch(
        {"engine.working_set.FEWEST_DRAWN": 0, SEPARATING + "enclosed.NEARLY_SPANNING": inf},
        SEPARATING + "enclosed.covering", ("tall no", "tall quasi"),
        lambda some, lines, *_: len(some) < lines.shape[0],
    ),
    "elimination with a triangle": Switch(
        {"kernels.elimination.NARROW": 0}, "kernels.elimination.triangle",
        ("slanted levels", "logit"), lambda found, *_: len(found.lines) > 0,
    ),
    "elimination without one": Switch(
        {"kernels.elimination.NARROW": 10**6}, "kernels.elimination.triangle",
        ("levels", "chain"), lambda found, *_: len(found.lines) > 0,
    ),
    "no dependence solved for": Switch(
        {"engine.span.MOST_SOLVED": 0}, "engine.span._solved", ("slanted levels",)
    ),
    "sparse normal equations": Switch(
        SPARSE_EQUATIONS, "kernels.normal.NormalEquations.solve", ("levels", "tall quasi"), is_dense
    ),
    "conjugate gradients for them": Switch(
        NO_HESSIAN, "kernels.normal.NormalEquations._iterate", ("levels", "tall quasi")
    ),
    "a thin factor for them": Switch(
        NO_HESSIAN | {"kernels.normal.FEW_STEPS": 0}, "kernels.normal.NormalEquations._solve_thin",
        ("levels",),
    ),
    "a look at the rounding by conjugate gradients": Switch(
        {"engine.analyses.rounding.DENSE_WIDTH": 0}, "kernels.written_lines.SparseLines.solve",
        ("low rank", "thin gap"),
    ),
    # The widest margin, the chance and the rows to remove.
    "the method of multipliers": Switch(
        {MARGIN + "FEW_SUPPORT": 0}, "kernels.widest.of_dense",
        ("tiny yes", "tall yes", "wide", "far from zero", "words yes"),
    ),
    "the method of multipliers on sparse rows": Switch(
        {MARGIN + "FEW_SUPPORT": 0}, "kernels.widest.of_sparse",
        ("tiny yes", "far from zero", "words yes"), sparse=True,
    ),
    "each class measured once": Switch(
        {"engine.chance.PAIRWISE_PRODUCTS": 0}, "engine.chance._of_one_pair_among_many",
        ("rare words", "far from zero", "words yes", "wide"),
    ),
    "a rank from a sample": Switch(
        {"kernels.ranks.LARGEST_GRAM": 10}, "kernels.ranks.rank",
        ("wide", "far from zero"), lambda _, rows: rows.shape,
    ),
    "removal by a layer": Switch(
        {REMOVING + "upper.WIDEST": 0}, REMOVING + "upper._by_layer", ("mislabelled",)
    ),
    "removal with the least effort": Switch(
        {REMOVING + "upper.USUAL_PROBLEMS": 0}, REMOVING + "bounds.decide", ("mislabelled",)
    ),
    "removal by cores one after another": Switch(
        {REMOVING + "bounds.SMALL_ENTRIES": 0, REMOVING + "bounds.PACKED_WIDTH": 0},
        REMOVING + "bounds._one_after_another", ("mislabelled",),
    ),
    # Models.
    "sparse constraints": Switch(
        {"proof.models.constraints._SMALL_ENTRIES": 0, "proof.models.constraints._DENSE_SHARE": 2},
        "proof.models.constraints._compact",
        ("logit", "multinomial", "ordinal", "poisson", "complete logit", "rounded logit"),
        lambda matrix, _: matrix.sparse,
    ),
    "no fixed effect absorbed": Switch(
        {"proof.models.constraints.small_and_whole": lambda values: values != values},
        "proof.models.constraints.Constraints._absorbed",
        ("poisson",), lambda matrix, _: matrix is None,
    ),
    "sparse exact elimination": Switch(
        {"proof.models.elimination._FEWEST_IN_BATCH": 1},
        "proof.models.elimination.Solutions.require_all",
        ("logit", "poisson"), lambda _, solutions, forms, dense: len(dense),
    ),
}  # fmt: skip


@contextlib.contextmanager
def moved(thresholds):
    with contextlib.ExitStack() as patches:
        for name, value in thresholds.items():
            patches.enter_context(patch(f"sepgpu.{name}", value))
        yield


def watching(seen):
    """Each switch's witness, in a form that adds its view of each call to `seen`."""

    def watched(witness):
        function = pkgutil.resolve_name(f"sepgpu.{witness}")
        views = {name: s.view for name, s in SWITCHES.items() if s.witness == witness}

        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            for name, view in views.items():
                seen[name].add(view(result, *arguments))
            return result

        return call

    return {switch.witness: watched(switch.witness) for switch in SWITCHES.values()}


# Many cores, supports or sets of columns may prove the same thing. Those are only verified.
NOT_UNIQUE = {"max_margin", "removal", "separating_columns"}
FIELDS = ["verdict", "referee", "reason", "notes", "chance"]
FIELDS += [f for a in ANALYSES for f in a.Fields.__struct_fields__ if f not in NOT_UNIQUE]
TOLERANCES = {"margin": {"rel": 2e-6, "abs": 0}, "widest": {"abs": 2e-3}}


def of_problem(result):
    return {field: getattr(result, field) for field in FIELDS} | {
        "margin": result.margin,
        "widest": result.margin and result.hyperplane[0],
        "removal": result.removal and (result.removal["lower"], result.removal["upper"]),
    }


def made(name):
    return CATALOGUE[name].make(np.random.default_rng(0))


def findings(data, options):
    """All that a user is told of a model, or of each problem, with every proof verified."""
    if "formula" in options:
        result = sepgpu.check_model(data, **options)
        assert sepgpu.verify(data, result)
        return [asdict(result.document().model)]
    results = sepgpu.check_all(*data, **options)
    assert all(sepgpu.verify(*data, result) for result in results)
    return list(map(of_problem, results))


def observed(name, thresholds, as_sparse=False):
    """The findings, and what each switch's witness saw."""
    seen, data = defaultdict(set), made(name)
    if as_sparse:
        data = sparse.csr_array(data[0]), data[1]
    with moved(watching(seen)), moved(thresholds):
        return findings(data, CATALOGUE[name].options), seen


@cache
def usual(name, as_sparse):
    return observed(name, {}, as_sparse)


def differences(found, name, but=()):
    """Each finding that is not the usual one, beside that, `but` for some fields."""
    return [
        (name, field, one[field], value)
        for one, expected in zip(found, usual(name, False)[0], strict=True)
        for field, value in expected.items()
        if field not in but
        and one[field] != value
        and not (field in TOLERANCES and one[field] == pytest.approx(value, **TOLERANCES[field]))
    ]


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_catalogue_has_its_planted_answers(name):
    found, answer = usual(name, False)[0], CATALOGUE[name].answer
    assert {one["separation"] for one in found} == ({answer} if answer else {YES, NO})
    assert not any(one["reason"] for one in found)
    assert bool(found[0].get("only_by_rounding")) == (name == "low rank")
    assert len(found[0]["nearly_separated_rows"]) == NEARLY_SEPARATED.get(name, 0)


@pytest.mark.parametrize(
    ("switch", "name"), [(switch, name) for switch in SWITCHES for name in SWITCHES[switch].cases]
)
def test_both_sides_of_a_switch_are_taken_and_agree(switch, name):
    own = SWITCHES[switch]
    found, seen = observed(name, own.thresholds, own.sparse)
    assert differences(found, name) == []
    assert seen[switch] != usual(name, own.sparse and bool(own.thresholds))[1][switch]


@pytest.mark.slow
@pytest.mark.parametrize("switch", SWITCHES)
def test_no_switch_changes_the_rest_of_the_catalogue(switch):
    own, found = SWITCHES[switch], []
    for name in sorted(set(ARRAYS if own.sparse else CATALOGUE) - set(own.cases)):
        found += differences(observed(name, own.thresholds, own.sparse)[0], name)
    assert found == []


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOGUE)
def test_a_gpu_finds_the_same(name):
    with devices.standing_in(simulated.gpu()), moved({"engine.methods.WORTH_THE_DEVICE": 0}):
        found = findings(made(name), CATALOGUE[name].options | {"device": "cuda"})
    assert differences(found, name) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(CATALOGUE) - {"mislabelled"}))
def test_many_copies_of_each_row_change_nothing(name):
    """Up to half a million entries pass the real thresholds. Each row's copies follow it."""
    data, options = made(name), CATALOGUE[name].options
    is_model = "formula" in options
    parts = [data] if is_model else data
    times = min(500_000 // parts[0].size, 1000)
    copied = [part.take(np.arange(len(part)).repeat(times), axis=0) for part in parts]
    found = findings(copied[0] if is_model else copied, options)
    for one in found:
        for field, listed in one.items():
            if field.endswith("separated_rows") and listed:
                one[field] = [row // times for row in listed[::times]]
                assert len(listed) == times * len(one[field])
    assert (
        differences(
            found, name, but={"chance", "rows", "separated_names", "nearly_separated_names"}
        )
        == []
    )


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ARRAYS)
def test_many_empty_columns_change_nothing(name, form):
    X, y = made(name)
    padded = form(np.c_[X, np.zeros((len(X), 1100), X.dtype)])
    found = findings((padded, y), CATALOGUE[name].options)
    assert differences(found, name, but={"widest", "removal"}) == []
    if bounds := found[0]["removal"]:  # a wide problem gets less effort
        assert bounds[0] <= usual(name, False)[0][0]["removal"][0] == bounds[1]


@pytest.mark.parametrize("name", ["tiny quasi", "standardised"])
def test_only_a_small_table_is_explained_unasked_and_then_in_the_same_way(name):
    options = CATALOGUE[name].options | {"explain": None}
    assert differences(findings(made(name), options), name) == []
    with moved({"engine.analyses.explanation.INSTANT_ENTRIES": 0}):
        (found,) = findings(made(name), options)
    assert (found["verdict"], found["separation"]) == ("not_separable", None)


@pytest.mark.parametrize("seed", range(8))
def test_a_plane_that_clears_the_rounding_is_found_without_a_start(seed):
    """Otherwise `only_by_rounding` would depend on which search had proposed a plane."""
    X, y = planted.separable(np.random.default_rng(seed), 300, 12, 1e-3)
    lines = np.c_[X, np.ones(300)] * (2 * y - 1)[:, None]
    reach = np.append(np.full(12, 0.8e-3), 1e-300)
    path = clearing.planes(DenseLines(lines), len(lines), reach)
    assert any((lines @ plane).min() > np.linalg.norm(plane * reach) for plane in path)


def unlike_columns():
    """Three classes with a few wrong labels, in columns of many sizes. One holds times."""
    rng = np.random.default_rng(0)
    X, y = planted.blobs(rng, 3, 60, 12, 0.4)
    X *= (rng.random(X.shape) < 0.9) * np.geomspace(1, 1e3, 12)
    X[:, 0] += 1e9
    y[[5, 17]] = 1
    return X, y


def probed(X, y):
    (probe,) = sepgpu.probe(X, y, device="cpu")
    suspects = {suspect.row for suspect in sepgpu.find_suspects(X, y, 2, device="cpu")}
    return probe.separable_pairs, probe.softmax, probe.margin, probe.accuracy, suspects


@pytest.mark.parametrize(
    ("form", "thresholds", "witness", "calls"),
    [
        (sparse.csr_array, {}, "_sparse", False),
        (sparse.csr_array, {"probes.kernels.basis.MOST_FILLED": 0}, "_sparse", True),
        (np.array, {"probes.kernels.basis.MOST_AXES": 0}, "_principal_axes", False),
    ],
)
def test_a_probe_finds_the_same_in_every_basis(form, thresholds, witness, calls):
    X, y = unlike_columns()
    name = f"sepgpu.probes.kernels.basis.{witness}"
    with moved(thresholds), patch(name, wraps=pkgutil.resolve_name(name)) as watched:
        pairs, softmax, margin, accuracy, suspects = probed(form(X), y)
    assert watched.called == calls
    assert suspects == {5, 17}
    # The fits stop short of the optimum, which may turn a held-out row or two.
    margin, accuracy = pytest.approx(margin, rel=1e-5), pytest.approx(accuracy, abs=0.06)
    assert (pairs, softmax, margin, accuracy, suspects) == probed(X, y)


@pytest.mark.parametrize("first", ["3", "1.5"])
@pytest.mark.parametrize(
    "cell",
    ["007", "+5", "1e3", "1.0", ".5", " 5", "1,234", "5%", "1e400", "1e-400", "9007199254740993",
     "inf", "NAN", "#N/A", "", "true", "1_000", "0x10"],
)  # fmt: skip
def test_a_large_csv_file_is_read_as_a_small_one_is(tmp_path, first, cell):
    path = tmp_path / "table.csv"
    rows = [f"{first if row % 2 else 2},{row % 2}" for row in range(250)]
    path.write_text("\n".join(["x,y", *rows, f'"{cell}",1']))

    def read(small_bytes):
        with moved({"data.readers.delimited.SMALL_BYTES": small_bytes}):
            try:
                return sepgpu.load(path, drop_missing=True).fingerprint
            except InputError as error:
                return str(error)

    assert read(0) == read(inf)
