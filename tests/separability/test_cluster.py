import os
import shutil
import signal
import subprocess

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


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_cluster_behind_tls(run):
    import dask

    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run(request.split(), check=True, capture_output=True)
    files = {"ca-file": "cert"}
    for role in ("client", "scheduler", "worker"):
        files |= {f"{role}.cert": "cert", f"{role}.key": "key"}
    tls = {f"distributed.comm.tls.{name}": file for name, file in files.items()}
    with dask.config.set(tls):
        security = distributed.Security(require_encryption=True)
    X, y = [[0], [1], [2], [3]], [0, 1, 0, 2]
    np.savez("a.npz", X=X, y=y)
    behind = {"protocol": "tls", "security": security, "processes": False, "n_workers": 1}
    with distributed.LocalCluster(**behind, **LOCAL) as cluster:
        with distributed.Client(cluster.scheduler_address, security=security) as client:
            results = sepgpu.check_all(X, y, scheduler=client)
            assert [r.verdict == "separable" for r in results] == [False, True, True]
            assert "Dask" in results.device and client.submit(abs, -1).result() == 1
        with pytest.raises(sepgpu.InputError, match="client is closed"):
            sepgpu.check_all(X, y, scheduler=client)
        command = ["check", "a.npz", "--scheduler", cluster.scheduler_address]
        assert "under distributed.comm.tls" in run(*command).err
        with dask.config.set(tls):
            assert run(*command).status == 0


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
