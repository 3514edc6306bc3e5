"""The one place that chooses between the CPU and a GPU, and that knows which did the work."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from threading import Lock, RLock, local
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sepgpu.data.limits import TooLargeError
from sepgpu.documents.usage import Usage
from sepgpu.engine.runtime import pools
from sepgpu.engine.runtime.clock import Clock, Stopped
from sepgpu.errors import InputError
from sepgpu.kernels import cuda, device, rehearsal
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.cpu import CPU

WORTH_A_GPU = 2e8  # of a job's work: about a second on two cores
GRAM_DISCOUNT = 64  # entries of a Gram matrix's product, for the time of one entry that is scored
SPARSE = "the data is sparse"

Outcome = TypeVar("Outcome")
_openings: dict[int, Future[Backend]] = {}  # by the card's number, for the life of the process
_opening = Lock()


class Job(NamedTuple):
    """Its `work`, or None if it is sparse, and the float32 `entries` that stay on a GPU."""

    work: float | None = 0
    entries: int = 0


NO_JOB = Job()


def work_of(constraints: Any, unknowns: Any) -> Any:
    """The size of each problem: a pass over its matrix, and one Gram matrix."""
    return unknowns * (constraints + np.minimum(constraints, unknowns) ** 2 / GRAM_DISCOUNT)


def start_opening() -> Future[Backend]:
    """Open the calling thread's card in the background, unless it is open or being opened."""
    number = current_card()
    with _opening:
        known = _openings.get(number)
        if known is None or (known.done() and known.exception()):
            try:
                cuda.load()  # in turn with the caller's other imports, which it could disturb
                _openings[number] = pools.in_background(lambda: _open(number))
            except Exception as error:  # CUDA can fail at import, in the driver or in any library
                _openings[number] = Future()
                _openings[number].set_exception(error)
        return _openings[number]


def _open(number: int) -> Backend:
    gpu = cuda.Cuda.open(number)
    with pools.mapper(device.cores()) as each:
        rehearsal.rehearse(gpu, each)
    return gpu


@contextmanager
def standing_in(backend: Backend) -> Iterator[None]:
    """Use `backend` in place of the GPU, so that its work can be simulated or metered."""
    card = current_card()
    before, _openings[card] = _openings.get(card), Future()
    _openings[card].set_result(backend)
    try:
        yield
    finally:
        del _openings[card]
        if before is not None:
            _openings[card] = before


def current_card() -> int:
    """The card that the calling thread has chosen in CuPy, if it uses CuPy."""
    runtime = getattr(sys.modules.get("cupy"), "cuda", None)
    try:
        return runtime.Device().id if runtime else 0
    except RuntimeError:  # there is no driver, which opening will report
        return 0


class Devices:
    """Runs a job's work on the GPU, or else on the CPU.

    Under "auto" a job gets the GPU if its work is `WORTH_A_GPU`, and carries on on the CPU after
    any failure there. Under "cuda" every dense job gets it, and a failure is an error. The GPU
    opens in the background, until `wait` is called.
    """

    def __init__(
        self, choice: str, job: Job = NO_JOB, warn: Callable[[str], None] = lambda notice: None
    ) -> None:
        device.validate(choice)
        self.cpu = CPU
        self.gpu: Backend | None = None
        self._required, self._job, self._warn = choice == "cuda", job, warn
        self._gpu_name = self._note = ""
        self._gpu_entries = 0
        self.gpu_worked = False
        self._turn, self._thread = RLock(), local()
        self.opening: Future[Backend] | None = None
        if self._required or (choice == "auto" and (job.work or 0) >= WORTH_A_GPU):
            self.opening = start_opening()
        elif choice == "auto":
            self._note = SPARSE if job.work is None else "the job is small"

    def wait(self, clock: Clock) -> None:
        """Until the GPU is ready or has failed, or until the clock stops."""
        if self.opening is None:
            return
        try:
            pools.wait_for(self.opening, clock)
            gpu = self.opening.result()
            fits = 4 * self._job.entries < 0.8 * gpu.free_memory()
            self._gpu_entries = gpu.stack_entries()
        except Stopped:
            self._note = "the run ended before the GPU had started"
        except Exception as error:
            cause = device.describe_failure(error)
            if self._required:
                raise device.no_gpu(cause) from error
            self._note = f"no GPU: {cause}"
        else:
            if self._job.work is None:
                self._note = SPARSE
            elif fits:
                self.gpu, self._gpu_name = gpu, gpu.name
            elif self._required:
                raise InputError("the data does not fit in the GPU's free memory: use --device cpu")
            else:
                self._note = "the data does not fit on the GPU"

    @property
    def backend(self) -> Backend:
        """Where work would run now."""
        return self.gpu or self.cpu

    @property
    def stack_entries(self) -> int:
        """That of the `backend`, without a call to the GPU, which might fail."""
        return self.cpu.stack_entries() if self.gpu is None else self._gpu_entries

    def usage(self) -> Usage:
        """Without the counts of problems, which the caller has."""
        return Usage(self._gpu_name, note=self._note, helped=self.gpu_worked and not self._note)

    def used_gpu(self) -> bool:
        """Whether this thread's latest work ran on the GPU. Each is reported only once."""
        return vars(self._thread).pop("on_gpu", False)

    def run(self, work: Callable[[Backend], Outcome], divisible: bool = False) -> Outcome:
        """Do `work`, which must be safe to begin again.

        Work that is `divisible` raises MemoryError if it does not fit on the GPU, so that its
        halves can be tried. Other such work moves to the CPU.
        """
        # Batches take turns, so that one ends, and is proved while the next one runs.
        with self._turn if divisible and self.gpu else nullcontext():
            if (gpu := self.gpu) is not None:
                try:
                    with gpu.active():
                        outcome = work(gpu)
                    self._thread.on_gpu = self.gpu is not None
                    self.gpu_worked = True
                    return outcome
                except (Stopped, TooLargeError):  # neither is the GPU's doing
                    raise
                except MemoryError as error:
                    if divisible:
                        raise
                    if self._required:
                        self._note = "some work did not fit on the GPU"
                    else:
                        self._give_up(error)
                except Exception as error:
                    if self._required:
                        raise device.no_gpu(device.describe_failure(error)) from error
                    self._give_up(error)
        self._thread.on_gpu = False
        return work(self.cpu)

    def _give_up(self, error: Exception) -> None:
        gpu, self.gpu = self.gpu, None
        if gpu is not None:
            cause = device.describe_failure(error)
            self._note = f"the GPU failed: {cause}"
            self._warn(f"The GPU failed, so the search carried on on the CPU: {cause}.")
