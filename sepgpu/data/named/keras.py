"""Keras's data sets by name, through the optional TensorFlow."""

import sys
from contextlib import ExitStack, redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import caches
from sepgpu.data.dataset import split_ranges
from sepgpu.data.readers import array_files
from sepgpu.errors import InputError

SplitArrays = tuple[NDArray[Any], NDArray[Any], dict[str, range]]
OFFERED = {"fashion_mnist": "fashion-mnist"}  # and the folder of IDX files in Keras's cache
PICKLED = ("cifar10", "cifar100", "imdb", "reuters")


def read(name: str) -> SplitArrays:
    """The rows, their labels, and the splits."""
    if name in PICKLED:
        raise InputError(
            "Keras unpickles this data set, and sepgpu never unpickles: "
            "save its arrays with numpy.savez, as x_train, y_train, x_test and y_test"
        )
    folder = caches.keras_cache() / OFFERED[name]
    # Keras cannot be told not to download, and does so for a cached file that was compressed anew.
    if folder.is_dir() and len(files := array_files.idx_files(folder)) == 4:
        with ExitStack() as stack:
            return array_files.open_idx_folder(files, stack).read()
    if caches.offline():
        raise InputError(
            f"it is not in {folder}, and SEPGPU_OFFLINE forbids the download: unset it"
        )
    return through_keras(name)


def through_keras(name: str) -> SplitArrays:
    """The same from Keras's own loader, which may download."""
    if find_spec("tensorflow") is None:
        raise InputError("it needs TensorFlow: pip install tensorflow")
    try:
        with redirect_stdout(sys.stderr):  # Keras prints its progress
            train, test = getattr(import_module("tensorflow").keras.datasets, name).load_data()
    except Exception as error:  # Keras reports a failed download as a bare Exception
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"Keras could not load it ({reason}): check the network") from None
    X, y = map(np.concatenate, zip(train, test, strict=True))
    return X, y, split_ranges({"train": len(train[1]), "test": len(test[1])})
