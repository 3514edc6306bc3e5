"""The linear probe as a scikit-learn classifier."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sepgpu.data import host
from sepgpu.data.matrix import Matrix
from sepgpu.engine.runtime.clock import Clock
from sepgpu.errors import InputError, with_keywords
from sepgpu.probes import training

_ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32, np.uint8]}


class LinearProbe(ClassifierMixin, BaseEstimator):
    """Multinomial logistic regression, with its ridge penalty chosen by cross-validation.

    The folds and the penalties are fitted as one batch, on the CPU or a GPU. The features need no
    scaling: they are tried as they are and standardised. `X` and `y` may also be PyTorch, JAX or
    CuPy arrays, of any floating type.

    Parameters
    ----------
    cv : int
        The number of stratified folds. Large data uses only enough to hold out 3,000 rows.
    device : {"auto", "cpu", "cuda"}
    random_state : int, RandomState or None
        Seeds the folds.

    Attributes
    ----------
    classes_ : (k,)
    coef_, intercept_ : (k, d) and (k,); with two classes, (1, d) and (1,), for the later one
    device_ : where the fit ran
    """

    classes_: NDArray[Any]
    coef_: NDArray[np.float64]
    intercept_: NDArray[np.float64]
    device_: str

    def __init__(self, *, cv: int = 5, device: str = "auto", random_state: Any = 0) -> None:
        self.cv = cv
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the penalty, and then fit all the rows with it."""
        if not isinstance(self.cv, Integral) or self.cv < 2:
            raise InputError(f"cv is the number of folds: give 2 or more, not {self.cv!r}")
        X, y = validate_data(self, _from_any(X, "X"), _from_any(y, "y"), **_ACCEPTED)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has only one class: give at least two")
        seed = check_random_state(self.random_state).randint(1 << 31)
        matrix = Matrix.from_array(X)
        try:
            devices = training.devices_for(self.device, matrix, len(classes))
            layer = training.fit(devices, Clock(), matrix, codes, seed, int(self.cv))
        except InputError as error:
            raise InputError(with_keywords(str(error), {"--device": "device="})) from None
        w, b = layer
        self.coef_, self.intercept_ = (w, b) if len(w) > 2 else (w[1:] - w[:1], b[1:] - b[:1])
        self.classes_, self.device_ = classes, training.usage(devices).name
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's score, (n, k); with two classes, the later one's lead, (n,)."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest score, (n,)."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's probability, (n, k)."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Their logarithms."""
        return log_softmax(self._scores(X), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are predicted rightly."""
        return super().score(X, _from_any(y, "y"), sample_weight)

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        X = validate_data(self, _from_any(X, "X"), reset=False, **_ACCEPTED)
        scores = training.Layer(self.coef_, self.intercept_).scores(X)
        return scores if len(self.classes_) > 2 else np.hstack([np.zeros_like(scores), scores])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _from_any(value: Any, what: str) -> Any:
    """Tensors as NumPy arrays. Everything else is left to scikit-learn."""
    value = host.unpacked(value)
    return host.on_host(value, what) if host.is_tensor(value) else value
