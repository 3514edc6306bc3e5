"""What `bench --removal` ranks, and what it says of its times."""

import json

import numpy as np
import pytest


@pytest.fixture
def benched(run):
    """Classes 0 and 1 overlap, and the other five pairs are separable."""
    np.savez("a.npz", X=np.array([0, 2, 1, 3, 10, 11, 30, 31.0])[:, None], y=np.arange(8) // 2)
    arguments = ["--all-pairs", "--removal", "--peer", "highs", "--json", "a.json"]
    return run("bench", "--data", "a.npz", *arguments)


def test_the_times_are_said_to_include_more_work(benched):
    assert "Our times include the searches for rows to remove" in benched.text


def test_an_unfinished_margin_is_not_ranked(run, benched, tmp_path):
    saved = tmp_path / "a.json"
    document = json.loads(saved.read_text())
    document["problems"][-1] |= {"reason": "the time ran out", "stopped_by": "time_limit"}
    saved.write_text(json.dumps(document))
    assert run("report", saved, "--tables", "t").status == 0
    ranking = (tmp_path / "t" / "tables.md").read_text().split("least separable first")[1]
    assert "2 vs 3" not in ranking
    assert "not ranked: 1 problem." in ranking
