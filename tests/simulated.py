"""A GPU for machines that have none: NumPy, behind arrays that refuse to mix with the host's."""

import operator
from functools import partial
from types import SimpleNamespace

import numpy as np
import scipy.linalg

from sepgpu.kernels.cuda import Cuda


class OnDevice:
    """As with CuPy, only `asnumpy` gives its values to the host."""

    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, values):
        self._values = values

    def __getattr__(self, name):
        found = getattr(self._values, name)
        return on_device(found) if callable(found) else _wrapped(found)

    def __len__(self):
        return len(self._values)

    def __array__(self, *_, **__):
        raise TypeError("an implicit copy to the host")

    __bool__ = __float__ = __index__ = __iter__ = __array__


def _wrapped(value):
    if isinstance(value, tuple):
        return tuple(map(_wrapped, value))
    return OnDevice(value) if isinstance(value, np.ndarray) else value


def _unwrapped(value):
    if isinstance(value, tuple):
        return tuple(map(_unwrapped, value))
    if isinstance(value, np.ndarray):
        raise TypeError("an array of the host's, in an operation on the device")
    return value._values if isinstance(value, OnDevice) else value


def on_device(function):
    def call(*arguments, **options):
        options = {name: _unwrapped(value) for name, value in options.items()}
        with np.errstate(all="ignore"):
            return _wrapped(function(*_unwrapped(arguments), **options))

    return call


for _name in ["add", "sub", "mul", "truediv", "matmul"]:
    _plain = getattr(operator, _name)
    setattr(OnDevice, f"__{_name}__", on_device(_plain))
    setattr(OnDevice, f"__i{_name}__", on_device(getattr(operator, f"i{_name}")))
    setattr(OnDevice, f"__r{_name}__", on_device(lambda a, b, plain=_plain: plain(b, a)))
for _name in ["neg", "getitem", "setitem"]:
    setattr(OnDevice, f"__{_name}__", on_device(getattr(operator, _name)))


class Namespace:
    """The part of CuPy that sepgpu uses."""

    def __init__(self, cholesky):
        self.linalg = SimpleNamespace(cholesky=on_device(cholesky))

    def __getattr__(self, name):
        found = getattr(np, name)
        return found if isinstance(found, type) else on_device(found)

    def asarray(self, host):
        return OnDevice(np.array(host))

    def asnumpy(self, array):
        return np.array(array._values)

    def fuse(self, kernel_name):
        return lambda bound: on_device(partial(bound.func, np))


def _has_gpu():
    try:
        return bool(Cuda.open())
    except Exception:
        return False


HAS_GPU = _has_gpu()


def gpu(memory=1 << 30, largest_stack=np.inf, log=None):
    """`log` collects the factorised stacks. One past `largest_stack` runs out of memory."""

    def cholesky(matrices):
        stack = matrices.reshape(-1, *matrices.shape[-2:])
        if len(stack) > largest_stack:
            raise MemoryError
        if log is not None:
            log.append((len(stack), stack.dtype))
        (potrf,) = scipy.linalg.get_lapack_funcs(["potrf"], [stack])
        # Like CuPy, this ignores a failure and returns the garbage.
        return np.reshape([potrf(matrix, lower=True)[0] for matrix in stack], matrices.shape)

    def solve_triangular(factors, right, trans, lower, overwrite_b):
        (trsv,) = scipy.linalg.get_blas_funcs(["trsv"], [factors])
        pairs = zip(factors, right, strict=True)
        return np.array([trsv(a, b, lower=lower, trans=trans == "T") for a, b in pairs])

    xp = Namespace(cholesky)
    return Cuda(xp, "cuda (simulated)", on_device(solve_triangular), lambda: memory)
