"""The forms that only a GPU takes: lowered for CUDA, and run on the CPU."""

import re
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import sepgpu.parts
from sepgpu.errors import InputError
from sepgpu.parts import models, packing
from sepgpu.parts.kernels import kernel_pca, linear, network, orthonormal, resample, scope

pytestmark = pytest.mark.colab

PROGRAMS = [
    (linear, "fit"),
    (resample, "prepare"),
    (resample, "replicate"),
    (kernel_pca, "fit"),
    (kernel_pca, "evaluate"),
    (network, "train"),
    (network, "evaluate"),
    (models, "_canonical_pairs"),
]


@pytest.fixture
def fresh_traces():
    """JAX would reuse what it traced for the other kind of device."""
    jax.clear_caches()
    yield
    jax.clear_caches()


def test_every_program_is_listed():
    sources = Path(sepgpu.parts.__file__).parent.rglob("*.py")
    uses = sum(len(re.findall(r"(@|= )program\(", path.read_text("utf-8"))) for path in sources)
    assert uses == len(PROGRAMS)


@pytest.mark.smoke
def test_every_program_lowers_for_cuda_without_qr(draw, run, monkeypatch, fresh_traces):
    calls = {}

    def record(program, *arguments):
        calls[program.__wrapped__] = arguments
        return program(*arguments)

    for module, name in PROGRAMS:
        monkeypatch.setattr(module, name, partial(record, getattr(module, name)))
    run([draw(150, (20, 20)), draw(150, (20, 20))], resamples=4, methods=("kernel-pca", "mlp"))
    assert len(calls) == len(PROGRAMS)

    fit = next(iter(calls))
    batch, start, k, sweep, _ = calls.pop(fit)
    cases = list(calls.items())
    rows, pixels = batch.train.shape[1] + batch.test.shape[1], batch.pixels.shape[2]
    for route, length in (("pixels", pixels), ("images", rows), ("implicit", pixels)):
        start = packing.starting_vectors(len(start), length, float)
        cases.append((fit, (batch, start, k, sweep, route)))
    jax.clear_caches()
    monkeypatch.setattr(scope, "_platform", lambda: "gpu")
    for function, arguments in cases:
        static = [j for j, value in enumerate(arguments) if isinstance(value, int | str)]
        with scope.computing_on(jax.devices("cpu")[0]):
            traced = jax.jit(function, static_argnums=static).trace(*arguments)
            text = traced.lower(lowering_platforms=("cuda",)).as_text()
        assert not re.search("geqrf|orgqr|householder|lapack", text, re.IGNORECASE), function


def blocks(count, length):
    """Well and badly conditioned, with repeated rows, with a zero row, and of extreme sizes."""
    random = np.random.default_rng(0)
    plain = random.normal(size=(count, length))
    mixes = random.normal(size=(count, count))
    graded = [mixes * np.logspace(0, -digits, count) @ plain for digits in (7, 16, 30)]
    holed = plain * (np.arange(count) != 2)[:, None]
    scaled = plain * np.logspace(-30, 30, count)[:, None]
    return np.stack([plain, *graded, plain[np.arange(count) % 2], holed, 0 * plain, scaled])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(12, 400), (16, 16), (136, 144), (12, 20_000)])
def test_cholesky_qr_gives_an_orthonormal_basis_whatever_the_rank(shape, dtype):
    rows = blocks(*shape).astype(dtype)
    with scope.computing_on(jax.devices("cpu")[0]):
        one = jax.jit(orthonormal.by_cholesky)
        basis = np.array([one(block) for block in rows], float)
    slack = 100 * np.finfo(dtype).eps
    assert np.abs(basis @ basis.mT - np.eye(shape[0])).max() < slack
    missed = np.abs(rows - rows @ basis.mT @ basis).max(-1)
    assert (missed <= 10 * slack * np.abs(rows).max(-1)).all()


def test_cholesky_qr_changes_no_result(draw, run, monkeypatch, fresh_traces):
    steep = draw(100) + 1e3 * np.sin(np.arange(100))[:, None, None]
    low_rank = draw(100, noise=0)
    flat = draw(100)
    flat[:, 3:] = flat[:, 3:4, :1] * np.arange(6) + flat[:, 4:5, :1]

    def figures():
        with pytest.raises(InputError, match="has rank 2"):
            run([flat], sweep=20)
        classes = (draw(100), steep, low_rank)
        results = [run([images], sweep=20, resamples=6)[0] for images in classes]
        return [[r.r2, *r.correlations, *r.weights[0], *r.interval, *r.sweep.r2] for r in results]

    expected = figures()
    jax.clear_caches()
    monkeypatch.setattr(orthonormal, "on_cpu", lambda: False)
    for found, wanted in zip(figures(), expected, strict=True):
        assert found == pytest.approx(wanted, abs=1e-4)
