"""The parts analysis of one set of images, as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sepgpu.data.matrix import Matrix
from sepgpu.errors import InputError
from sepgpu.kernels.device import choose_jax
from sepgpu.parts import clustering, cuts, fitting, inference, models, packing
from sepgpu.parts.analysis import Recipe
from sepgpu.parts.kernels.scope import computing_on, one_blas_thread


class PartsAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Cut images in two, reduce each part, and relate the parts by CCA and regression.

    `X` is (n, height, width[, channels]), or (n, pixels) with images flattened row by row. All the
    images form one class, and `y` is ignored.

    Parameters
    ----------
    n_components : int
        Components kept in each part.
    cut : str or array
        A name such as "left-right", "angle:30", a mask file, or a mask that is true on the first
        part. The second part is predicted from the first.
    image_shape : tuple, optional
        For flat rows that are not square images. One entry may be -1.
    method : {"linear", "kernel-pca", "umap", "mlp"}
        Kernel PCA and UMAP replace PCA. "mlp" replaces the linear map with a small network.
    n_resamples : int
        Bootstrap samples and permutations for the first canonical correlation of the PCA scores.
        Kernel PCA and UMAP have none, and refuse it.
    n_styles : int
        Also sort the images into this many styles, and fit each style alone. 0 does not.
    device : {"auto", "cpu", "cuda"}
    random_state : int, RandomState or None
        Seeds the resampling, the styles and the non-linear methods.

    Attributes
    ----------
    image_shape_ : tuple
    mask_ : array shaped like an image
        True on the first part.
    mean_ : (pixels,)
    components_ : (2, k, pixels)
        Each part's principal components, zero outside the part.
    explained_variance_ratio_ : (2, k)
    correlations_ : (k,)
        The canonical correlations on the fitted images.
    weights_ : (2, k, k)
        For each part and canonical pair, unit weights on the standardised scores.
    interval_, p_value_
        With `n_resamples`: the 95% interval and the permutation test's p-value. Else None.
    styles_ : (n,)
        With `n_styles`: each fitted image's style, from 0 for the commonest. Else None.
    style_analyses_ : list
        A fitted `PartsAnalysis` for each style, or None for one too small or too uniform to fit.
    """

    def __init__(
        self,
        n_components: int = 5,
        *,
        cut: Any = "top-bottom",
        image_shape: Sequence[int] | None = None,
        method: str = "linear",
        n_resamples: int = 0,
        n_styles: int = 0,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.cut = cut
        self.image_shape = image_shape
        self.method = method
        self.n_resamples = n_resamples
        self.n_styles = n_styles
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> PartsAnalysis:
        """Fit to every image in `X`."""
        k, seed = self.n_components, self.random_state
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31))
        Recipe(
            components=k,
            resamples=self.n_resamples,
            methods=(self.method,),
            seed=seed,
            styles=self.n_styles,
        )
        if self.n_resamples and self.method in ("kernel-pca", "umap"):
            raise InputError(
                f"n_resamples resamples PCA, which {self.method} replaces: "
                'set n_resamples=0, or method="linear"'
            )
        rows, shape = self._rows(X, reset=True)
        if len(rows) < (fewest := fitting.fewest_images(k)):
            raise InputError(
                f"too few images (n_samples={len(rows)}) for {k} components: give at least {fewest}"
            )
        stored = shape[1:] if len(shape) > 2 else None
        image_shape = cuts.image_shape(self.image_shape, rows.shape[1], stored)
        cut = cuts.make(self.cut, image_shape)
        matrix = Matrix(rows, np.zeros(rows.shape[1], bool))
        group = packing.Group.survey(None, matrix, np.arange(len(rows)), held_out=0)
        fitting.require_enough(group, [cut], k)
        with self._computing() as device, one_blas_thread():
            [(padding, _)] = packing.plan([group], [cut], k, device.platform)
            [[fitted]] = fitting.fit_batch(padding, [group], [cut], k, sweep=0)
            self._model = models.build(self.method, fitted, padding.train, seed)
            self.interval_: tuple[float, ...] | None = None
            self.p_value_: float | None = None
            if self.n_resamples:
                found = inference.infer(fitted, padding, self.n_resamples, seed, device.platform)
                self.interval_, self.p_value_ = found.interval, found.p_value
        first = self._model.first
        self.image_shape_, self.mask_, self.mean_ = image_shape, cut.first.copy(), self._model.mean
        self.components_ = fitted.in_pixels(fitted.whole.components) * np.array([[first], [~first]])
        self.explained_variance_ratio_ = fitted.whole.variances / fitted.whole.total[:, None]
        self.correlations_, self.weights_ = self._model.correlations, self._model.weights
        self._n_features_out = 2 * k
        self.styles_, self.style_analyses_ = None, []
        if self.n_styles:
            self.styles_ = styles = clustering.cluster(group, self.n_styles, seed).styles
            images = rows.reshape(-1, *image_shape)
            self.style_analyses_ = [self._of_style(images[styles == s]) for s in np.unique(styles)]
        return self

    def _of_style(self, images: NDArray[Any]) -> PartsAnalysis | None:
        try:
            return clone(self).set_params(n_styles=0).fit(images)
        except InputError:
            return None

    def transform(self, X: Any) -> NDArray[np.float64]:
        """The canonical variates, (n, 2k): the first part's k, then the second's."""
        rows, _ = self._rows(X)
        with self._computing():
            return np.hstack(list(self._model.variates(rows)))

    def complete(self, X: Any) -> NDArray[np.float64]:
        """The images with their second part predicted. That part of `X` is ignored, NaN or not.

        `X` may also be one image, or the first part alone, as in `images[:, :14]`.
        """
        check_is_fitted(self)
        first, shape = self._model.first, np.shape(X)
        sizes = (first.size, first.sum())
        if np.prod(shape) in sizes and (len(shape) == 1 or np.prod(shape[1:]) not in sizes):
            return self.complete(np.asarray(X)[None])[0]
        if len(shape) > 1 and np.prod(shape[1:]) == first.sum():
            self._require_first_part(shape[1:])
            whole = np.zeros((shape[0], *self.image_shape_))
            whole[:, self.mask_] = np.reshape(X, (shape[0], -1))
            return self.complete(whole if len(shape) > 2 else whole.reshape(shape[0], -1))
        rows, shape = self._rows(X, finite=False)
        assert_all_finite(rows[:, first], input_name="the first part of X")
        with self._computing():
            return self._model.complete(rows).reshape(shape)

    def score(self, X: Any, y: Any = None) -> float:
        """Pixel R² of the completed part, against predicting the fitted images' mean."""
        rows, _ = self._rows(X)
        with self._computing():
            return self._model.r2(rows)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _require_first_part(self, shape: tuple[int, ...]) -> None:
        """Refuse a shape that is neither the first part's rectangle nor a list of its pixels."""
        rows, columns = np.nonzero(np.atleast_3d(self.mask_).any(2))
        box = len(set(rows)), len(set(columns))
        if len(shape) > 1 and shape[:2] != box and shape != (len(rows), *self.image_shape_[2:]):
            cropped = f", or first parts of {box}" if box[0] * box[1] == len(rows) else ""
            raise InputError(
                f"X holds parts of shape {shape}, which the fitted cut does not make: "
                f"give whole images of {self.image_shape_}{cropped}"
            )

    def _rows(
        self, X: Any, *, reset: bool = False, finite: bool = True
    ) -> tuple[NDArray[Any], tuple[int, ...]]:
        """The images as validated rows, and the shape that they came in."""
        if not reset:
            check_is_fitted(self)
        X = X if hasattr(X, "shape") else np.asarray(X)
        shape = tuple(X.shape)
        if len(shape) > 2:
            if not reset and shape[1:3] != self.image_shape_[:2]:
                raise InputError(f"X holds images of shape {shape[1:]}, not {self.image_shape_}")
            X = np.asarray(X).reshape(shape[0], int(np.prod(shape[1:])))
        rows = validate_data(
            self,
            X,
            reset=reset,
            dtype=[np.float64, np.float32, np.uint8],
            ensure_all_finite=finite,
            ensure_min_features=2 if reset else 1,
        )
        return rows, shape

    @contextmanager
    def _computing(self) -> Iterator[Any]:
        with computing_on(device := choose_jax(self.device)):
            yield device
