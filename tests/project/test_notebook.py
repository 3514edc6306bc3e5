import json
import sys
from importlib import metadata
from types import SimpleNamespace

import nbformat
import pytest

pytestmark = pytest.mark.colab


@pytest.fixture
def notebook(pytestconfig):
    return nbformat.read(pytestconfig.rootpath / "notebooks/sepgpu.ipynb", as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_valid_and_stores_no_output(notebook):
    nbformat.validate(notebook)
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))


def test_it_reproduces_both_works_on_the_sample(notebook, run, scratch, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for folder in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):  # the user's own kernels stay out of it
        monkeypatch.setenv(folder, str(scratch / folder))
    nbformat.write(notebook, "copy.ipynb")
    run("jupyter-execute", "--inplace", "copy.ipynb")
    outputs = [out for cell in code_cells(nbformat.read("copy.ipynb", 4)) for out in cell.outputs]
    text = "".join(out.get("text", "") for out in outputs)
    for expected in ("GPU: ", "NOT THE FULL MNIST", "verified: True True"):
        assert expected in text
    problems = json.loads((scratch / "bench.json").read_text())["problems"]
    assert len(problems) == len(list(scratch.glob("proofs/*.json"))) == 55
    assert len(json.loads((scratch / "parts.json").read_text())["results"]) == 20
    assert sum("image/png" in out.get("data", ()) for out in outputs) == 5
    assert any("not_separable" in out.get("data", {}).get("text/html", "") for out in outputs)


@pytest.fixture
def install(notebook, scratch, monkeypatch):
    """Run the install cell where sepgpu is absent and pip is a fake that prints its arguments."""
    (scratch / "pip.py").write_text("import sys; print(sys.argv[1:])")
    monkeypatch.setattr(metadata, "distributions", lambda **_: [])
    display = SimpleNamespace(Image=None, display=None)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    return lambda source: exec(code_cells(notebook)[1].source, {"SOURCE": source})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("https://localhost/sepgpu.git", "git+https://localhost/sepgpu.git"),
        ("git+ssh://localhost/sepgpu", "git+ssh://localhost/sepgpu"),
        ("https://localhost/main.zip", "https://localhost/main.zip"),
        ("sepgpu", "{scratch}/sepgpu"),
        ("", "{scratch}/sepgpu (1).zip"),
    ],
)
def test_it_installs_a_url_a_path_or_an_upload(
    source, expected, install, scratch, monkeypatch, capsys
):
    (scratch / "sepgpu").mkdir()
    (scratch / "sepgpu (1).zip").touch()
    colab = SimpleNamespace(files=SimpleNamespace(upload=lambda: {"sepgpu (1).zip": b""}))
    monkeypatch.setitem(sys.modules, "google", SimpleNamespace(colab=colab))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    install(source)
    assert capsys.readouterr().out == f"{['install', '-q', expected.format(scratch=scratch)]}\n"


@pytest.mark.parametrize(("source", "message"), [("", "set SOURCE"), ("sepgpu", "neither a path")])
def test_it_never_installs_by_name(source, message, install):
    with pytest.raises(ValueError, match=message):
        install(source)
