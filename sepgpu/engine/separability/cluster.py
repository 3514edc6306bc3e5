"""Running batches of problems on a Dask cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock
from time import time
from typing import Any

from sepgpu.data.dataset import Dataset
from sepgpu.engine.separability import schedule
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.results import Finding
from sepgpu.engine.separability.settings import Settings
from sepgpu.errors import InputError
from sepgpu.kernels import device

BATCHES_PER_WORKER = 4  # so that a slow or lost worker holds up little
LARGEST_BATCH = 4096
CONNECT_SECONDS = 10


def run(
    address: Any,
    dataset: Dataset,
    problems: Sequence[Problem],
    settings: Settings,
    clock: Clock,
    report: schedule.Report,
    proved: Mapping[Problem, Finding],
) -> str:
    """Solve on the cluster at `address`, or a `Client`'s, and say which devices did the work."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install ".[dask]"') from None
    address = address.scheduler_info()["address"] if isinstance(address, Client) else address
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask cluster at {address} has no workers") from None
        workers = len(client.nthreads())
        # The scheduler keeps a plugin, and hands it to each worker that joins or restarts.
        name = f"sepgpu-{client.id}"
        client.register_plugin(_holder(replace(dataset)), name=name)
        try:
            size = min(-(-len(problems) // (BATCHES_PER_WORKER * workers)), LARGEST_BATCH)
            deadline = None if clock.limit is None else time() + clock.left()
            batches, devices = {}, set()
            for batch in (problems[k : k + size] for k in range(0, len(problems), size)):
                known = {problem: proved[problem] for problem in batch if problem in proved}
                job = partial(_solve, name, batch, known, settings, deadline)
                batches[client.submit(job, pure=False)] = batch
            for future in as_completed(batches, loop=client.loop):
                batch = batches.pop(future)
                try:
                    findings, phases, used = future.result()
                except KilledWorker:
                    reason = "every worker that tried it died"
                    report([Finding(problem, 0.0, reason=reason) for problem in batch])
                    continue
                for phase, seconds in phases.items():
                    clock.add(phase, seconds)
                devices.add(used)
                report(findings)
                future.release()
        finally:
            client.unregister_worker_plugin(name)
    return f"{' and '.join(sorted(devices))}, on {workers} Dask worker{'s' * (workers > 1)}"


def _holder(dataset: Dataset) -> Any:
    from distributed import WorkerPlugin

    class Holder(WorkerPlugin):
        data = dataset

        def setup(self, worker: Any) -> None:
            self.busy = Lock()

    return Holder()


def _solve(
    name: str,
    problems: Sequence[Problem],
    known: Mapping[Problem, Finding],
    settings: Settings,
    deadline: float | None,
) -> tuple[list[Finding], dict[str, float], str]:
    """One batch at a time has all of a worker's threads, and its GPU."""
    from distributed import get_worker

    worker, findings = get_worker(), list[Finding]()
    holder: Any = worker.plugins[name]
    with holder.busy:
        clock = Clock(settings.time_limit)
        if deadline is not None:
            clock.started -= clock.left() - (deadline - time())
        backend = device.choose(settings.device, holder.data.matrix.values.size)
        threads = min(worker.state.nthreads, device.cores())
        schedule.run(
            holder.data, problems, settings, backend, clock, findings.extend, known, threads
        )
    return findings, clock.phases, backend.kind
