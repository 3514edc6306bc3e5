import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["SEPGPU_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the shared reference material is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def mnist_file():
    path = Path(os.environ.get("SEPGPU_MNIST") or SHARED / "data" / "mnist.npz")
    if not path.is_file():
        pytest.skip("MNIST is not here: set SEPGPU_MNIST")
    return path
