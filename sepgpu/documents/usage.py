"""Which device did the work."""

from __future__ import annotations

from typing import NamedTuple


class Usage(NamedTuple):
    """How many problems the search settled on the `gpu` of that name, and how many on the CPU.

    A fit of a probe counts as one problem. The `note` says why the CPU worked, or where.
    """

    gpu: str = ""
    on_gpu: int = 0
    on_cpu: int = 0
    note: str = ""

    def plus(self, other: Usage) -> Usage:
        counts = self.on_gpu + other.on_gpu, self.on_cpu + other.on_cpu
        note = other.note if other.on_cpu and not self.note else self.note
        return Usage(self.gpu if self.on_gpu else other.gpu, *counts, note)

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
            return f"cpu{note}"
        if not self.on_cpu:
            return self.gpu
        share = f"{self.on_gpu:,} of {self.on_gpu + self.on_cpu:,} problems"
        return f"{self.gpu} for {share}, cpu for {self.on_cpu:,}{note}"
