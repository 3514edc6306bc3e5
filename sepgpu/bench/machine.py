"""The hardware and versions that a timing belongs to."""

import platform
import sys
from pathlib import Path
from typing import Any

import sepgpu
from sepgpu.kernels.device import cores

_LIBRARIES = ("numpy", "scipy", "cvxpy", "clarabel", "cupy", "jax")


def describe() -> dict[str, Any]:
    versions = {"sepgpu": sepgpu.__version__, "Python": platform.python_version()}
    versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"processor": _processor(), "cores": cores(), "versions": versions}


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
