"""The pages, in headless Chromium at the width of a phone."""

import numpy as np
import pytest

from sepgpu.bench import paper
from sepgpu.report import evidence, explorer

pytestmark = pytest.mark.slow

SIDEWAYS = "document.documentElement.scrollWidth > innerWidth"
OPEN_ALL = "document.querySelectorAll('details').forEach((one) => { one.open = true })"
PIXELS = "(c) => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"


def title(tab):
    return tab.inner_text(".evidence h2")


def blobs(classes, rows=3):
    y = np.repeat(np.arange(classes), rows)
    return np.c_[y // 10, y % 10] * 10.0 + np.random.default_rng(0).random((len(y), 2)), y


@pytest.mark.parametrize("name", ["check", "images", "bench", "parts"])
def test_a_page_fits_a_phone_and_keeps_labels_as_text(visit, saved, name):
    tab = visit(name)
    tab.evaluate(OPEN_ALL)
    for button in tab.locator("[data-at]").all():
        button.dispatch_event("click")
        assert not tab.evaluate(SIDEWAYS)
        assert "damaged" not in tab.inner_text(".evidence")
    for width, media in ((320, "screen"), (700, "print")):
        tab.set_viewport_size({"width": width, "height": 740})
        tab.emulate_media(color_scheme="dark", media=media)
        assert not tab.evaluate(SIDEWAYS)
    assert all(label in tab.inner_text("main") for label in saved("check")["data"]["classes"])
    assert tab.evaluate("window.run") is None
    assert tab.evaluate("[...document.images].every((image) => image.naturalWidth && image.alt)")


def test_the_keyboard_reaches_every_kind_of_evidence(visit, saved):
    tab, classes = visit("check"), saved("check")["data"]["classes"]
    tab.keyboard.press("Tab")
    assert tab.inner_text(":focus") == "✕"
    assert "<b>x</b>" in tab.inner_text(".evidence table")
    tab.keyboard.press("ArrowRight")
    assert tab.inner_text(":focus") == "✓"
    assert title(tab).endswith(f"{classes[0]} vs {classes[2]}: separable")
    assert tab.locator(".histogram rect").count() > 1
    assert "<b>x</b>" in tab.inner_text(".evidence .bars")
    for key in ("ArrowDown", "ArrowDown"):  # over the diagonal
        tab.keyboard.press(key)
    assert tab.get_attribute(":focus", "data-at") == "3,2"
    for key in ("Tab", "Enter"):
        tab.keyboard.press(key)
    assert title(tab).endswith(f"{classes[0]} vs the rest: not separable")


def test_a_no_shows_its_images_and_their_blend(visit, folder):
    tab = visit("images")
    tab.wait_for_selector("[aria-busy]", state="detached")
    assert tab.locator(".gallery canvas").count() >= 2
    row = int(tab.locator(".gallery canvas").first.get_attribute("aria-label").split()[1][:-1])
    drawn = tab.eval_on_selector(".gallery canvas", PIXELS)[::4]
    with np.load(folder / "images.npz") as data:
        assert np.corrcoef(drawn, data["X"][row].ravel())[0, 1] > 0.99
    assert tab.get_by_label("The blended image").is_visible()


def test_a_hundred_classes_are_reached_by_map_menu_and_keys(visit, checked):
    X, y = blobs(100)
    X[y == 87] = X[y == 42]
    tab = visit(checked(X, y))
    assert title(tab).endswith("42 vs 87: not separable")
    tab.get_by_label("Against", exact=True).select_option("3")
    assert title(tab).endswith("3 vs 42: separable")
    tab.focus("[aria-pressed=true]")
    for _ in range(15):
        tab.keyboard.press("ArrowRight")
    assert tab.get_attribute(":focus", "data-at") == "42,18"
    side = tab.locator(".map canvas").bounding_box()["width"]
    tab.click(".map canvas", position={"x": 0.905 * side, "y": 0.105 * side})
    assert title(tab).endswith("10 vs 90: separable")
    assert tab.locator(".histogram").is_visible()
    tab.get_by_text("Next that is not a yes").click()
    assert title(tab).endswith("42 vs 87: not separable")
    assert not tab.evaluate(SIDEWAYS)


def test_the_page_says_what_it_left_out(visit, checked, monkeypatch):
    for module in (evidence, explorer):
        monkeypatch.setattr(module, "MOST_DETAILED", 4)
    monkeypatch.setattr(evidence, "MOST_SCORES", 1)
    tab = visit(checked(*blobs(5, rows=150)))
    assert "the evidence of 6 of the 10 decided" in tab.inner_text("main")
    assert "a sample of 100 of 150 rows" in tab.inner_text(".evidence")
    tab.click("[data-at='3,4']")
    assert "holds no evidence" in tab.inner_text(".evidence")


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_one_problem_with_extreme_values_needs_no_matrix(visit, checked, scale):
    tab = visit(checked(np.array([[1.0], [2.0], [4.0], [7.0]]) * scale, [0, 0, 1, 1]))
    assert tab.locator(".matrix").count() == 0
    assert tab.locator(".histogram rect").count() == 4
    assert not {"NaN", "Infinity"} & set(tab.inner_text("main").split())


def test_an_undecided_problem_gives_its_reason(visit, saved):
    document = saved("images")
    entry = document["problems"][0]
    del entry["evidence"], entry["core"]
    entry |= {"verdict": "undecided", "reason": "the time limit ran out"}
    tab = visit(document)
    assert "because the time limit ran out" in tab.inner_text(".evidence")
    assert tab.inner_text("[aria-pressed=true]") == "?"


def test_edited_text_stays_text(visit, saved):
    document, attack = saved("check"), '"></title></script><img src=x>\ud800'
    document["data"] |= {"name": attack, "fingerprint": attack, "notices": [attack]}
    document["phases"][attack] = 1
    document["problems"][0]["evidence"]["values"][0][0] = attack[:-1]
    document["problems"][1]["evidence"]["weights"] = None
    tab = visit(document)
    assert tab.locator("img").count() == 0
    assert attack[:-1] in tab.title()
    assert attack[:-1] in tab.inner_text(".evidence table")
    tab.click("[data-at='0,2']")
    assert "damaged" in tab.inner_text(".evidence")


def test_bench_plots_times_on_a_log_scale_and_flags_a_difference(visit, saved):
    document = saved("bench")
    for entry in document["problems"]:
        entry |= {"seconds": 0.01, "paper": {"verdict": "separable", "seconds": 1.0}}
        entry["peers"]["highs"]["seconds"] = 0.1
    tab = visit(document)
    ours, peer, published = (
        float(line.get_attribute("x1")[:-1]) for line in tab.locator(".chart .median").all()[:3]
    )
    assert peer - ours == pytest.approx(published - peer, abs=0.2)
    assert ours < peer
    assert paper.HARDWARE in tab.inner_text(".chart")
    assert "Different from the paper" in tab.inner_text(".alert")


def test_parts_opens_a_class_by_keyboard(visit):
    last = visit("parts").locator("details").last
    assert not last.locator("img").first.is_visible()
    last.locator("summary").press("Enter")
    assert last.locator("img").first.is_visible()


def test_parts_shows_notices_and_hardware_and_its_figures_scroll(visit, saved):
    document = saved("parts")
    document["data"]["notices"] = ["NOT THE FULL MNIST"]
    tab = visit(document)
    assert "NOT THE FULL MNIST" in tab.inner_text("header")
    assert document["machine"]["processor"] in tab.inner_text("main")
    box = tab.locator(".plate:has(img[alt^='The analysis repeated']) div")
    assert box.locator("img").bounding_box()["width"] > 700
    box.press("ArrowRight")
    tab.wait_for_timeout(300)
    assert box.evaluate("(box) => box.scrollLeft") > 0


@pytest.mark.parametrize("classes", [3, 13])
def test_a_long_label_leaves_the_verdicts_in_view(visit, checked, classes):
    X, y = blobs(classes)
    tab = visit(checked(X, [f"{k}{'x' * 150}" for k in y]))
    tab.evaluate(OPEN_ALL)
    verdict = tab.locator(
        "details .word" if classes == 3 else ".listing .mark"
    ).first.bounding_box()
    assert verdict["x"] + verdict["width"] < 360


def test_bench_keeps_times_apart_from_verdicts(visit):
    tab = visit("bench")
    titles = tab.locator("details h3").all_text_contents()
    assert titles == ["Seconds for each pair", "Seconds for one class against the rest"]
    assert tab.inner_text("main").count("Device: ") == 1


def in_view(tab):
    return 0 <= tab.locator(".evidence h2").bounding_box()["y"] < tab.viewport_size["height"] / 2


@pytest.mark.parametrize("name", ["check", "bench"])
def test_notices_come_before_the_title(visit, saved, name):
    document = saved(name)
    document["data"]["notices"] = ["Dropped 3 rows."]
    text = visit(document).inner_text("body")
    assert text.splitlines()[2] == "Dropped 3 rows."
    assert text.count("Dropped") == 1


def test_one_menu_never_moves_the_other(visit, checked):
    tab = visit(checked(*blobs(10)))
    tab.get_by_label("Class", exact=True).select_option("4")
    tab.get_by_label("Against", exact=True).focus()
    for _ in range(3):
        tab.keyboard.press("ArrowDown")
    assert title(tab) == "Choose two different classes"
    for _ in range(5):
        tab.keyboard.press("ArrowDown")
    assert title(tab).endswith("4 vs 9: separable")


@pytest.mark.parametrize("cell", ["2,3", "1,-1"])
def test_a_tap_brings_the_evidence_into_view_and_the_url_keeps_it(visit, cell):
    tab = visit("check")
    tab.click(f"[data-at='{cell}']")
    opened = title(tab)
    assert in_view(tab)
    tab.get_by_text("Back to the verdicts").click()
    assert not in_view(tab)
    tab.reload()
    assert title(tab) == opened
    tab.evaluate("location.hash = 'class=nothing&vs=%'")
    assert title(tab) == opened


def test_many_classes_have_one_searchable_list_with_whole_names(visit, checked):
    X, y = blobs(30)
    X[y < 22] = np.tile(X[:3], (22, 1))
    names = [f"a rather long name, number {k}" for k in range(30)]
    tab = visit(checked(X, np.array(names)[y]))
    lines = tab.locator(".listing button")
    assert (lines.count(), tab.locator(".listing .n").count()) == (435, 231)
    assert tab.locator("details").count() == 0
    tab.get_by_label("Search by name").fill("NUMBER 2 vs 27")
    lines.click()
    assert title(tab).endswith(f"{names[2]} vs {names[27]}: separable")
    assert in_view(tab)
    tab.get_by_label("Outcome").select_option("n")
    assert "No problem matches" in tab.inner_text(".finder")


def test_quasi_separated_pairs_stand_out(visit, checked):
    X = np.array([[0, 0], [1, 0], [0, 1], [0, 0], [1, 0], [0, 0], [1, 0]])
    tab = visit(checked(X, [0, 0, 0, 1, 1, 2, 2], explain=True))
    marks = [tab.inner_text(f"[data-at='{at}']") for at in ("0,1", "0,2", "1,2")]
    assert marks == ["◐", "◐", "✕"]
    assert "2 of those quasi-separated" in tab.inner_text(".tiles")
    assert tab.locator("details .word .q").all_text_contents() == ["no*"] * 4


@pytest.mark.parametrize(
    ("widest", "words"), [(False, "--max-margin finds the widest"), (True, "This is the widest")]
)
def test_a_yes_says_which_hyperplane_it_shows(visit, checked, widest, words):
    assert words in visit(checked(*blobs(2), max_margin=widest)).inner_text(".evidence")


def test_parts_answers_first_and_clips_no_table(visit, saved):
    tab, results = visit("parts"), saved("parts")["results"]
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.evaluate(OPEN_ALL)
    assert f"predicts {np.mean([r['r2'] for r in results]):.0%}" in tab.inner_text("header")
    assert tab.locator(".terms").bounding_box()["y"] < 500
    clipped = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
    assert tab.locator(".scroll").evaluate_all(clipped) == 0
