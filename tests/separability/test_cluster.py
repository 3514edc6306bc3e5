import os
import signal

import numpy as np
import planted
import pytest

import sepgpu
from sepgpu.data.arrays import to_dataset
from sepgpu.engine import run
from sepgpu.engine.posing import pose
from sepgpu.engine.runtime import cluster as remote
from sepgpu.engine.settings import Settings

distributed = pytest.importorskip("distributed")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore"),  # Dask warns of the worker that is killed
]
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}


def test_a_killed_worker_loses_nothing():
    X, y = planted.blobs(np.random.default_rng(0), 24, 150, 12, 0.9)
    expected = [result.verdict for result in sepgpu.check_all(X, y)]
    assert len(set(expected)) == 2
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        victims, sizes = list(client.run(os.getpid).values())[:1], []

        def kill_once(results):
            sizes.append(len(results))
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)

        data = to_dataset(X, y)
        results = run.solve(
            data,
            pose(data),
            Settings(),
            scheduler=cluster.scheduler_address,
            listener=run.Listener(proved=kill_once),
        )
        assert len(sizes) > 4
        assert [result.verdict for result in results] == expected
        assert all(sepgpu.verify(data, result) for result in results)
        assert "Dask" in results.device
        again = sepgpu.check_all(X, y, classes=[0, 1, 2], explain=True, scheduler=client)
        assert all(result.separation and sepgpu.verify(data, result) for result in again)


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_losing_the_cluster_keeps_what_is_finished(monkeypatch, lost):
    monkeypatch.setattr(remote, "ORPHAN_SECONDS", 0 if lost == "workers" else 60)
    monkeypatch.setattr(remote, "BATCHES_PER_WORKER", 400)
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 2)
    data = to_dataset(*planted.blobs(np.random.default_rng(0), 60, 300, 30, 3))
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster:

        def lose(results):
            cluster.scale(0) if lost == "workers" else cluster.close()

        results = run.solve(
            data,
            pose(data),
            Settings(),
            scheduler=cluster.scheduler_address,
            listener=run.Listener(proved=lose),
        )
    (reason,) = {result.reason for result in results if result.verdict == "undecided"}
    assert lost in reason
    assert sepgpu.verify(data, next(result for result in results if result.certificate))


def test_a_bad_address_is_an_input_error():
    with pytest.raises(sepgpu.InputError, match="no Dask scheduler"):
        sepgpu.check_all([[0], [1]], [0, 1], scheduler="nonsense://127.0.0.1:1")


def test_proofs_come_back_before_the_slow_work_on_them():
    data, heard = to_dataset(*planted.blobs(np.random.default_rng(0), 3, 30, 2, 2)), []
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster:
        results = run.solve(
            data,
            pose(data),
            Settings(analyses={"explain": True}),
            scheduler=cluster.scheduler_address,
            listener=run.Listener(proved=heard.extend),
        )
    assert [bool(finding.ruling) for finding in heard] == [False] * 3 + [True] * 3
    assert all(result.separation and sepgpu.verify(data, result) for result in results)
