from pathlib import Path

import pytest


@pytest.fixture
def faults():
    return Path(__file__).parents[1] / "cases" / "faults"
