"""The manual's examples run. Those that cannot run here are fenced as `console` or `text`."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import excerpts
import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")))
}
LINK = re.compile(r"\]\((?!https:)([^)#]*)#?([^)]*)\)")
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


EXAMPLES = {name: code for name, page in PAGES.items() if (code := program(page))}


@pytest.mark.manual
@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run_and_print_what_is_shown(page, run, scratch):
    shutil.copytree(ROOT / "examples", scratch / "examples")
    (scratch / "examples.py").write_text(f"{EXAMPLES[page]}\nprint('the end')", "utf-8")
    printed = run(sys.executable, "examples.py")
    assert printed.endswith("the end\n")
    for passage in excerpts.after("sh", PAGES[page]):
        assert excerpts.comparable(passage) in excerpts.comparable(printed)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in LINK.findall(PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in anchors, f"{target}#{anchor}"


def test_the_readme_has_a_row_for_every_page():
    rows = re.findall(r"^\| \[.*?\]\((.*?)\)", PAGES["README.md"], re.MULTILINE)
    assert set(PAGES) - set(rows) == {"README.md"}


def test_ci_calls_the_readme_s_test_command():
    (command,) = [line for line in PAGES["README.md"].splitlines() if line.endswith("/pytest")]
    assert command in (ROOT / ".ci/run").read_text()


@pytest.mark.manual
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
