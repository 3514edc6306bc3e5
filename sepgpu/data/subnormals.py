"""Subnormal floats, in a process that may take them for zero.

A library built for speed can set the processor to flush subnormals (FTZ and DAZ), for everyone.
Then 0 and 1e-40 are equal in float32, so such numbers are found, and widened, by their bits.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.errors import InputError

(_SMALLEST,) = struct.unpack("<d", (1).to_bytes(8, "little"))
_ENTRIES_AT_ONCE = 1 << 16


def flushed() -> bool:
    """Whether this thread's arithmetic takes subnormals for zero."""
    return _SMALLEST + _SMALLEST == 0


def require_kept(values: NDArray[Any]) -> None:
    """Refuse float64 subnormals, which no wider type can hold, if they are being flushed."""
    if values.dtype == np.float64 and flushed() and _any_subnormal(values):
        raise InputError(
            "the data has numbers below 2.2e-308, and another library has set this process to "
            "take them for 0: scale them up, or use a process without that library"
        )


def made_safe(values: NDArray[Any]) -> NDArray[Any]:
    """The same numbers, of which none can be flushed. Ordinary values are returned as they are."""
    require_kept(values)
    if values.dtype != np.float32 or not _any_subnormal(values):
        return values
    bits = values.view(np.uint32)
    tiny = (bits & 0x7F800000) == 0  # no exponent: the other bits count steps of 2**-149
    sizes = np.ldexp((bits[tiny] & 0x007FFFFF).astype(np.float64), -149)
    wide = values.astype(np.float64)
    wide[tiny] = np.where(bits[tiny] >> 31, -sizes, sizes)
    return wide


def _any_subnormal(values: NDArray[Any]) -> bool:
    if not values.size:
        return False
    bits = values.view(f"u{values.itemsize}")
    smallest_normal = 1 << np.finfo(values.dtype).nmant
    step = max(1, _ENTRIES_AT_ONCE * len(bits) // bits.size)
    for start in range(0, len(bits), step):
        doubled = bits[start : start + step] << 1  # drops the sign
        doubled -= 1  # sends zeros to the top of the range
        if doubled.min() < 2 * smallest_normal - 1:
            return True
    return False
