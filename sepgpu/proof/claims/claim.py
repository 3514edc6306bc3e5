"""An optional part of a certificate."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from msgspec import Struct

from sepgpu.data.dataset import Dataset
from sepgpu.proof.problem import Problem


class Claim(ABC):
    """A proved statement about a problem, which holds apart from the proof of its verdict.

    `Fields` are those that it adds to a certificate. `str` says in a few words what it is about.
    A structure within them sets `forbid_unknown_fields`, so that nothing unchecked is accepted.
    """

    Fields: ClassVar[type[Struct]]

    @property
    def format(self) -> int:
        """The earliest format of certificate that can hold it."""
        return 1

    @abstractmethod
    def write(self, data: Dataset, problem: Problem) -> Struct:
        """Its `Fields`."""

    @classmethod
    @abstractmethod
    def read(cls, fields: Any, data: Dataset, problem: Problem) -> Self:
        """The claim in these `Fields`. Raises `Refused` unless they prove it."""
