"""The JSON document of a parts analysis. docs/parts.md describes each field."""

from typing import Annotated

from msgspec import Meta, Struct, field

from sepgpu.documents import thumbnails
from sepgpu.documents.envelope import Envelope, Finite, Natural, expect, expect_length
from sepgpu.documents.thumbnails import Thumbnails

MOST_CUTS = 5  # that get figures of their own, and tables of their own in a terminal
METHOD_NAMES = {
    "linear": "PCA, linear map",
    "kernel-pca": "kernel PCA, linear map",
    "umap": "UMAP, linear map",
    "mlp": "PCA, neural network",
}

Numbers = Annotated[list[Finite], Meta(min_length=1)]


class CutEntry(Struct):
    name: str
    parts: tuple[str, str]
    angle: Finite | None
    mask: Thumbnails


class Sweep(Struct):
    """The analysis repeated for k = 1, 2, ..."""

    correlation: list[Finite]
    held_out_correlation: list[Finite | None]
    r2: list[Finite]
    stability: list[Finite]


class MethodScore(Struct):
    r2: Finite
    held_out_correlation: Finite | None


class Pictures(Struct):
    """Held-out originals and their completions, eigen-images, and heat maps for 1 and k."""

    originals: Thumbnails
    completed: Thumbnails
    components: Thumbnails
    heat: Thumbnails


class Dependence(Struct, omit_defaults=True):
    """How the parts of one class depend on each other under one cut. A pair is (first, second)."""

    cut: str
    label: str = field(name="class")
    images: Natural
    held_out: Natural
    explained: tuple[Finite, Finite]
    correlations: Numbers
    weights: tuple[Numbers, Numbers]
    abs_weights: tuple[Numbers, Numbers]
    r2: Finite
    held_out_correlations: Annotated[list[Finite | None], Meta(min_length=1)]
    near_ties: tuple[list[Natural], list[Natural]]
    spectrum: tuple[Numbers, Numbers]
    sweep: Sweep
    interval: tuple[Finite, Finite] | None = None
    p_value: Finite | None = None
    null_95: Finite | None = None
    methods: dict[str, MethodScore] = {}
    pictures: Pictures | None = None


class StyleResult(Struct, omit_defaults=True):
    """A `Dependence`'s main fields, for one style's images alone."""

    cut: str
    correlations: Numbers
    held_out_correlations: Annotated[list[Finite | None], Meta(min_length=1)]
    r2: Finite
    interval: tuple[Finite, Finite] | None = None
    p_value: Finite | None = None
    heat: Thumbnails | None = None


class Style(Struct, omit_defaults=True):
    """A style's rows, and a result for each cut or the `reason` that it has none.

    `pictures` are its mean image, then its most typical ones.
    """

    rows: Annotated[list[Natural], Meta(min_length=1)]
    results: list[StyleResult]
    reason: str | None = None
    pictures: Thumbnails | None = None


class StyledClass(Struct):
    """One class's styles, the commonest first."""

    label: str = field(name="class")
    silhouette: Finite | None
    styles: Annotated[list[Style], Meta(min_length=1)]


class PartsDocument(Envelope, kw_only=True):
    """`sample` says how the rows were chosen: essay, listed, drawn or all."""

    sample: str
    image_shape: list[Natural]
    components: Annotated[int, Meta(ge=1)]
    resamples: Natural
    seed: Natural
    cuts: Annotated[list[CutEntry], Meta(min_length=1)]
    results: Annotated[list[Dependence], Meta(min_length=1)]
    styles: list[StyledClass] = []  # noqa: RUF012 (msgspec copies an empty default)

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(result.label for result in self.results))

    @property
    def pictured(self) -> list[str]:
        """The classes that figures show."""
        return list(dict.fromkeys(result.label for result in self.results if result.pictures))

    def select(self, cut: str | None = None, label: str | None = None) -> list[Dependence]:
        return [r for r in self.results if cut in (None, r.cut) and label in (None, r.label)]


def require_consistent(document: PartsDocument) -> None:
    """Refuse a saved document whose fields have the right types, and disagree with each other."""
    found = [(result.cut, result.label) for result in document.results]
    labels = document.classes
    wanted = [(cut.name, label) for cut in document.cuts for label in labels]
    expect(found == wanted, "one result for each cut and class, in order", "$.results")
    first, pictured = document.results[0], document.pictured
    expect(pictured, "pictures", "$.results[0].pictures")
    methods = first.methods.keys()
    known = not methods or ("linear" in methods and methods <= METHOD_NAMES.keys())
    expect(known, "known methods, the linear one among them", "$.results[0].methods")
    size = document.cuts[0].mask.shape[1:3]
    for k, cut in enumerate(document.cuts):
        _require_images(cut.mask, size, f"$.cuts[{k}].mask")
    for k, result in enumerate(document.results):
        path = f"$.results[{k}]"
        expect(result.methods.keys() == methods, "the first result's methods", f"{path}.methods")
        for side, spectrum in enumerate(result.spectrum):
            expect_length(spectrum, len(first.spectrum[0]), f"{path}.spectrum[{side}]")
        _require_k(result, document.components, path)
        for side, weights in enumerate(result.weights):
            expect_length(weights, document.components, f"{path}.weights[{side}]")
        for name in Sweep.__struct_fields__:
            expect_length(getattr(result.sweep, name), len(result.sweep.r2), f"{path}.sweep.{name}")
        for name in ("interval", "p_value", "null_95") if document.resamples else ():
            expect(getattr(result, name) is not None, "a value", f"{path}.{name}")
        if result.label in pictured:
            expect(result.pictures, "pictures", f"{path}.pictures")
            _require_pictures(result.pictures, size, f"{path}.pictures")
    styled = [own.label for own in document.styles]
    expect(styled in ([], labels), "one entry for each class, in order", "$.styles")
    for k, own in enumerate(document.styles):
        for j, style in enumerate(own.styles):
            _require_style(style, document, size, f"$.styles[{k}].styles[{j}]")


def _require_k(result: Dependence | StyleResult, k: int, path: str) -> None:
    for name in ("correlations", "held_out_correlations"):
        expect_length(getattr(result, name), k, f"{path}.{name}")


def _require_style(style: Style, document: PartsDocument, size: list[int], path: str) -> None:
    wanted = [] if style.reason else [cut.name for cut in document.cuts]
    found = [result.cut for result in style.results]
    expect(found == wanted, "one result for each cut, or a reason", f"{path}.results")
    if style.pictures:
        _require_images(style.pictures, size, f"{path}.pictures")
    for k, result in enumerate(style.results):
        _require_k(result, document.components, f"{path}.results[{k}]")
        if result.heat:
            _require_images(result.heat, size, f"{path}.results[{k}].heat")


def _require_pictures(pictures: Pictures | None, size: list[int], path: str) -> None:
    assert pictures is not None
    for name in Pictures.__struct_fields__:
        _require_images(getattr(pictures, name), size, f"{path}.{name}")
    alike = pictures.completed.shape == pictures.originals.shape
    expect(alike, "the shape of `originals`", f"{path}.completed.shape")


def _require_images(images: Thumbnails, size: list[int], path: str) -> None:
    expect(images.shape[1:3] == size, "the first mask's height and width", f"{path}.shape")
    expect(thumbnails.is_intact(images), "deflated images of this `shape`", f"{path}.data")
