"""Keras's data sets by name, through the optional TensorFlow."""

import sys
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import mnist
from sepgpu.errors import InputError

# The files that each keeps in Keras's cache.
OFFERED = {
    "fashion_mnist": [
        f"fashion-mnist/{split}-{role}-ubyte.gz"
        for split in ("train", "t10k")
        for role in ("images-idx3", "labels-idx1")
    ]
}
PICKLED = ("cifar10", "cifar100", "imdb", "reuters")


def read(name: str) -> tuple[NDArray[Any], NDArray[Any], int]:
    """The rows, their labels, and the number of training rows, which come first."""
    if name in PICKLED:
        raise InputError(
            "Keras unpickles this data set, and sepgpu never unpickles: "
            "save its arrays with numpy.savez, as x_train, y_train, x_test and y_test"
        )
    if find_spec("tensorflow") is None:
        raise InputError("it needs TensorFlow: pip install 'sepgpu[tensorflow]'")
    cache = mnist.keras_cache()
    if mnist.offline() and not all((cache / file).is_file() for file in OFFERED[name]):
        raise InputError(f"it is not in {cache}, and SEPGPU_OFFLINE forbids the download: unset it")
    try:
        with redirect_stdout(sys.stderr):  # Keras prints its progress
            train, test = getattr(import_module("tensorflow").keras.datasets, name).load_data()
    except Exception as error:  # Keras reports a failed download as a bare Exception
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"Keras could not load it ({reason}): check the network and {cache}"
        ) from None
    return np.concatenate([train[0], test[0]]), np.concatenate([train[1], test[1]]), len(train[1])
