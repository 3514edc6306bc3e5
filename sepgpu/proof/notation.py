"""How a certificate writes numbers, weights and rows."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from msgspec import Struct, ValidationError, convert
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.proof.exact import whole
from sepgpu.proof.problem import Problem

LONGEST_NUMBER = 200_000  # characters. Arithmetic on longer ones is slow, and no proof needs them.
_DECIMAL_BITS = 2000  # Python refuses very long decimal integers, so longer ones are hexadecimal
_INTEGER = r"0[xX][0-9a-fA-F]+|[0-9]+"
_NUMBER = re.compile(rf"(?P<sign>[+-]?)(?P<top>{_INTEGER})(?:/(?P<bottom>{_INTEGER}))?")
_SHORT_INTEGERS = re.compile(r"-?[0-9]{1,15}(?:,-?[0-9]{1,15})*")


class Refused(Exception):
    """Why a certificate proves nothing about this data."""


class Weights(Struct, forbid_unknown_fields=True):
    """One plane or, where the problem names its `classes`, one for each of its scores."""

    w: list[str | list[str]]
    b: str | list[str]


def parsed(document: Any, schema: Any) -> Any:
    """A certificate's JSON, as an instance of `schema`."""
    try:
        return convert(document, schema)
    except (ValidationError, UnicodeError) as error:
        raise Refused(f"it is malformed ({str(error)[:200]})") from None


def written(numbers: Iterable[Any]) -> list[str]:
    """Integers and fractions as text."""
    return [
        _digits(number.numerator)
        + ("" if number.denominator == 1 else "/" + _digits(number.denominator))
        for number in numbers
    ]


def _digits(value: int) -> str:
    return str(value) if value.bit_length() < _DECIMAL_BITS else hex(value)


def read_numbers(texts: Iterable[str]) -> list[Any]:
    numbers: list[Any] = []
    for text in texts:
        if len(text) > LONGEST_NUMBER:
            raise Refused(f"it has a number of over {LONGEST_NUMBER:,} characters")
        match = _NUMBER.fullmatch(text)
        if match is None or not (bottom := _integer(match["bottom"] or "1")):
            raise Refused("it has a number that is neither an integer nor p/q")
        top = _integer(match["top"]) * (-1 if match["sign"] == "-" else 1)
        numbers.append(top if bottom == 1 else Fraction(top, bottom))
    return numbers


def _integer(digits: str) -> int:
    if digits[1:2] in ("x", "X"):
        return int(digits, 16)
    if len(digits) < _DECIMAL_BITS // 4:
        return int(digits)
    from flint import fmpz

    return int(fmpz(digits))


def write_weights(weights: NDArray[Any], data: Dataset, problem: Problem) -> Weights:
    texts = written(whole(weights))
    if problem.names(data).classes is None:
        return Weights([*texts[:-1]], texts[-1])
    size = len(texts) // problem.planes
    planes = [["0"] * size, *(texts[k : k + size] for k in range(0, len(texts), size))]
    return Weights([plane[:-1] for plane in planes], [plane[-1] for plane in planes])


def read_weights(
    w: Sequence[str | list[str]], b: str | list[str], data: Dataset, problem: Problem
) -> NDArray[Any]:
    """β, as integers or as floats that hold them exactly."""
    columns = data.matrix.shape[1]
    if problem.names(data).classes is None:
        texts = _plane(w, b, columns)
        joined = ",".join(texts)
        if joined.count(",") == columns and _SHORT_INTEGERS.fullmatch(joined):
            return np.array(texts, np.float64)  # exact, and much quicker
        return whole(np.array(read_numbers(texts), object))
    if isinstance(b, str) or not len(w) == len(b) == problem.planes + 1:
        raise Refused("it does not have a `w` and a `b` for each class")
    listed = [read_numbers(_plane(*plane, columns)) for plane in zip(w, b, strict=True)]
    planes = np.array(listed, object)
    return whole((planes[1:] - planes[0]).ravel())  # only differences of scores matter


def _plane(w: Any, b: Any, columns: int) -> list[str]:
    texts = [*w, b]
    if isinstance(w, str) or len(w) != columns or set(map(type, texts)) != {str}:
        raise Refused("it does not have one weight for each column, and one bias")
    return texts


def read_rows(numbers: Sequence[int], data: Dataset) -> Index:
    """Rows of `data`, from the numbers that they have in the source."""
    known = data.row_numbers
    end = len(data.codes) if known is None else int(known[-1]) + 1
    if not all(0 <= number < end for number in numbers):
        raise Refused("it names a row that the data does not have")
    if known is None:
        return np.array(numbers, np.intp)
    rows = np.searchsorted(known, numbers)
    if not np.array_equal(known[rows], numbers):
        raise Refused("it names a row that was dropped")
    return rows
