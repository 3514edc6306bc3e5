"""What a parts analysis found, and what its terms mean, in sentences."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from sepgpu.documents.words import plural
from sepgpu.parts.schema import MOST_CUTS, Dependence, PartsDocument

ESSAY = "Zixiang Zhang's essay on linear dependencies between the parts of MNIST digits (CC BY 4.0)"
_SAMPLES = {
    "essay": ", the essay's sample",
    "listed": ", as --rows listed them",
    "drawn": ", drawn at random",
}


class Averages(NamedTuple):
    """Over all classes and cuts. `held_out` is None where no class held out enough images."""

    r2: float
    fitted: float
    held_out: float | None


def means(document: PartsDocument) -> Averages:
    """The pixel R² and the first canonical correlation."""
    firsts = [result.held_out_correlations[0] for result in document.results]
    known = [value for value in firsts if value is not None]
    return Averages(
        r2=fmean(result.r2 for result in document.results),
        fitted=fmean(result.correlations[0] for result in document.results),
        held_out=fmean(known) if known else None,
    )


def headline(document: PartsDocument) -> str:
    """One sentence on what was analysed."""
    results = document.select(cut=document.cuts[0].name)
    sample = _SAMPLES.get(document.sample, "")
    return (
        f"{document.data.name}: {plural(sum(r.images for r in results), 'image')} of "
        f"{'×'.join(map(str, document.image_shape))} in {plural(len(results), 'class')}"
        f"{sample}; k = {plural(document.components, 'component')} a part."
    )


def run(document: PartsDocument) -> str:
    """The time and the seed."""
    took = f"{document.seconds:.1f} s on {document.device}"
    return f"It took {took}, compilation included, with seed {document.seed}."


def answer(document: PartsDocument) -> str:
    """How well the first part predicts the second, and where best and worst."""
    r2, results = means(document).r2, document.results
    average = " on average" * (len(results) > 1)
    if r2 > 0:
        sentence = (
            f"On images that the fit never saw, one part predicts {r2:.0%} of how the other "
            f"varies within its class{average}."
        )
    else:
        sentence = (
            f"On images that the fit never saw, one part does not predict the other{average}: "
            "the class's mean image is as good a guess, or better."
        )
    if len(results) == 1:
        return sentence
    ranked = sorted(results, key=lambda result: result.r2)
    return f"{sentence} Best: {_place(ranked[-1])}. Worst: {_place(ranked[0])}."


def _place(result: Dependence) -> str:
    return f"class {result.label}, cut {result.cut} ({result.r2:z.0%})"


def method(document: PartsDocument) -> str:
    """The three steps."""
    return (
        "Each image is cut in two. Class by class, principal component analysis (PCA) reduces each "
        f"part to {plural(document.components, 'score')}; canonical correlation analysis (CCA) "
        "finds the combinations of the two parts' scores that correlate most; and least squares "
        "predicts the second part from the first."
    )


def terms(document: PartsDocument) -> Iterator[tuple[str, str]]:
    """Each symbol of the tables, and its meaning."""
    yield "k", "The number of components, or scores, kept in each part."
    yield (
        "ρ",
        "A canonical correlation, from 0 to 1. There are k; plain ρ is the first and largest.",
    )
    yield "held out", "Scored on the last tenth of a class, by a fit to the other nine tenths."
    yield (
        "R²",
        (
            "The share of the second part's squared pixel error that the prediction removes, held "
            "out. Guessing the class's mean image scores 0."
        ),
    )
    if count := document.resamples:
        yield (
            "p",
            f"How often parts paired at random correlate as much, in {plural(count, 'shuffle')}. "
            f"It cannot fall below {1 / (count + 1):.2g}.",
        )
        yield "interval", f"For ρ, from {plural(count, 'bootstrap sample')}."
    else:
        yield "p", "Not computed: --resamples 200 adds p-values and intervals."


def left_out(document: PartsDocument) -> Iterator[str]:
    """What the overall figures do not show, and where it is."""
    pictured, classes = len(document.pictured), len(document.classes)
    if pictured < classes:
        yield f"Figures show the first {pictured} of the {classes:,} classes; the tables have all."
    if len(document.cuts) > MOST_CUTS:
        yield (
            f"Figures that take one cut at a time show the first {MOST_CUTS} of the "
            f"{len(document.cuts)} cuts. Every cut is in the heat maps, in the tables and in each "
            "class's own figures."
        )
    drawn = document.results[0].pictures
    if drawn and (shown := drawn.components.shape[0]) < document.components:
        yield (
            f"Eigen-images show the first {shown} of the {document.components} components; "
            "PartsAnalysis.components_, in Python, has them all."
        )
