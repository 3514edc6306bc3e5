"""The one place that chooses between the CPU and a GPU for the search."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from threading import Event, Lock, Thread
from time import perf_counter
from typing import TypeVar

from sepgpu.data.limits import TooLargeError
from sepgpu.engine.runtime.clock import Stopped
from sepgpu.engine.runtime.executor import THREAD_NAME
from sepgpu.errors import InputError
from sepgpu.kernels import device
from sepgpu.kernels.backend import Backend, Cpu, Cuda

WORTH_A_GPU = 500_000  # entries; smaller data is solved before a GPU could be handed it
START_SECONDS = 3.0  # about what opening a GPU takes: CuPy's import, CUDA's start and compiling
LOOK_SECONDS = 0.25  # between two estimates of the time that the CPU still needs

Outcome = TypeVar("Outcome")
_opened: dict[int, Backend] = {}  # by the card's number, for the life of the process
_opening = Lock()


def open_gpu(number: int) -> Backend:
    with _opening:
        if number not in _opened:
            _opened[number] = Cuda.start(number)
        return _opened[number]


@contextmanager
def standing_in(backend: Backend) -> Iterator[None]:
    """Use `backend` in place of the GPU, so that its work can be simulated or metered."""
    card = current_card()
    before = _opened.pop(card, None)
    _opened[card] = backend
    try:
        yield
    finally:
        del _opened[card]
        if before is not None:
            _opened[card] = before


def current_card() -> int:
    """The card that the calling thread has chosen in CuPy, if it uses CuPy."""
    cuda = getattr(sys.modules.get("cupy"), "cuda", None)
    try:
        return cuda.Device().id if cuda else 0
    except RuntimeError:  # there is no driver, which opening will report
        return 0


class Devices:
    """Runs work on the GPU once it is ready, and otherwise on the CPU.

    Under "auto" the CPU starts at once. The GPU is opened beside it, if the search looks like
    lasting longer than that takes, and is given up at its first failure. Under "cuda" it is opened
    first, and a failure is an error. `entries` is the count of float32s that must stay on it.
    """

    def __init__(
        self,
        choice: str,
        entries: int = 0,
        announce: Callable[[str], None] = lambda name: None,
        warn: Callable[[str], None] = lambda notice: None,
    ) -> None:
        self.cpu = Cpu()
        self.gpu: Backend | None = None
        self.searched = 0.0  # the share of the search that is done, which its stages add to
        self._required, self._entries = choice == "cuda", entries
        self._announce, self._warn = announce, warn
        self._closed = Event()
        self._name("cpu")
        card = current_card() if choice != "cpu" else 0
        if choice == "cpu":
            announce(self.name)
        elif choice == "auto" and entries < WORTH_A_GPU:
            announce(self._name("cpu (the data is small)"))
        elif self._required or card in _opened or not find_spec("cupy"):
            self._join(card)
        else:
            self._name("cpu (the search was over before a GPU could have started)")
            announce("cpu, and the GPU if the search lasts long enough")
            Thread(target=partial(self._join_if_it_pays, card), name=THREAD_NAME).start()

    def _name(self, name: str) -> str:
        self.name = name
        return name

    def close(self) -> None:
        self._closed.set()

    def _join_if_it_pays(self, card: int) -> None:
        start = perf_counter()
        while not self._closed.wait(LOOK_SECONDS):
            elapsed = perf_counter() - start
            # Before much is done, suppose that the search is half over.
            done = self.searched if self.searched > 0.1 else 0.5
            if elapsed * (1 - done) / done > START_SECONDS:
                self._join(card)
                return

    def _join(self, card: int) -> None:
        try:
            gpu = open_gpu(card)
            fits = 4 * self._entries < 0.8 * gpu.free_memory()
        except Exception as error:  # CUDA can fail at import, in the driver or in any library
            cause = device.describe_failure(error)
            if self._required:
                raise device.no_gpu(cause) from error
            name = f"cpu (no GPU: {cause})"
        else:
            if self._required and not fits:
                raise InputError("the data does not fit in the GPU's free memory: use --device cpu")
            self.gpu = gpu if fits else None
            name = gpu.name if fits else "cpu (the data does not fit on the GPU)"
        if not self._closed.is_set():
            self._announce(self._name(name))

    def run(self, work: Callable[[Backend], Outcome], divisible: bool = False) -> Outcome:
        """Do `work`, which must be safe to begin again.

        Work that is `divisible` raises MemoryError if it does not fit on the GPU, so that its
        halves can be tried. Other such work moves to the CPU.
        """
        if (gpu := self.gpu) is not None:
            try:
                with gpu.active():
                    return work(gpu)
            except (Stopped, TooLargeError):  # neither is the GPU's doing
                raise
            except MemoryError as error:
                if divisible:
                    raise
                if not self._required:
                    self._give_up(error)
            except Exception as error:
                if self._required:
                    raise device.no_gpu(device.describe_failure(error)) from error
                self._give_up(error)
        return work(self.cpu)

    def _give_up(self, error: Exception) -> None:
        gpu, self.gpu = self.gpu, None
        if gpu is not None:
            cause = device.describe_failure(error)
            self._name(f"cpu (the GPU failed: {cause})")
            self._warn(f"The GPU failed, so the search carried on on the CPU: {cause}.")
