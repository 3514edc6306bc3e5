"""Numbers that their storage could change: subnormals, repeated entries, another platform."""

import ctypes
import platform
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sepgpu.data import subnormals
from sepgpu.data.arrays import to_dataset
from sepgpu.errors import InputError


@contextmanager
def flushing():
    """Set FTZ and DAZ in this thread, as loading a library built with -ffast-math does."""
    if (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"):
        pytest.skip("this sets x86's flags through glibc")
    libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    libm.fesetenv((ctypes.c_uint32 * 8)(*environment[:7], environment[7] | 0x8040))
    try:
        assert subnormals.flushed()
        yield
    finally:
        libm.fesetenv(environment)


FORMS = [np.asarray, sparse.csr_array, sparse.coo_array, pd.DataFrame]


@pytest.mark.parametrize("form", FORMS)
def test_float32_subnormals_survive_flushing(form):
    values = np.float32([[0, 0.1], [-1e-40, 1]])
    X, wanted = form(values), [Fraction(value) for value in values.ravel().tolist()]
    with flushing():
        integers, units = to_dataset(X, [0, 1]).matrix.exact(np.arange(2), np.arange(2))
    assert (integers * units).ravel().tolist() == wanted


@pytest.mark.parametrize("form", [*FORMS, lambda values: values.astype(object)])
def test_float64_subnormals_are_refused_only_while_flushing(form):
    X = form(np.array([[0], [1e-310]]))
    assert to_dataset(X, [0, 1]).matrix.dense()[1, 0] == 1e-310
    with flushing(), pytest.raises(InputError, match="another library"):
        to_dataset(X, [0, 1])


def test_ordinary_float32_is_used_in_place():
    X = np.float32([[0, -0.0], [np.finfo(np.float32).tiny, -1]])
    assert np.shares_memory(to_dataset(X, [0, 1]).X, X)


@pytest.mark.parametrize("form", [lambda X: X, sparse.csr_array.tocoo])
@pytest.mark.parametrize(
    ("dtype", "large"),
    [("f8", 1e308), ("f4", 3e38), ("i1", -100), ("u1", 200), ("i8", 2**62), ("u8", 2**63)],
)
def test_repeated_entries_add_up_or_are_refused(form, dtype, large):
    def twice(value):
        return form(sparse.csr_array((np.array([value] * 2, dtype), [1, 1], [0, 0, 2]), (2, 2)))

    assert to_dataset(twice(3), [0, 1]).matrix.dense().tolist() == [[0, 0], [0, 6]]
    with pytest.raises(InputError, match="row 1, column 1 of X is stored more than once"):
        to_dataset(twice(large), [0, 1])


def test_sparse_fingerprints_are_those_of_the_first_release():
    assert to_dataset(sparse.eye_array(30) / 10, np.arange(30) % 2).fingerprint == (
        "7e8bceb0074c69c5c51e6312f12995c339e0375523c8e3540e4b430f729233ff"
    )
