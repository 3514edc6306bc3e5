"""What the user asked of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sepgpu.engine.runtime.clock import Clock
from sepgpu.errors import InputError
from sepgpu.kernels import device

REFEREES = ("reduced", "full", "off")


@dataclass(frozen=True)
class Settings:
    """`analyses` says, by its option, whether each is wanted. One that is absent is not."""

    device: str = "auto"
    referee: str = "reduced"
    time_limit: float | None = None
    analyses: Mapping[str, bool | None] = field(default_factory=dict)  # None: if it is instant
    proofs_only: bool = False  # whether to stop before the rulings and the analyses
    whole_limit: float | None = None  # where `time_limit` is only what is left of it

    def __post_init__(self) -> None:
        device.validate(self.device)
        if self.referee not in REFEREES:
            raise InputError(f"unknown referee {self.referee!r}: choose from {', '.join(REFEREES)}")
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"the time limit is a number of seconds, not {self.time_limit}")

    def after(self, seconds: float) -> "Settings":
        """These settings, with what is left of the time limit."""
        if self.time_limit is None:
            return self
        left = max(self.time_limit - seconds, 0)
        return replace(self, time_limit=left, whole_limit=self.whole_limit or self.time_limit)

    def clock(self) -> Clock:
        """One that starts now, and names the limit that the user gave."""
        return Clock(self.whole_limit or self.time_limit, self.time_limit)
