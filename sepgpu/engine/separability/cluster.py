"""Running batches of problems on a Dask cluster."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from threading import Lock
from time import time
from typing import Any

from sepgpu.data.dataset import Dataset
from sepgpu.engine.separability import schedule
from sepgpu.engine.separability.clock import Clock, Stopped
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.results import Finding
from sepgpu.engine.separability.settings import Settings
from sepgpu.errors import InputError
from sepgpu.kernels import device

BATCHES_PER_WORKER = 4  # so that a slow or lost worker holds up little
LARGEST_BATCH = 4096
CONNECT_SECONDS = 10
POLL_SECONDS = 1
ORPHAN_SECONDS = 60  # how long to wait for a worker when none is left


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
    with _connect(address) as client:
        workers = len(client.nthreads())
        # The scheduler keeps a plugin, and hands it to each worker that joins or restarts.
        name = f"sepgpu-{client.id}"
        client.register_plugin(_holder(replace(dataset)), name=name)
        size = min(-(-len(problems) // (BATCHES_PER_WORKER * workers)), LARGEST_BATCH)
        deadline = None if clock.limit is None else time() + clock.left()
        batches, devices = {}, set[str]()
        try:
            for batch in (problems[k : k + size] for k in range(0, len(problems), size)):
                known = {problem: proved[problem] for problem in batch if problem in proved}
                job = partial(_solve, name, batch, known, settings, deadline)
                batches[client.submit(job, pure=False)] = batch
            for findings, phases, used in _gather(client, batches, clock):
                for phase, seconds in phases.items():
                    clock.add(phase, seconds)
                devices.add(used)
                report(findings)
        except (Stopped, OSError, CancelledError) as error:
            reason = str(error) if isinstance(error, Stopped) else "the scheduler was lost"
            report([Finding(p, 0.0, reason=reason) for batch in batches.values() for p in batch])
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.unregister_worker_plugin(name)
    kind = "cuda" if "cuda" in devices else "cpu"
    return f"{kind} ({workers} Dask worker{'s' * (workers > 1)})"


@contextmanager
def _connect(address: Any) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from None
    address = address.scheduler_info()["address"] if isinstance(address, Client) else address
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask cluster at {address} has no workers") from None
        yield client
    finally:
        with suppress(OSError):
            client.close()


def _gather(client: Any, batches: dict[Any, Sequence[Problem]], clock: Clock) -> Iterator[Any]:
    """Yield each batch's outcome, taking it out of `batches`, while the cluster and time last."""
    from distributed import KilledWorker

    staffed, finished = time(), SimpleQueue[Any]()
    for future in batches:
        future.add_done_callback(finished.put)
    while batches:
        outcome = None
        with suppress(Empty):
            future = finished.get(timeout=POLL_SECONDS)
            try:
                outcome = future.result(3 * CONNECT_SECONDS)
            except TimeoutError:  # its worker died holding it, so it must be solved again
                future.add_done_callback(finished.put)
            except KilledWorker:
                reason = "every worker that tried it died"
                outcome = [Finding(p, 0.0, reason=reason) for p in batches[future]], {}, "cpu"
        if outcome is not None:
            del batches[future]
            yield outcome
            continue
        if clock.left() < -POLL_SECONDS:  # the workers stop by themselves, if they can
            clock.check()
        if client.status != "running":
            raise CancelledError
        if client.nthreads():
            staffed = time()
        elif time() - staffed > ORPHAN_SECONDS:
            raise Stopped("the cluster lost all its workers")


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
