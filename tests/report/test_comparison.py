"""Our time beside the paper's and the peers', in the terminal and on the page."""

import msgspec
import pytest

from sepgpu.bench import paper
from sepgpu.report import comparison, exports, screen, times
from sepgpu.report.schema import Document


@pytest.fixture
def bench(saved):
    """Ten problems. Each took us 0.01 s, the peer 0.1 s and the paper 1 s."""
    content = saved("bench") | {"cold_seconds": 0.5}
    content["peers"]["highs"]["seconds"] = 2.0
    for entry in content["problems"]:
        entry |= {"seconds": 0.01, "paper": {"verdict": entry["verdict"], "seconds": 1.0}}
        entry["peers"]["highs"]["seconds"] = 0.1
    return content


@pytest.fixture
def printed(capsys):
    def printed(content):
        capsys.readouterr()
        screen.show(msgspec.convert(content, Document))
        return " ".join(capsys.readouterr().out.split())

    return printed


def stop(content, count):
    for entry in content["problems"][:count]:
        entry |= {"verdict": "undecided", "reason": "time ran out", "core": None, "referee": None}
        entry["seconds"] = 0.0
    return content


@pytest.mark.slow
def test_the_first_screen_compares_and_cites(bench, visit):
    tab = visit(bench)
    tab.set_viewport_size({"width": 1280, "height": 720})
    text, box = " ".join(tab.inner_text(".race").split()), tab.locator(".race").bounding_box()
    assert box["y"] + box["height"] < 720
    assert "sepgpu, cold 0.500 s" in text
    assert "the paper 10.0 s 20.0× sepgpu's cold time" in text
    assert "highs 2.000 s 4.0× sepgpu's cold time" in text
    assert comparison.PAPER_TITLE in text
    assert paper.HARDWARE[1:] in text


@pytest.mark.slow
def test_undecided_problems_are_in_no_time_and_no_comparison(bench, printed, visit):
    document = msgspec.convert(stop(bench, 4), Document)
    found = {one.name: one.seconds for one in comparison.contenders(document)}
    assert found == pytest.approx({"sepgpu": 0.06, "the paper": 6, "highs": 0.6})
    strips = [strip for group in times.chart(document).groups.values() for strip in group]
    assert sum(len(strip.dots) for strip in strips) == 3 * 6
    assert "0.000" not in exports.render(document)["tables.md"]
    text = printed(bench)
    assert "4 problems are undecided, because time ran out." in text
    assert "Only the 6 decided are proved." in text
    assert "100× sepgpu's 0.060 s on those" in text
    assert "It agrees on 6 of 6" in text
    assert "Every verdict" not in text
    assert "6 of 6 as in the paper" in visit(bench).inner_text(".tiles")


@pytest.mark.slow
def test_with_nothing_decided_nothing_is_compared(bench, printed, visit):
    tab = visit(stop(bench, 10))
    for text in (printed(bench), tab.inner_text("body")):
        assert "Nothing is proved." in text
        assert "Peer highs is not compared" in text
        assert "×" not in text
    assert tab.locator(".chart").count() == 0


@pytest.mark.slow
def test_logistic_is_not_said_to_disagree_where_it_cannot_answer(bench, printed, visit):
    bench["peers"] = {"logistic": bench["peers"]["highs"]}
    for entry in bench["problems"]:
        verdict = "separable" if entry["verdict"] == "separable" else "undecided"
        entry["peers"] = {"logistic": {"verdict": verdict, "seconds": 0.1}}
    for text in (printed(bench), visit(bench).inner_text(".race")):
        assert "It agrees on 7 of 7. It left 3 undecided" in text
        assert "can only answer yes or undecided" in text
