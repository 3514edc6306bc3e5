"""The arguments of a function in a formula, matched as R matches them."""

from sepgpu.data.formulas.syntax import FLAGS, Node, fault
from sepgpu.data.wording import quote
from sepgpu.errors import InputError


def cannot(node: Node, why: str) -> InputError:
    return fault(f"cannot use {quote(str(node))}: {why}")


def function(node: Node) -> str:
    """The name of the function that a node calls, if it calls one."""
    return node.word.removeprefix("np.").removeprefix("numpy.") if node.kind == "call" else ""


def arguments(call: Node, *optional: str, first: str = "x") -> dict[str, Node]:
    """A call's arguments by name: the `first`, and any of the `optional` ones."""
    given = {part.word: part.parts[0] for part in call.parts if part.kind == "keyword"}
    unnamed = [name for name in (first, *optional) if name not in given]
    given |= zip(unnamed, (part for part in call.parts if part.kind != "keyword"), strict=False)
    if first not in given or len(given) < len(call.parts) or given.keys() - {first, *optional}:
        names = ", ".join([first, *(f"{name}=" for name in optional)])
        raise cannot(call, f"write {call.word}({names})")
    return given


def flag(node: Node | None, default: bool) -> bool:
    if node is not None and (node.kind != "name" or node.word not in FLAGS):
        raise cannot(node, "write TRUE or FALSE there")
    return default if node is None else FLAGS[node.word]
