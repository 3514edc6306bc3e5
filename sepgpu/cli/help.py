"""What commands have in common: a `--help` in named groups, and no option that is passed over."""

from copy import copy
from enum import StrEnum
from typing import Any

from typer.core import TyperCommand

from sepgpu.errors import InputError

_NAMING = ("--data", "--split", "--weights")  # besides the options for reading and saving


class Group(StrEnum):
    """The headings, in order. An option names its own as its `rich_help_panel`."""

    ASKING = "What to do"
    READING = "Reading the data"
    TIMING = "Timing"
    RUNNING = "Where and how to run"
    SAVING = "What to save"


class GroupedCommand(TyperCommand):
    """Plain text, since Typer's own panels import Rich. The epilog is an example."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse two names where one is taken. A later setting, such as a limit, overrides."""
        collecting = copy(self)
        collecting.params = list(map(copy, self.params))
        single: list[Any] = list(filter(_names_one_thing, collecting.params))
        for option in single:
            option.multiple = True
        given = collecting.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            first, *others = dict.fromkeys(given.get(option.name) or [None])
            if others:
                raise InputError(
                    f"{option.opts[0]} takes one value, and is given both {first!r} and "
                    f"{others[0]!r}: choose one"
                )
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {name: [] for name in ("Arguments", *Group, "Help")}
        for parameter in self.get_params(ctx):
            sections[_heading(parameter)].append(parameter.get_help_record(ctx))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Example"):
            formatter.write(f"  {self.epilog}\n")  # never wrapped, so that it can be pasted


def _names_one_thing(parameter: Any) -> bool:
    """Whether it is an option that names one source, part of one, or output."""
    if parameter.param_type_name != "option" or parameter.is_flag or parameter.multiple:
        return False
    return _heading(parameter) in (Group.READING, Group.SAVING) or parameter.opts[0] in _NAMING


def _heading(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return "Arguments"
    if "--help" in parameter.opts:
        return "Help"
    return parameter.rich_help_panel or Group.ASKING
