import os
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from sepgpu.cli import application, diagnosis
from sepgpu.cli.diagnosis import State

T4 = "Tesla T4, 15360 MiB, 550.54.15, 7.5"
CUPY12 = 'pip install "cupy-cuda12x[ctk]>=14.0"'
JAX12 = 'pip install "jax[cuda12]==0.7.2"'


@pytest.fixture
def fakes(scratch, monkeypatch):
    """A folder that is all of PATH, and comes first among Python's packages."""
    monkeypatch.setenv("PATH", str(scratch))
    monkeypatch.setenv("PYTHONPATH", str(scratch))
    monkeypatch.syspath_prepend(scratch)
    for name in ("CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS"):
        monkeypatch.delenv(name, raising=False)
    return scratch


def nvidia_smi(folder, output, status=0):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho '{output}'\nexit {status}\n")
    (folder / "nvidia-smi").chmod(0o755)


def distribution(folder, name, version, *requires):
    (info := folder / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    (info / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", *lines]))


@pytest.mark.parametrize(
    ("output", "status", "cudas", "words"),
    [
        (T4, 0, [12], "Tesla T4, 15360 MiB; driver 550.54.15"),
        ("H100, 81559 MiB, 580.65.06, 9.0", 0, [13, 12], "CUDA 13 and 12"),
        ("T4, 1 MiB, 580.65, 7.5\nV100, 2 MiB, 580.65, 7.0", 0, [12], "T4, 1 MiB; V100, 2 MiB"),
        ("Tesla T4, 15360 MiB, 515.65, 7.5", 0, [], "needs at least driver 525"),
        ("Driver/library version mismatch", 18, [], "version mismatch"),
        ("No devices were found", 0, [], "No devices"),
    ],
)
def test_the_driver_and_the_cards_decide_the_cuda(fakes, output, status, cudas, words):
    nvidia_smi(fakes, output, status)
    check, found = diagnosis.driver()
    assert (found, check.state) == (cudas, State.OK if cudas else State.BROKEN)
    assert words in check.found


def test_no_driver_is_no_fault(fakes):
    assert diagnosis.driver()[0].state is State.ABSENT


def test_a_hidden_gpu(fakes, monkeypatch):
    nvidia_smi(fakes, T4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    assert diagnosis.driver()[0].fix == "unset CUDA_VISIBLE_DEVICES"
    assert diagnosis.jax({"jax-cuda12-plugin": "0.7.2"}, [12], 12).fix == "unset JAX_PLATFORMS"


@pytest.mark.parametrize(
    ("installed", "words"),
    [
        ({}, "not installed"),
        ({"cupy-cuda13x": "14.0.1"}, "needs CUDA 12"),
        ({"cupy-cuda12x": "13.6.0"}, "older than 14.0"),
        ({"cupy-cuda12x": "14.0.1", "cupy-cuda13x": "14.0.1"}, "overwrite each other"),
    ],
)
def test_a_missing_or_wrong_cupy(installed, words):
    check = diagnosis.cupy(installed, 12)
    assert check.state is State.BROKEN
    assert words in check.found
    assert check.fix == bool(installed) * f"pip uninstall -y {' '.join(installed)} && " + CUPY12


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("raise ImportError('=====\\nno libcublas.so.12\\n=====')", "no libcublas.so.12"),
        ("import os; os.kill(os.getpid(), 9)", "crashed with signal 9"),
    ],
)
def test_a_cupy_that_fails_or_crashes(fakes, code, words):
    (fakes / "cupy.py").write_text(code)
    check = diagnosis.cupy({"cupy-cuda12x": "14.0.1"}, 12)
    assert check.found.endswith(words)
    assert check.fix.endswith(CUPY12)


def test_a_driver_that_hangs(fakes, monkeypatch):
    nvidia_smi(fakes, "")
    (fakes / "nvidia-smi").write_text(f"#!{sys.executable}\nimport time; time.sleep(60)")
    monkeypatch.setattr(diagnosis, "PATIENCE", 0.1)
    assert "no answer" in diagnosis.driver()[0].found


@pytest.mark.parametrize(
    ("plugin", "words"),
    [(None, "CPU"), ("jax-cuda13-plugin", "needs CUDA 12"), ("jax-cuda12-plugin", "no cuDNN")],
)
def test_a_jax_that_cannot_use_the_gpu(fakes, plugin, words):
    (fakes / "jax.py").write_text("def devices(kind): raise RuntimeError('no cuDNN')")
    check = diagnosis.jax({"jax": "0.7.2"} | ({plugin: "0.7.2"} if plugin else {}), [12], 12)
    assert words in check.found
    assert check.fix == bool(plugin) * f"pip uninstall -y {plugin} && " + JAX12


def test_missing_old_and_broken_libraries(fakes):
    needs = ("gone>=1", "old>=2", "crashing", "fine", 'umap-learn>=0.5; extra == "umap"')
    distribution(fakes, "sepgpu", "0.1", *needs)
    (fakes / "crashing.py").write_text("import os; os._exit(3)")
    (fakes / "fine.py").touch()
    versions = dict.fromkeys(("sepgpu", "old", "crashing", "fine"), "1.0")
    checks = list(diagnosis.libraries(versions))
    assert [(check.state, check.fix or check.found) for check in checks] == [
        (State.BROKEN, 'pip install "gone>=1"'),
        (State.BROKEN, 'pip install "old>=2"'),
        (State.BROKEN, 'pip install --force-reinstall --no-deps "crashing==1.0"'),
        (State.OK, "fine==1.0"),
        (State.ABSENT, 'pip install "umap-learn>=0.5"'),
    ]


def test_missing_mnist_is_not_downloaded(fakes, monkeypatch):
    monkeypatch.delenv("SEPGPU_OFFLINE")
    (fakes / "pooch.py").write_text("open('asked', 'w').close()")
    check = diagnosis.mnist_copy()
    assert check.state is State.ABSENT
    assert "sepgpu bench --data mnist" in check.fix
    assert not (fakes / "asked").exists()


def test_a_bad_copy_of_mnist(fakes, monkeypatch):
    (cached := fakes / ".cache/sepgpu/mnist.npz").parent.mkdir(parents=True)
    np.savez(cached, X=[[0], [1]], y=[0, 1])
    check = diagnosis.mnist_copy()
    assert check.found.endswith("holds other data")
    assert check.fix.startswith(f"rm {cached} && ")
    monkeypatch.setenv("SEPGPU_MNIST", "nowhere.npz")
    assert diagnosis.mnist_copy().fix.startswith("unset SEPGPU_MNIST && ")


def test_a_good_copy_of_mnist(mnist_file, fakes, monkeypatch):
    monkeypatch.setenv("SEPGPU_MNIST", os.fspath(mnist_file))
    assert diagnosis.mnist_copy() == ("MNIST", State.OK, str(mnist_file), "")


def test_the_command_keeps_a_working_cuda_and_fails_until_all_is_fixed(fakes, monkeypatch):
    nvidia_smi(fakes, T4.replace("550", "580"))
    distribution(fakes, "sepgpu", "0.1")
    distribution(fakes, "cupy-cuda12x", "14.0.1")
    distribution(fakes, "jax", "0.7.2")
    monkeypatch.setattr(diagnosis, "_TRY_CUPY", "print('cuda (Tesla T4)')")
    monkeypatch.setattr(diagnosis, "_TRY_JAX", "print('Tesla T4')")
    found = list(diagnosis.metadata.distributions(path=[str(fakes)]))
    monkeypatch.setattr(diagnosis.metadata, "distributions", lambda: found)
    result = CliRunner().invoke(application(), "doctor")
    assert result.exit_code == 1
    assert "ok      CuPy: cupy-cuda12x 14.0.1 computes on cuda (Tesla T4)\n" in result.stdout
    assert f"        $ {JAX12}\n" in result.stdout
    distribution(fakes, "jax-cuda12-plugin", "0.7.2")
    found += diagnosis.metadata.Distribution.discover(name="jax-cuda12-plugin", path=[str(fakes)])
    result = CliRunner().invoke(application(), "doctor")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "Nothing is broken.")
