"""Clarabel's ruling is a second opinion: with the checker out of the way, it can say no."""

import numpy as np
import planted
import pytest

import sepgpu
from sepgpu.data.arrays import to_dataset
from sepgpu.engine import referee
from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.posing import pose
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.runtime.devices import Devices
from sepgpu.engine.settings import Settings
from sepgpu.engine.stages.rule import RuleOnCores, RuleOnPlanes
from sepgpu.engine.workspace import Workspace
from sepgpu.proof import planes


def rule(stage, X, y, proposals, kind="all_pairs"):
    data = to_dataset(X, y)
    (problem,) = pose(data, None, [kind])
    workspace = Workspace(data, None, 1, Settings(), Clock(), Devices("cpu"))
    findings = [Finding(problem, proposal=proposal) for proposal in proposals]
    return [finding.ruling for finding in stage(workspace)(findings)]


def test_a_wrong_plane_is_rejected_among_right_ones():
    X, y = np.array([[0, 0], [1, 3], [4, 0], [5, 3]]), [0, 0, 1, 1]
    right, tilted, backwards, zero = np.array([[1, 0, -2], [1, 2, -5], [-1, 0, 2], [0, 0, 0.0]])
    statuses = rule(RuleOnPlanes, X, y, [right, tilted, right, backwards, zero])
    assert statuses == ["optimal", "infeasible", "optimal", "infeasible", "infeasible"]


@pytest.mark.parametrize("gap", [0.1, 1e-6])
def test_one_wrong_row_among_thousands_is_noticed(gap):
    X, y = planted.separable(np.random.default_rng(0), 5000, 10, gap)
    weights = sepgpu.check(X, y).finding.evidence.weights
    assert rule(RuleOnPlanes, X, y, [weights]) == ["optimal"]
    y[4321] = 1 - y[4321]
    assert rule(RuleOnPlanes, X, y, [weights]) == ["infeasible"]


def test_a_wrong_softmax_is_rejected():
    X, y = np.array([[0], [1], [2]]), [0, 1, 2]
    right, wrong = np.array([[2, -1, 4, -4], [4, -1, 2, -4.0]])
    assert rule(RuleOnPlanes, X, y, [right, wrong], "softmax") == ["optimal", "infeasible"]


def test_a_checker_that_accepts_anything_is_contradicted(monkeypatch):
    def accept(lines, weights):
        return planes.Plane(weights, (1.0, 1.0)), np.ones(len(lines))

    monkeypatch.setattr(planes, "prove", accept)
    monkeypatch.setattr(
        "sepgpu.kernels.shrinking.nearest_to_origin", lambda A: (None, None, np.ones(A.shape[1]))
    )
    result = sepgpu.check([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert (result.verdict, result.referee) == ("separable", "infeasible")
    assert "contradicts" in result.notes[0]


@pytest.mark.parametrize("d", [3, 60])
def test_a_wrong_core_is_rejected_and_poor_weights_are_forgiven(d):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8 * d, d)), np.arange(8 * d) % 2
    core = sepgpu.check(X, y, explain=False).finding.evidence
    right = WeightedLines(core.rows, core.rivals, core.weights, cancel=True)
    short = WeightedLines(core.rows[1:], core.rivals[1:], core.weights[1:], cancel=True)
    poor = WeightedLines(core.rows, core.rivals, core.weights * rng.uniform(1, 2, d + 2), True)
    unknown = WeightedLines(core.rows, core.rivals, np.zeros(d + 2))
    statuses = rule(RuleOnCores, X, y, [right, short, poor, unknown])
    assert statuses == ["infeasible", "optimal", "infeasible", "infeasible"]


def test_a_ruling_that_runs_out_of_memory_costs_no_verdict(monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError

    monkeypatch.setattr(referee, "_status", exhaust)
    result = sepgpu.check([[0], [1], [2]], [0, 1, 0], explain=True)
    assert (result.verdict, result.separation, result.reason) == ("not_separable", "overlap", None)
    assert "no ruling" in result.notes[0]
