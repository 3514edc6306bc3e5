"""Can a hyperplane separate these classes? Decided in batches, and proved."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sepgpu.api import check, check_all, check_model, find_suspects, load, probe, verify
    from sepgpu.data.dataset import Dataset
    from sepgpu.engine.findings import Verdict
    from sepgpu.engine.results import Result, Results
    from sepgpu.errors import InputError
    from sepgpu.models.result import ModelResult
    from sepgpu.parts.estimator import PartsAnalysis
    from sepgpu.probes.estimator import LinearProbe

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "InputError",
    "LinearProbe",
    "ModelResult",
    "PartsAnalysis",
    "Result",
    "Results",
    "Verdict",
    "check",
    "check_all",
    "check_model",
    "find_suspects",
    "load",
    "probe",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'sepgpu' has no attribute {name!r}")
    home = {
        "LinearProbe": "probes.estimator",
        "ModelResult": "models.result",
        "PartsAnalysis": "parts.estimator",
        "Verdict": "engine.findings",
    }
    return getattr(import_module(f"sepgpu.{home.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
