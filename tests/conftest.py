import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import simulated
from hypothesis import settings

from sepgpu import cli
from sepgpu.engine.runtime import devices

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


@pytest.fixture(params=["cpu", "simulated", "cuda"])
def device(request):
    """The `device` to ask for, with the simulated GPU in place where that is wanted."""
    if request.param == "cuda" and not simulated.HAS_GPU:
        pytest.skip("there is no GPU")
    if request.param != "simulated":
        yield request.param
        return
    with devices.standing_in(simulated.gpu()):
        yield "cuda"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command line in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "gc", SimpleNamespace(freeze=list))
    monkeypatch.setattr(cli.process, "tune", list)
    monkeypatch.setattr(cli, "_exit", sys.exit)

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["sepgpu", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=end.value.code, out=out, err=err, text=" ".join(out.split()))

    return invoke
