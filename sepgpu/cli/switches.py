"""The engine's on-off options, as flags."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from sepgpu.cli.options import Command, expanding
from sepgpu.engine.switches import Asked, Switch


def with_switches(*switches: Switch) -> Callable[[Command], Command]:
    """Offer these in place of the keyword-only parameter `asked`, which gets them as an `Asked`."""
    return expanding("asked", list(map(_parameter, switches)), Asked.pop)


def _parameter(switch: Switch) -> inspect.Parameter:
    name = switch.keyword.replace("_", "-")
    flag = f"--{name}" if switch.default is False else f"--{name}/--no-{name}"
    annotation: Any = Annotated[bool | None, Option(flag, help=switch.help, show_default=False)]
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(switch.keyword, kind, default=switch.default, annotation=annotation)
