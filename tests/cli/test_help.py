import re
import shlex

import pytest
from typer.main import get_command

from sepgpu import cli

pytestmark = pytest.mark.smoke

MOST_IN_A_GROUP = 13


@pytest.mark.parametrize("columns", ["50", "80"])
def test_the_list_of_commands_cuts_no_description(run, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    shown = run("--help").text
    for name, listing in cli.COMMANDS.items():
        assert f"{name} {listing.summary}" in shown


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_option_is_described_in_a_small_named_group(run, name):
    shown = run(name, "--help").out
    groups = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", shown, re.MULTILINE))
    options = [re.findall(r"^  (--[\w-]+)", lines, re.MULTILINE) for lines in groups.values()]
    assert "Options" not in groups
    assert max(map(len, options)) <= MOST_IN_A_GROUP
    for parameter in get_command(cli.application([name])).commands[name].params:
        assert "".join(parameter.help.split()) in "".join(shown.split())
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_command_ends_with_an_example_that_it_accepts(run, name):
    *_, heading, example = run(name, "--help").out.splitlines()
    program, called, *arguments = shlex.split(example)
    assert (heading, program, called) == ("Example:", "sepgpu", name)
    command = get_command(cli.application([name])).commands[name]
    assert command.make_context(name, arguments).args == []
