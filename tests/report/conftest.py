import json
import shutil

import msgspec
import numpy as np
import pandas as pd
import pytest

import sepgpu
from sepgpu import cli
from sepgpu.parts.schema import PartsDocument
from sepgpu.report import document, evidence, page, schema

HOSTILE = ["</script><script>window.run=1</script>", "<img src=x>", "=1+1", r"a|b_\input{x}"]
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def command():
    """Run a command in this process, and return its exit status."""

    def command(*arguments):
        return (
            cli.application()([str(argument) for argument in arguments], standalone_mode=False) or 0
        )

    return command


@pytest.fixture(scope="session")
def checked():
    """The document of a check, with its evidence, as it comes back from a file."""

    def checked(X, y, **options):
        results = sepgpu.check_all(X, y, device="cpu", referee="off", **options)
        found = document.build("check", results)
        evidence.add(found, results)
        return json.loads(json.dumps(msgspec.to_builtins(found), allow_nan=False))

    return checked


@pytest.fixture(scope="session")
def folder(command, tmp_path_factory):
    """NAME.json and NAME.html of each command, on labels and columns that look like code.

    Only the first two classes overlap.
    """
    folder, random = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    codes = np.repeat(np.arange(4), 30)
    points = np.array([[0, 0], [0, 0], [20, 0], [0, 20]])[codes] + random.normal(size=(120, 2))
    labels = np.array(HOSTILE)[codes]
    frame = pd.DataFrame(points.round(2), columns=["<b>x</b>", "<!--<script>"])
    frame.assign(label=labels).to_csv(folder / "table.csv", index=False)
    images = (points @ random.normal(size=(2, 36)) + random.normal(size=(120, 36))).round(2)
    images[30] = images[0]
    np.savez(folder / "images.npz", X=images.reshape(-1, 6, 6), y=labels)
    both = ["--label", "label", "--all-pairs", "--one-vs-rest"]
    for name, arguments in {
        "check": ["check", folder / "table.csv", *both, "--explain"],
        "images": ["check", folder / "images.npz"],
        "bench": ["bench", "--data", folder / "table.csv", *both, "--peer", "highs"],
        "parts": ["parts", "--data", folder / "images.npz", "--cut", "top-bottom"],
    }.items():
        outputs = ["--json", folder / f"{name}.json", "--report", folder / f"{name}.html"]
        assert command(*arguments, "--device", "cpu", *outputs) == 0
    return folder


@pytest.fixture
def saved(folder):
    return lambda name: json.loads((folder / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def visit(browser, folder, tmp_path):
    """Open a saved page by name, or a document's page. Any message or request fails the test."""
    context, trouble = browser.new_context(viewport={"width": 360, "height": 740}), []

    def visit(what):
        path = folder / f"{what}.html" if isinstance(what, str) else tmp_path / "page.html"
        if not isinstance(what, str):
            kind = PartsDocument if what["command"] == "parts" else schema.Document
            path.write_text(page.render(msgspec.convert(what, kind)), "utf-8")
        tab, own = context.new_page(), (path.as_uri(), "data:")
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("pageerror", lambda error: trouble.append(error))
        tab.on("request", lambda r: r.url.startswith(own) or trouble.append(r.url))
        tab.goto(path.as_uri())
        return tab

    yield visit
    context.close()
    assert not trouble
