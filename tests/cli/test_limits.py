"""What the machine allows a process."""

import subprocess
import sys

import pytest
import threadpoolctl

from sepgpu.data import limits
from sepgpu.engine.runtime import pools
from sepgpu.kernels import device

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds to ulimit -v")
@pytest.mark.parametrize(("kilobytes", "status"), [(250_000, 2), (700_000, 2), (2_000_000, 0)])
def test_a_tight_address_space_ends_in_one_line_or_a_verdict(tmp_path, kilobytes, status):
    (tmp_path / "t.csv").write_text("x,label\n0,a\n1,b\n2,a\n")
    script = f'ulimit -v {kilobytes}; exec "$0" -m sepgpu check t.csv'
    command = ["bash", "-c", script, sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert ("ulimit -v" in done.stderr) == bool(status)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        (
            "4:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "4000", "cpu/a/cpu.cfs_period_us": "1000"},
            4,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 64),
    ],
)
def test_the_cores_respect_a_container_s_quota(monkeypatch, tmp_path, membership, files, cores):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "_CGROUP", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "cpu_quota", limits.cpu_quota.__wrapped__)
    monkeypatch.setattr(device.os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert device.cores() == cores


def test_overlapping_runs_leave_the_blas_threads_as_they_were():
    def threads():
        return [library["num_threads"] for library in threadpoolctl.threadpool_info()]

    before, first, second = threads(), pools.blas_threads(1), pools.blas_threads(1)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert threads() == before


BESIDE_A_LOADING_THREAD = """
import ctypes, shutil, sys, threading
import numpy.fft._pocketfft_umath as extension
import sepgpu
from sepgpu.engine.runtime import pools

def load_libraries():
    for number in range(100):
        ctypes.CDLL(shutil.copy(extension.__file__, f"{sys.argv[1]}/{number}.so"))

def solve():
    pools._blas.cache_clear()
    return sepgpu.check([[0], [1]], [0, 1]).verdict

solve()
sys.setswitchinterval(1e-5)
loading = threading.Thread(target=load_libraries)
loading.start()
while loading.is_alive():
    solve()
print(solve())
"""


@pytest.mark.smoke
@pytest.mark.skipif(sys.platform != "linux", reason="the lock at fault is glibc's")
def test_a_run_does_not_deadlock_while_another_thread_loads_libraries(tmp_path):
    command = [sys.executable, "-c", BESIDE_A_LOADING_THREAD, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("separable\n", "")
