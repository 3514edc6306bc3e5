"""Runs of many small problems, in copies of the process."""

import multiprocessing
import os
import sys

import numpy as np
import planted
import pytest

import sepgpu
from sepgpu.engine import run
from sepgpu.engine.runtime import forks
from sepgpu.engine.stages import forked

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    # Other tests start JAX in this process, which no command that forks does.
    pytest.mark.filterwarnings("ignore:os.fork.. was called:RuntimeWarning"),
]


@pytest.fixture
def table(monkeypatch):
    """1,035 pairs, of which some are separable, and the verdicts that threads give them."""
    monkeypatch.setattr(run, "cores", lambda: 2)
    X, y = planted.blobs(np.random.default_rng(0), 46, 30, 4, 0.7)
    verdicts = [result.verdict for result in sepgpu.check_all(X, y, device="cpu")]
    assert len(set(verdicts)) == 2
    monkeypatch.setattr(forks, "allowed", True)
    return X, y, verdicts


@pytest.mark.parametrize("fate", ["lives", "is slow", "dies", "raises"])
def test_the_verdicts_are_the_same_whatever_becomes_of_a_copy(table, monkeypatch, tmp_path, fate):
    finish = forked.Forked._finish

    def in_a_copy(self, findings):
        (tmp_path / str(os.getpid())).touch()
        if fate == "dies":
            os._exit(9)
        return finish(self, findings) if fate != "raises" else 1 / 0

    monkeypatch.setattr(forked, "MOST_SECONDS", 0.01 if fate == "is slow" else 100)
    monkeypatch.setattr(forked.Forked, "_finish", in_a_copy)
    X, y, verdicts = table
    results = sepgpu.check_all(X, y, device="cpu")
    assert [result.verdict for result in results] == verdicts
    assert all(sepgpu.verify(X, y, result) and not result.notes for result in list(results)[::50])
    assert {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    assert multiprocessing.active_children() == []


def test_a_time_limit_leaves_no_copy_running(table, monkeypatch):
    monkeypatch.setattr(run, "GRACE_SECONDS", 0)
    monkeypatch.setattr(forked.Forked, "_finish", lambda *_: os.read(os.pipe()[0], 1))
    results = sepgpu.check_all(*table[:2], device="cpu", time_limit=0.5)
    assert any(result.verdict == "undecided" for result in results)
    assert multiprocessing.active_children() == []
