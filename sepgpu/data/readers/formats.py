"""Which format a file or a folder has, going by its content."""

import re
import zipfile
from enum import Enum, auto
from pathlib import Path

from sepgpu.data.readers import (
    array_files,
    foreign,
    hdf5,
    parquet_folders,
    safetensors,
    statistical,
    streams,
    svmlight,
)
from sepgpu.errors import InputError


class FileFormat(Enum):
    IDX_FOLDER = auto()
    IMAGE_FOLDER = auto()
    NPZ = auto()
    SAFETENSORS = auto()
    HDF5 = auto()
    ARRAY = auto()  # .npy or IDX
    WORKBOOK = auto()
    PARQUET = auto()
    STATISTICAL = auto()  # of Stata, SPSS, SAS or R
    SVMLIGHT = auto()
    JSON_LINES = auto()
    JSON_ARRAY = auto()
    DELIMITED = auto()


ARCHIVES = (FileFormat.NPZ, FileFormat.SAFETENSORS, FileFormat.HDF5)
WITH_SHEETS = (FileFormat.WORKBOOK, FileFormat.STATISTICAL)
_TEXT_TABLES = (FileFormat.JSON_LINES, FileFormat.JSON_ARRAY, FileFormat.DELIMITED)
TABLES = (*WITH_SHEETS, FileFormat.PARQUET, *_TEXT_TABLES)


def identify(path: Path) -> FileFormat:
    if path.is_dir():
        if array_files.idx_files(path):
            return FileFormat.IDX_FOLDER
        return FileFormat.PARQUET if parquet_folders.holds_table(path) else FileFormat.IMAGE_FOLDER
    with streams.open_bytes(path) as file:
        start = file.read(1 << 12)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not start:
        raise InputError("it is empty: give a file that holds data")
    # This comes first, since the length of its header may begin as a pickle does.
    if safetensors.looks_like(start) or suffix == ".safetensors":
        return FileFormat.SAFETENSORS
    if start.startswith(hdf5.MAGIC) or suffix in hdf5.SUFFIXES:
        return FileFormat.HDF5
    if suffix in (".pt", ".pth", ".ckpt") or re.match(
        rb"(?s)PK\x03\x04.{26}[^/]*/data\.pkl", start
    ):
        raise _torch_refusal(path)
    if start.startswith(b"\x80") or suffix in (".pkl", ".pickle", ".joblib"):
        raise InputError("pickles are never loaded: save the data as .npz, Parquet or CSV")
    if start.startswith(b"\xd0\xcf\x11\xe0") or suffix in (".ods", ".xlsb", ".numbers"):
        raise InputError("this kind of workbook is not read: save it as .xlsx with no password")
    if start.startswith(b"PK\3\4") or suffix in (".npz", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            office = "[Content_Types].xml" in archive.namelist()
        return FileFormat.WORKBOOK if office else FileFormat.NPZ
    if array_files.is_array(start) or suffix == ".npy":
        return FileFormat.ARRAY
    if start.startswith(parquet_folders.MAGIC) or suffix in parquet_folders.SUFFIXES:
        return FileFormat.PARQUET
    if start.startswith((b"ARROW1\0", b"FEA1\0")) or suffix in (".arrow", ".feather"):
        raise InputError("Arrow's and Feather's own files are not read: save the table as Parquet")
    if statistical.identify(start, suffix):
        return FileFormat.STATISTICAL
    if suffix in svmlight.SUFFIXES or svmlight.looks_like(start):
        return FileFormat.SVMLIGHT
    # Only ASCII tells the formats apart, so marks of byte order and UTF-16's zeros can go.
    text = start.replace(b"\0", b"").decode("utf-8-sig", "ignore")
    if re.match(r'\s*\{\s*["}]', text):
        return FileFormat.JSON_LINES
    if re.match(r'\s*\[\s*\{\s*["}]', text):
        return FileFormat.JSON_ARRAY
    foreign.refuse(text)
    return FileFormat.DELIMITED


def _torch_refusal(path: Path) -> InputError:
    source, target = str(path), str(path.with_suffix(".safetensors"))
    return InputError(
        "PyTorch's files are pickles, which are never loaded. Convert a dictionary of tensors in "
        "Python: `import torch, safetensors.torch as st; st.save_file({k: v.contiguous().clone() "
        f"for k, v in torch.load({source!r}, 'cpu', weights_only=True).items()}}, {target!r})`"
    )
