"""The pages of `model`, `probe` and `--removal` show their answer with no scrolling or clicking."""

import numpy as np
import pandas as pd
import pytest

RIGHT_EDGE = "element => element.getBoundingClientRect().right"


@pytest.mark.slow
def test_a_model_shows_its_infinite_estimates_on_a_phone(command, folder, visit):
    levels = [f"a_level_with_quite_a_long_name_{k:02}" for k in range(40)]
    table = pd.DataFrame({"y": [0] * 39 + [1] * 41, "group": levels * 2})
    table.to_csv(folder / "levels.csv", index=False)
    command("model", folder / "levels.csv", "y ~ group", "--report", folder / "model.html")
    tab = visit("model")
    estimate, heading = tab.locator(".alarm").first, tab.locator(".coefficients h3").first
    assert estimate.inner_text() == "+∞"
    assert estimate.evaluate(RIGHT_EDGE) < 360
    assert estimate.bounding_box()["y"] < 740
    assert heading.bounding_box()["height"] < 30
    assert tab.locator("details tbody tr").count() == 40


@pytest.mark.slow
def test_a_few_layers_fit_a_phone(command, folder, visit):
    X = np.random.default_rng(0).normal(size=(20, 3))
    np.savez(folder / "layers.npz", a=X, b=X[:, :2], c=X[:, :1], labels=np.arange(20) % 2)
    command("probe", folder / "layers.npz", "--report", folder / "probe.html")
    assert visit("probe").locator(".plot .scroll svg").evaluate(RIGHT_EDGE) < 360


@pytest.mark.slow
def test_the_ranking_by_removal_is_not_folded_away(command, folder, visit):
    np.savez(folder / "mixed.npz", X=np.arange(9.0)[:, None], y=np.arange(9) % 3)
    command("check", folder / "mixed.npz", "--removal", "--report", folder / "removal.html")
    assert visit("removal").get_by_role("heading", name="least separable first").is_visible()
