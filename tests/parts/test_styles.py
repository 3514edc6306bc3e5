import json

import numpy as np
import pytest

from sepgpu import PartsAnalysis
from sepgpu.cli import application
from sepgpu.errors import InputError
from sepgpu.parts import gallery
from sepgpu.report import exports
from sepgpu.report.saved import read

pytestmark = pytest.mark.colab

QUICK = ["--components", "2", "--sweep", "0", "--cut", "top-bottom", "--styles", "2"]


@pytest.fixture
def planted(draw):
    """Two styles far apart. The halves are linked in the commoner one, and not in the other."""
    linked, unrelated = draw(240, seed=1), draw(160, seed=2)
    unrelated[:, 3:] = unrelated[::-1, 3:][np.random.default_rng(0).permutation(160)]
    order = np.random.default_rng(1).permutation(400)
    return np.concatenate([linked, unrelated + 15])[order], (order >= 240).astype(int)


def styled(folder, **arrays):
    np.savez(folder / "x.npz", **arrays)
    words = ["parts", "--data", str(folder / "x.npz"), *QUICK, "--json", str(folder / "r.json")]
    assert not application()(words, standalone_mode=False)
    return json.loads((folder / "r.json").read_text())


def test_the_command_and_the_estimator_find_planted_styles(planted, tmp_path):
    images, truth = planted
    content = styled(tmp_path, X=images)
    [found] = content["styles"]
    model = PartsAnalysis(2, n_styles=2).fit(images)
    assert np.array_equal(model.styles_, truth)
    assert found["silhouette"] > 0.5
    for number, (style, own) in enumerate(zip(found["styles"], model.style_analyses_, strict=True)):
        assert style["rows"] == np.flatnonzero(truth == number).tolist()
        assert style["results"][0]["correlations"] == pytest.approx(own.correlations_, abs=1e-4)
    linked, unrelated = (style["results"][0]["correlations"][0] for style in found["styles"])
    assert unrelated < 0.3 < 0.7 < min(linked, content["results"][0]["correlations"][0])

    document = read(tmp_path / "r.json")
    assert f"{unrelated:.3f}" in exports.render(document)["tables.md"]
    assert gallery.is_figure_name("styles-01.png")
    found["styles"][0]["results"] = []
    (tmp_path / "r.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"\$\.styles\[0\]\.styles\[0\]\.results"):
        read(tmp_path / "r.json")


def test_a_style_that_cannot_be_analysed_says_why_and_costs_no_other(draw, tmp_path, capsys):
    few, same = draw(3) + 40, np.full((20, 6, 6), 40.0)
    images = np.concatenate([draw(60), few, draw(60), same])
    content = styled(tmp_path, X=images, y=["a"] * 63 + ["b"] * 80)
    for own, why in zip(content["styles"], ["too few images", "blank"], strict=True):
        common, odd = own["styles"]
        assert (len(common["results"]), odd["results"]) == (1, [])
        assert why in odd["reason"]
    assert "No results for style 2 of class a" in " ".join(capsys.readouterr().out.split())
    assert "styles-01.png" in dict(gallery.drawn(read(tmp_path / "r.json")))


@pytest.mark.parametrize("count", [1, -2, 11, 2.0])
def test_a_bad_number_of_styles_is_refused(count, draw):
    with pytest.raises(InputError, match="styles must be from 2 to 10"):
        PartsAnalysis(n_styles=count).fit(draw(30))
