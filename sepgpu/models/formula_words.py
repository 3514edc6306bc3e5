"""What a model's words must say of its formula: the bar, random effects, and remade columns."""

from collections.abc import Iterator

from sepgpu.data.formulas import calls, syntax, terms
from sepgpu.data.formulas.syntax import Node
from sepgpu.data.formulas.variables import OF_WHOLE_COLUMNS
from sepgpu.data.regression import Family
from sepgpu.documents.words import some
from sepgpu.errors import InputError
from sepgpu.models.schema import Model

_NOTHING = Node("sum")


def _parsed(model: Model) -> tuple[Node, terms.Parts]:
    """The outcome and the rest. A saved result may hold any text in place of a formula."""
    try:
        outcome, right = syntax.parse(model.formula)
        return outcome, terms.parts(right)
    except InputError:
        return _NOTHING, terms.Parts(_NOTHING, None, [])


def is_mixed(model: Model) -> bool:
    return bool(_parsed(model)[1].random)


def about_bars(model: Model) -> Iterator[str]:
    """How each | was read."""
    outcome, (_, after, random) = _parsed(model)
    if after is not None and model.fixed_effects:
        read = f"The bar was read as in fixest: fixed effects for {after}."
        if model.family is Family.POISSON:
            read += (
                " If it is the zero part of a hurdle or zero-inflated model, as in pscl, this is "
                f"another model: check I({outcome} > 0) ~ {after} as a binomial one."
            )
        elif model.family in (Family.BINOMIAL, Family.MULTINOMIAL):
            read += " In mlogit and ivreg it means something else, which was not checked."
        yield read
    if random:
        yield (
            f"Only the fixed part was checked, without {some(list(map(str, random)))}. A "
            "coefficient that diverges there does so in the mixed model too. The variances of "
            "random effects are not checked: one can diverge, and take the coefficients with it, "
            "where each group by itself is separated."
        )


def remade(model: Model) -> list[str]:
    """The parts of the formula that give other columns when they are made from fewer rows."""
    return list(dict.fromkeys(map(str, _of_all_rows(_parsed(model)[1].fixed))))


def _of_all_rows(node: Node) -> Iterator[Node]:
    name = calls.function(node)
    others = [part.parts[0] if part.kind == "keyword" else part for part in node.parts[1:2]]
    counted = name in ("cut", "relevel") and [part.kind for part in others] == ["number"]
    positions = name in ("as.numeric", "as.integer") and node.parts[0].kind == "call"
    if name in OF_WHOLE_COLUMNS or counted or positions:
        yield node
    else:
        for part in node.parts:
            yield from _of_all_rows(part)
