import json
import shutil
import sys
import zipfile

import numpy as np
import pytest

PIP = (sys.executable, "-m", "pip")
LOCAL = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")


@pytest.fixture
def install_and_bench(run, scratch, monkeypatch):
    def install_and_bench(requirement):
        target = scratch / "site"
        run(*PIP, "install", *LOCAL, "--target", target, requirement)
        monkeypatch.setenv("PYTHONPATH", str(target))
        assert str(target) in run(sys.executable, "-c", "import sepgpu; print(sepgpu.__file__)")
        X = [[0, 0], [1, 1], [0, 1], [1, 0], [5, 5], [6, 5]]
        np.savez("small.npz", X=X, y=[0, 0, 1, 1, 2, 2])
        run(target / "bin/sepgpu", "bench", "--all-pairs", "--data=small.npz", "--json=out.json")
        return [p["verdict"] for p in json.loads((scratch / "out.json").read_text())["problems"]]

    return install_and_bench


@pytest.mark.manual
def test_the_wheel_holds_the_whole_package_and_runs(run, scratch, install_and_bench, pytestconfig):
    root = pytestconfig.rootpath
    run(*PIP, "wheel", *LOCAL, root)
    (wheel,) = scratch.glob("sepgpu-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (root / "sepgpu").rglob("*.*") if "__pycache__" not in path.parts)
    assert packed == {path.relative_to(root).as_posix() for path in files}
    assert install_and_bench(wheel) == ["not_separable", "separable", "separable"]


@pytest.mark.manual
def test_it_installs_from_a_git_url_and_runs(install_and_bench, pytestconfig):
    root = pytestconfig.rootpath
    if not (shutil.which("git") and (root / ".git").exists()):
        pytest.skip("this copy is not a git checkout")
    assert install_and_bench(f"git+{root.as_uri()}") == ["not_separable", "separable", "separable"]


@pytest.mark.parametrize("command", [[], ["bench"], ["parts"]])
def test_help_imports_nothing_heavy(run, command):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules));"
        "from sepgpu.cli import main; main()"
    )
    shown, _, modules = run(sys.executable, "-c", script, *command, "--help")[:-1].rpartition("\n")
    loaded = {name.partition(".")[0] for name in modules.split()}
    assert "Usage:" in shown
    assert "typer" in loaded
    heavy = "scipy pandas sklearn matplotlib cvxpy clarabel flint cupy jax tensorflow dask"
    heavy += " numpy" * (command != ["bench"])  # whose flags come from the kinds of problem
    assert not loaded & set(heavy.split())
