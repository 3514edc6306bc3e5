"""`sepgpu doctor`: what this machine has, and how to mend what it lacks."""

import textwrap

import typer

_INDENT = " " * 8


def doctor() -> None:
    """Show the devices, libraries and data found, and how to fix what is missing."""
    from sepgpu.cli.diagnosis import State, examine
    from sepgpu.documents.words import plain
    from sepgpu.report.terminal import WIDTH

    wrapper = textwrap.TextWrapper(
        WIDTH, subsequent_indent=_INDENT, break_long_words=False, break_on_hyphens=False
    )
    broken = 0
    for subject, state, found, fix in examine():
        line = plain(f"{state:{len(_INDENT)}}{subject}: {found}")
        print(wrapper.fill(line), flush=True)
        if fix:
            print(f"{_INDENT}$ {plain(fix)}", flush=True)  # never wrapped, so that it can be pasted
        broken += state is State.BROKEN
    print(f"\nTo fix: {broken}." if broken else "\nNothing is broken.")
    raise typer.Exit(int(broken > 0))
