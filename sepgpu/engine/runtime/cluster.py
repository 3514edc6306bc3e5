"""Running batches of items on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Lock
from time import time
from typing import Any, TypeVar

from sepgpu.engine.runtime.clock import Clock, Reason, Stop, Stopped
from sepgpu.errors import InputError
from sepgpu.kernels.device import cores

BATCHES_PER_WORKER = 4  # so that a slow or lost worker holds up little
LARGEST_BATCH = 4096
CONNECT_SECONDS = 10
POLL_SECONDS = 1
ORPHAN_SECONDS = 60  # how long to wait for a worker when none is left
_TLS_FIX = "; name the certificates in Dask's configuration, under distributed.comm.tls"

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
# A job gets the shared object, a batch, a clock, and the number of threads that it may use.
Job = Callable[[Any, list[Item], Clock, int], Outcome]


class Cluster:
    """Its workers all hold `shared`, which is sent once."""

    def __init__(self, client: Any, shared: Any) -> None:
        self._client, self._name = client, f"sepgpu-{client.id}"
        self.workers = len(client.nthreads())
        # The scheduler keeps a plugin, and hands it to each worker that joins or restarts.
        client.register_plugin(_holder(shared), name=self._name)

    def run(
        self, job: Job[Item, Outcome], items: list[Item], clock: Clock
    ) -> Iterator[tuple[list[Item], Outcome | Stop]]:
        """Yield each batch with its outcome, or with why it has none."""
        size = min(len(items) // (BATCHES_PER_WORKER * max(self.workers, 1)) + 1, LARGEST_BATCH)
        batches = {k: items[k : k + size] for k in range(0, len(items), size)}
        task = partial(_on_worker, job, self._name, clock.limit, time() + clock.left())
        try:
            with _losing():
                submit = partial(self._client.submit, pure=False)
                futures = {submit(partial(task, batch)): k for k, batch in batches.items()}
            for future, outcome in _gather(self._client, set(futures), clock):
                yield batches.pop(futures[future]), outcome
        except Stopped as stopped:
            yield [item for batch in batches.values() for item in batch], stopped.stop

    def release(self) -> None:
        if self._client.status == "running":
            self._client.unregister_worker_plugin(self._name)


@contextmanager
def _losing() -> Iterator[None]:
    """Each of the ways in which Dask says that the scheduler is gone."""
    from distributed.client import ClosedClientError

    try:
        yield
    except (OSError, CancelledError, ClosedClientError, AttributeError, RuntimeError) as error:
        raise Stopped(Reason.SCHEDULER_LOST) from error


@contextmanager
def connect(address: Any, shared: Any) -> Iterator[Cluster]:
    """The cluster at `address`, or a `Client`'s, reached as that client reaches it."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from None
    security = None
    if isinstance(address, Client):
        if address.scheduler is None:
            raise InputError("the Dask client is closed: connect a new one")
        # The scheduler's own idea of its address would miss a tunnel or a proxy.
        address, security = address.scheduler.address, address.security
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, security=security)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
        fix = _TLS_FIX if security is None and str(address).startswith("tls://") else ""
        raise InputError(f"no Dask scheduler answers at {address}: {error}{fix}") from None
    cluster = None
    try:
        try:
            with _losing():
                with suppress(TimeoutError):
                    client.wait_for_workers(1, timeout=CONNECT_SECONDS)
                if not client.nthreads():
                    raise InputError(f"the Dask cluster at {address} has no workers")
                cluster = Cluster(client, shared)
        except Stopped:
            raise InputError(f"the Dask scheduler at {address} was lost: start it again") from None
        yield cluster
    finally:
        with suppress(Stopped), _losing(), closing(client):
            if cluster:
                cluster.release()


def _gather(client: Any, futures: set[Any], clock: Clock) -> Iterator[tuple[Any, Any]]:
    """Yield each future with its outcome, while the cluster and the time last."""
    from distributed import KilledWorker

    staffed, ended = time(), SimpleQueue[Any]()
    for future in futures:
        future.add_done_callback(ended.put)
    while futures:
        outcome = None
        with suppress(Empty):
            future = ended.get(timeout=POLL_SECONDS)
            if future.status == "error" and not isinstance(future.exception(), KilledWorker):
                future.result()  # the job's own error
            with _losing():
                try:
                    outcome = future.result(3 * CONNECT_SECONDS)
                except TimeoutError:  # its worker died holding it, so it must be solved again
                    future.add_done_callback(ended.put)
                except KilledWorker:
                    outcome = Stop(Reason.WORKERS_KILLED)
        if outcome is not None:
            futures.remove(future)
            yield future, outcome
            continue
        if clock.left() < -3 * POLL_SECONDS:  # the workers stop by themselves, if they can
            clock.check()
        with _losing():
            if client.status != "running":
                raise CancelledError
            if client.nthreads():
                staffed = time()
        if time() - staffed > ORPHAN_SECONDS + POLL_SECONDS / 2:
            raise Stopped(Reason.WORKERS_LOST)


def _holder(shared: Any) -> Any:
    from distributed import WorkerPlugin

    class Holder(WorkerPlugin):
        held = shared

        def setup(self, worker: Any) -> None:
            self.busy = Lock()

    return Holder()


def _on_worker(
    job: Job[Item, Outcome], name: str, limit: float | None, deadline: float, batch: list[Item]
) -> Outcome:
    """One batch at a time has all of a worker's threads, and its GPU."""
    from distributed import get_worker

    worker = get_worker()
    holder: Any = worker.plugins[name]
    with holder.busy:
        clock = Clock(limit, left=deadline - time())
        return job(holder.held, batch, clock, min(worker.state.nthreads, cores()))
