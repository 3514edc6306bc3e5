"""The hardware and versions that a timing belongs to."""

import platform
import sys
from pathlib import Path

from msgspec import Struct

import sepgpu
from sepgpu.documents.words import plural
from sepgpu.kernels.device import cores

_LIBRARIES = ("numpy", "scipy", "cvxpy", "clarabel", "cupy", "jax")


class Machine(Struct):
    processor: str
    cores: int
    versions: dict[str, str]

    @property
    def sentence(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        return f"{self.processor}, {plural(self.cores, 'core')}. {versions}."


def describe() -> Machine:
    versions = {"sepgpu": sepgpu.__version__, "Python": platform.python_version()}
    versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return Machine(_processor(), cores(), versions)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
