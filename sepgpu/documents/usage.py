"""Which device did the work."""

from __future__ import annotations

from typing import NamedTuple


class Usage(NamedTuple):
    """How many problems the search settled on the `gpu` of that name, and how many on the CPU.

    The counts may include `fits` of probes. The `note` says why the CPU worked, or where. A GPU
    that settled nothing may still have `helped`, as with an analysis.
    """

    gpu: str = ""
    on_gpu: int = 0
    on_cpu: int = 0
    note: str = ""
    fits: bool = False
    helped: bool = False

    def plus(self, other: Usage) -> Usage:
        counts = self.on_gpu + other.on_gpu, self.on_cpu + other.on_cpu
        note = other.note if other.on_cpu and not self.note else self.note
        flags = self.fits or other.fits, self.helped or other.helped
        return Usage(self.gpu or other.gpu, *counts, note, *flags)

    @property
    def gpu_share(self) -> float | None:
        return self.on_gpu / (self.on_gpu + self.on_cpu) if self.on_gpu else None

    @property
    def kind(self) -> str:
        return "cuda" if self.on_gpu else "cpu"

    @property
    def name(self) -> str:
        """It names a GPU only for what that did."""
        note = f" ({self.note})" if self.note else ""
        if not self.on_gpu:
            return f"cpu{note}" + f", with help from {self.gpu}" * self.helped
        if not self.on_cpu:
            return self.gpu
        share = (
            f"{self.on_gpu:,} of {self.on_gpu + self.on_cpu:,} problems" + " and fits" * self.fits
        )
        return f"{self.gpu} for {share}, cpu for {self.on_cpu:,}{note}"
