"""The kinds of problem, in the order in which they are posed."""

from sepgpu.proof.kinds import pair, rest, softmax, tag
from sepgpu.proof.problem import Problem

KINDS: tuple[type[Problem], ...] = (
    pair.Pair,
    rest.Rest,
    tag.Tag,
    softmax.Softmax,
)
