"""A formula's text as a tree, with R's precedence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple, NoReturn

from sepgpu.data.wording import quote
from sepgpu.errors import InputError

MOST_DEPTH = 100
EXAMPLE = "as in 'y ~ x + z'"
FLAGS = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}
TREATMENT = ("Treatment", "treatment", "contr.treatment")  # contrasts, in patsy and in R

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,2})?)(?![\w.])
    | (?P<name>(?![0-9])[\w.]+) | `(?P<quoted>[^`]+)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<mark>\*\*|\|\||%in%|[=!<>]=|[-+*/:^~|&!<>=(),\[\]])
    | (?P<stray>\S[\w.]*))""",
    re.VERBOSE,
)
_BINDING = {"~": 1, "|": 2, "||": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, ":": 9}
_BINDING |= dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 5) | {"^": 11, "**": 11}
_PREFIX_BINDING = {"!": 4, "-": 7, "+": 7}


class Node(NamedTuple):
    """`kind` is an operator, or one of the following.

    A "name", "number" or "text" has its `word`, and so has a "call" or a "keyword" argument. A
    "sum" has two parts or more, and "-" has one. "()" is a bracket, "[]" is `a[b, c]`, and "." is
    all the other columns. A "fraction" is a number that was computed.
    """

    kind: str
    parts: tuple[Node, ...] = ()
    word: str = ""

    @classmethod
    def of(cls, value: Fraction) -> Node:
        return cls("fraction", word=str(value))

    def __str__(self) -> str:
        """Spaced as formulaic and patsy space it."""
        shown = list(map(str, self.parts))
        match self.kind:
            case "name" | "number" | ".":
                return self.word
            case "fraction":
                return str(float(Fraction(self.word))) if "/" in self.word else self.word
            case "text":
                return repr(self.word)
            case "call":
                return f"{self.word}({', '.join(shown)})"
            case "keyword":
                return f"{self.word}={shown[0]}"
            case "()":
                return f"({shown[0]})"
            case "[]":
                return f"{shown[0]}[{', '.join(shown[1:])}]"
            case "-" | "!":
                return self.kind + shown[0]
            case "sum":
                later = zip(self.parts[1:], shown[1:], strict=True)
                signed = (f"- {s[1:]}" if part.kind == "-" else f"+ {s}" for part, s in later)
                return " ".join([shown[0], *signed])
        return f" {self.word} ".join(shown)

    def columns(self) -> Iterator[str]:
        """The names in it that stand for columns."""
        if self.kind == "name":
            yield self.word
        for k, part in enumerate(self.parts):
            if not self._is_setting(k, part):
                yield from part.columns()

    def _is_setting(self, k: int, part: Node) -> bool:
        """Whether an argument is a word of the function's own: TRUE, a level or a contrast."""
        if self.kind != "call" or not k:
            return False
        value = part.parts[0] if part.kind == "keyword" else part
        if value.kind != "name":
            return False
        if part.kind == "keyword" and (value.word in FLAGS or part.word == "ref"):
            return True
        return self.word == "C" and value.word in TREATMENT


class _Token(NamedTuple):
    kind: str
    word: str
    start: int


def fault(problem: str) -> InputError:
    """The error for a fault in the formula."""
    return InputError(f"the formula {problem}")


def parse(formula: str) -> tuple[Node, Node]:
    """The outcome, and what follows the `~`."""
    tokens = [
        _Token(str(found.lastgroup), found[str(found.lastgroup)], found.start(str(found.lastgroup)))
        for found in _TOKEN.finditer(formula.rstrip())
    ]
    marks = [token.word for token in tokens if token.kind == "mark"]
    if marks.count("~") != 1 or formula.lstrip().startswith("~"):
        raise fault(f"needs one ~, with the outcome on its left, {EXAMPLE}")
    parser = _Parser([_Token("end", "", len(formula)), *reversed(tokens)])
    tree = parser.expression(0, 0)
    if parser.tokens[-1].kind != "end":
        parser.fail("an operator such as +; put a name with spaces or signs in `backticks`")
    if tree.kind != "~":
        raise fault(f"has its ~ inside brackets: put it after the outcome, {EXAMPLE}")
    return tree.parts[0], tree.parts[1]


class _Parser:
    """Precedence climbing. The next token is the last of `tokens`."""

    def __init__(self, tokens: list[_Token]) -> None:
        self.tokens = tokens

    def fail(self, wanted: str) -> NoReturn:
        token = self.tokens[-1]
        if token.kind == "end":
            raise fault(f"ends too soon: add {wanted}")
        raise fault(
            f"has {quote(token.word)} at character {token.start + 1}, where it needs {wanted}"
        )

    def takes(self, mark: str) -> bool:
        return self.tokens[-1][:2] == ("mark", mark) and bool(self.tokens.pop())

    def expression(self, least: int, depth: int) -> Node:
        """As much as is joined by operators that bind more tightly than `least`."""
        left = self.operand(depth)
        while (token := self.tokens[-1]).kind == "mark" and _BINDING.get(token.word, 0) > least:
            depth += 1
            if token.word in "+-":
                left = self.sum(left, depth)
                continue
            operator = self.tokens.pop().word.replace("**", "^")
            right = self.expression(_BINDING[operator] - (operator == "^"), depth)
            left = Node(operator, (left, right), token.word)
        return left

    def sum(self, first: Node, depth: int) -> Node:
        parts = [first]
        while (minus := self.takes("-")) or self.takes("+"):
            part = self.expression(_BINDING["+"], depth)
            parts.append(Node("-", (part,)) if minus else part)
        return Node("sum", tuple(parts))

    def operand(self, depth: int) -> Node:
        if depth > MOST_DEPTH:
            raise fault(f"is nested over {MOST_DEPTH} deep: simplify it")
        for mark, binding in _PREFIX_BINDING.items():
            if self.takes(mark):
                inner = self.expression(binding, depth + 1)
                return inner if mark == "+" else Node(mark, (inner,))
        if self.takes("("):
            inner = self.expression(0, depth + 1)
            self.close(")")
            return Node("()", (inner,))
        if self.takes("["):  # a list, as Python writes one
            return Node("call", self.arguments("]", depth), "c")
        if self.tokens[-1].kind in ("mark", "stray", "end"):
            self.fail("a column's name; put one with spaces or signs in `backticks`")
        kind, word, _ = self.tokens.pop()
        if kind in ("number", "text"):
            return Node(kind, word=word if kind == "number" else word[1:-1])
        if kind == "name" and self.takes("("):
            return _call(word, self.arguments(")", depth))
        name = Node("." if (kind, word) == ("name", ".") else "name", word=word)
        return Node("[]", (name, *self.arguments("]", depth))) if self.takes("[") else name

    def arguments(self, closing: str, depth: int) -> tuple[Node, ...]:
        found: list[Node] = []
        while not found or self.takes(","):
            argument = self.expression(0, depth + 1)
            if argument.kind == "name" and self.takes("="):
                argument = Node("keyword", (self.expression(0, depth + 1),), argument.word)
            found.append(argument)
        self.close(closing)
        return tuple(found)

    def close(self, mark: str) -> None:
        if not self.takes(mark):
            self.fail(f"a closing {mark}")


def _call(function: str, arguments: tuple[Node, ...]) -> Node:
    if function == "Q" and [argument.kind for argument in arguments] == ["text"]:
        return Node("name", word=arguments[0].word)  # patsy's form of backticks
    return Node("call", arguments, function)
