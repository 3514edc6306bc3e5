"""A GPU for machines that have none: array-api-strict's second device, with CuPy's habits."""

import array_api_strict as xp
import numpy as np
import scipy.linalg

from sepgpu.kernels.backend import Cuda

DEVICE = xp.Device("device1")  # its arrays refuse to mix with the host's, or to become NumPy's


def _has_gpu():
    try:
        return bool(Cuda.start())
    except Exception:
        return False


HAS_GPU = _has_gpu()


def gpu(memory=1 << 30, largest_stack=np.inf, log=None):
    """`log` collects the factorised stacks. One past `largest_stack` runs out of memory."""

    def to_host(array):
        return np.array(array.to_device(xp.Device("CPU_DEVICE")))

    def factor(matrices):
        if matrices.shape[0] > largest_stack:
            raise MemoryError
        if log is not None:
            log.append((matrices.shape[0], matrices.dtype))
        host = to_host(matrices)
        (potrf,) = scipy.linalg.get_lapack_funcs(["potrf"], [host])
        # Like CuPy, this ignores a failure and returns the garbage.
        return xp.asarray(np.array([potrf(m, lower=True)[0] for m in host]), device=DEVICE)

    def solve_triangular(factors, right, lower, trans="N"):
        host = to_host(factors)
        (trsm,) = scipy.linalg.get_blas_funcs(["trsm"], [host])
        pairs = zip(host, to_host(right), strict=True)
        solved = [trsm(1, a, b, lower=lower, trans_a=trans == "T") for a, b in pairs]
        return xp.asarray(np.array(solved), device=DEVICE)

    return Cuda(
        xp,
        "cuda (simulated)",
        to_host,
        lambda: memory,
        factor,
        solve_triangular,
        placing={"device": DEVICE},
    )
