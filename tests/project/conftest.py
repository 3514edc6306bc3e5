import os
import subprocess
import sysconfig

import pytest


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty folder on a machine with no copy of MNIST, and with this sepgpu on PATH."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SEPGPU_MNIST", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / ".keras"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    return tmp_path


@pytest.fixture
def run(scratch):
    """Run a command in `scratch`, require that it succeeds, and return its standard output."""

    def run(*command):
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    return run
