"""What the user asked of a run."""

from dataclasses import dataclass

from sepgpu.errors import InputError

REFEREES = ("reduced", "full", "off")


@dataclass(frozen=True)
class Settings:
    device: str = "auto"
    referee: str = "reduced"
    explain: bool = False
    max_margin: bool = False
    time_limit: float | None = None

    def __post_init__(self) -> None:
        if self.referee not in REFEREES:
            raise InputError(f"unknown referee {self.referee!r}: choose from {', '.join(REFEREES)}")
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"the time limit is a number of seconds, not {self.time_limit}")
