"""How a command's `--help` is laid out: its options in named groups, and then an example."""

from enum import StrEnum
from typing import Any

from typer.core import TyperCommand


class Group(StrEnum):
    """The headings, in order. An option names its own as its `rich_help_panel`."""

    ASKING = "What to do"
    READING = "Reading the data"
    TIMING = "Timing"
    RUNNING = "Where and how to run"
    SAVING = "What to save"


class GroupedCommand(TyperCommand):
    """Plain text, since Typer's own panels import Rich. The epilog is an example."""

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


def _heading(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return "Arguments"
    if "--help" in parameter.opts:
        return "Help"
    return parameter.rich_help_panel or Group.ASKING
