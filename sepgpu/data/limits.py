"""How large an input may be."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from sepgpu.errors import InputError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 2_000_000
MAX_CLASSES = 2_000
MAX_LINE_BYTES = 1 << 27
_ALWAYS_FITS = 1 << 27  # bytes: asking the system would cost more than such an allocation
LIBRARY_ADDRESSES = 900e6  # bytes that NumPy, SciPy, Arrow and CVXPY map before they hold any data
_THREAD_ADDRESSES = 150e6  # and that each worker adds: its stack, its heap and BLAS's buffers
_CGROUP = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


class TooLargeError(InputError):
    """Something would need more memory than is free."""


def require_shape(rows: int, columns: int, what: str) -> None:
    """Refuse a table that is empty or past a limit."""
    for count, limit, unit in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count <= 0:
            raise InputError(f"{what} has no {unit} of data: give at least one")
        if count > limit:
            raise InputError(f"{what} has {count:,} {unit}, and the limit is {limit:,}: use fewer")


def require_memory(size: float, what: str) -> None:
    """Refuse `what` if it needs more bytes than this process can get."""
    if size > _ALWAYS_FITS and size > (free := available_memory()):
        raise TooLargeError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free: "
            "use fewer rows or columns, or a larger machine"
        )


def available_memory() -> int:
    """Free bytes: the machine's, or what a control group leaves to this process if that is less."""
    import psutil

    free = psutil.virtual_memory().available
    if (addresses := address_limit()) < math.inf:
        mapped = max(psutil.Process().memory_info().vms + _THREAD_ADDRESSES, LIBRARY_ADDRESSES)
        free = min(free, int(addresses - mapped))
    for folder in _groups("memory"):
        for root, limit, held in (
            (_CGROUP / folder, "memory.max", "anon"),
            (_CGROUP / "memory" / folder, "memory.limit_in_bytes", "total_rss"),
        ):
            with suppress(OSError, ValueError):  # no such group, or no limit ("max")
                left = int((root / limit).read_text())
                free = min(free, left)
                use = dict(row.split() for row in (root / "memory.stat").read_text().splitlines())
                free = min(free, left - int(use.get(held, 0)))
    return max(free, 0)


def address_limit() -> float:
    """The bytes that `ulimit -v` lets this process map, or infinity."""
    if os.name != "posix":
        return math.inf
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_AS)
    return math.inf if soft == resource.RLIM_INFINITY else soft


def require_addresses() -> None:
    """Refuse a limit under which the numerical libraries would hang or crash, not raise."""
    if (limit := address_limit()) < LIBRARY_ADDRESSES:
        raise InputError(
            f"this process may map only {limit / 1e6:,.0f} MB of memory, and the libraries alone "
            f"need about {LIBRARY_ADDRESSES / 1e6:,.0f} MB: raise `ulimit -v`"
        )


def most_threads() -> float:
    """How many workers the container's CPU quota and the address space have room for."""
    return min(cpu_quota(), (address_limit() - LIBRARY_ADDRESSES) / (2 * _THREAD_ADDRESSES))


@cache
def cpu_quota() -> float:
    """The cores' worth of time that this process's control groups allow it, or infinity."""
    quota = math.inf
    for folder in _groups("cpu"):
        for files in (
            [_CGROUP / folder / "cpu.max"],
            [_CGROUP / "cpu" / folder / f"cpu.cfs_{name}_us" for name in ("quota", "period")],
        ):
            with suppress(OSError, ValueError):  # no such group, or no limit ("max")
                time, period = map(int, " ".join(file.read_text() for file in files).split())
                quota = min(quota, time / period) if time > 0 else quota
    return quota


def _groups(controller: str) -> set[Path]:
    """This process's control groups, of either version, and all those above them."""
    groups = {Path()}
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                groups |= {own, *own.parents}
    return groups
