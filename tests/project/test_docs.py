"""The manual's examples run. Those that cannot run here are fenced as `console` or `text`."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(\w+=\S* +)*sepgpu\b")


def program(page):
    """A page's examples, in order, as one script: a command may read what a block wrote."""
    steps = []
    for _, language, block in FENCE.findall(page):
        if language == "python":
            steps.append(textwrap.dedent(block))
        elif language == "sh":
            lines = map(str.strip, block.replace("\\\n", "").splitlines())
            shell = (["bash", "-eo", "pipefail", "-c", s] for s in lines if COMMAND.match(s))
            steps += [f"__import__('subprocess').run({words!r}, check=True)" for words in shell]
    return "\n".join(steps)


EXAMPLES = {page.name: code for page in PAGES if (code := program(page.read_text("utf-8")))}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, run, scratch):
    shutil.copytree(ROOT / "examples", scratch / "examples")
    (scratch / "examples.py").write_text(f"{EXAMPLES[page]}\nprint('the end')", "utf-8")
    assert run(sys.executable, "examples.py").endswith("the end\n")


def test_which_blocks_count_as_examples(run):
    page = """
        ```python
        word = "shared"
        ```
        ```console
        sepgpu nonsense
        ```
        ```sh
        false
        A=1 sepgpu \\
            --version  # a comment
        ```
        ```python
        print(word)
        ```
    """
    assert re.fullmatch(r"sepgpu \S+\nshared\n", run(sys.executable, "-c", program(page)))
    with pytest.raises(AssertionError, match="No such command"):
        run(sys.executable, "-c", program("```sh\nsepgpu nonsense\n```"))
