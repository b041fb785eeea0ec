"""The page of several measured studies in headless Chromium: verdicts, marks, filter and sorting, on a phone too."""

import re
from itertools import groupby, pairwise

import pytest
from playwright.sync_api import expect

from support.boards import board, pictures_of, seeds_of
from support.browsing import drawn, methods
from support.studies import ROOT, cli

STUDIES = ["birds-60", "cifar-100-cold", "ranpac-cifar100"]
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("merged")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cil_leaderboard.plots.files.printed", lambda *_: {})
        cli("leaderboard", *(ROOT / "leaderboard" / "results" / name for name in STUDIES), "--out", out)
    return out / "leaderboard"


@pytest.fixture
def opened(offline, folder):
    offline.goto((folder / "index.html").as_uri())
    return offline


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def show(page, found, tmp_path, *arguments):
    (tmp_path / "index.html").write_bytes(found.files(*arguments)["index.html"])
    page.goto((tmp_path / "index.html").as_uri())


def test_ticking_a_pair_gives_the_answer_of_the_verdict(opened):
    script = """() => Object.keys(board.pairs).map((key) => {
        const [a, b] = key.split(" ").map((index) => board.lines[index]);
        return [a.rank, board.labels[a.contest], a.method, b.method, pairedTest(a, b, board.pairs[key])];
    })"""
    verdicts = opened.locator("section > .verdict").all_text_contents()
    answers = set()
    for rank, setting, leader, rival, answer in opened.evaluate(script):
        if rank == 1 and "tasks=10" in setting:
            (verdict,) = [text for text in verdicts if setting in text and leader in text]
            beaten = re.search(r"beats (.*?)(\.|$| on )", verdict)
            is_beaten = bool(beaten) and rival in beaten[1].split(", ")
            assert is_beaten == answer.endswith("The seeds separate them."), rival
            answers.add(is_beaten)
    assert answers == {True, False}


def test_a_caveat_follows_its_row_into_the_filter_the_dialog_and_the_comparison(opened):
    page, cold = opened, section(opened, "cifar-100-cold")
    page.fill("#filter", "drift_fusion_plus, fecam")
    expect(cold.locator("td.method:visible")).to_have_text(["drift_fusion_plus (cil-bench)§", "fecam"])
    for box in cold.locator("tr:visible input").all():
        box.check()
    caveats = page.locator("#comparison .caveats")
    expect(caveats).to_contain_text("drift_fusion_plus (cil-bench) §: Its settings were made for about 3,800")
    expect(caveats).to_contain_text("Both: 10 of the test images")
    cold.get_by_role("button", name="drift_fusion_plus").click()
    expect(page.locator("dialog .warning").first).to_contain_text("variation of cil-bench")
    expect(page.locator("dialog")).to_contain_text("get at most 216")


def test_the_filter_tells_methods_from_studies_and_hidden_rows_are_not_chosen(opened):
    page = opened
    page.fill("#filter", "ranpac")
    assert all("ranpac" in method for method in methods(page)) and methods(page)
    page.fill("#filter", "cifar")
    expect(page.locator("section:visible h2")).to_have_text(STUDIES[1:])
    section(page, "cifar-100-cold").get_by_label("Choose efc").check()
    expect(page.locator("#chosen")).to_be_visible()
    page.fill("#filter", "reproduced")
    expect(page.locator("#chosen")).to_be_hidden()
    expect(page.locator(".published:visible")).to_have_count(1)
    expect(page.get_by_text("has a finished seed").locator("visible=true")).to_have_count(0)


def test_sorting_keeps_the_settings_apart_and_a_narrow_table_names_them(opened):
    birds = section(opened, "birds-60")
    birds.get_by_role("button", name="Forgetting", exact=True).click()
    settings = birds.locator("tbody").first.locator("td.swept").all_text_contents()
    assert [setting for setting, _ in groupby(settings)] == ["4", "10"]
    opened.set_viewport_size(PHONE)
    expect(birds.locator(".scroll.wide")).to_be_visible()
    label = birds.locator("td.method").first.evaluate("cell => getComputedStyle(cell, '::after').content")
    assert "tasks=4" in label


def test_on_a_phone_the_tables_of_settings_fit_and_class_names_do_not_overprint(opened):
    page, cold = opened, section(opened, "cifar-100-cold")
    page.set_viewport_size(PHONE)
    cold.get_by_label("Choose efc").check()
    cold.get_by_label("Choose adagauss").check()
    cold.get_by_role("button", name="efc", exact=True).click()
    for name in ("Differences from the recipe", "Settings that differ"):
        box = page.locator(f'table[aria-label="{name}"] th').last.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"], name
    page.keyboard.press("Escape")
    # Only the first settings of a page get their confusion matrices.
    section(page, "birds-60").get_by_role("button", name="ewc", exact=True).first.click()
    names = drawn(page, "confusion").locator(".xtick text")
    boxes = names.evaluate_all("names => names.map(name => name.getBoundingClientRect().toJSON())")
    assert len(boxes) >= 5 and all(first["right"] <= second["left"] + 1 for first, second in pairwise(boxes))


def test_no_methods_colour_is_black_in_dark_mode(opened):
    opened.emulate_media(color_scheme="dark")
    colours = opened.locator(".open").evaluate_all("all => all.map(name => getComputedStyle(name).borderLeftColor)")
    assert len(set(colours)) > 6 and "rgb(0, 0, 0)" not in colours


def test_a_matrix_is_rounded_once(offline, tmp_path, monkeypatch):
    monkeypatch.setattr("cil_leaderboard.plots.files.printed", lambda *_: {})
    found = board(*seeds_of("a", [0.5854]))
    show(offline, found, tmp_path, pictures_of(found))
    expect(drawn(offline, "matrix").locator(".heatmap-label").last).to_have_text("0.59")


def test_a_difference_in_bytes_has_its_unit(offline, tmp_path):
    rows = [*seeds_of("a", [0.5], {"stored_bytes": 100}), *seeds_of("b", [0.5], {"stored_bytes": 46_039_348})]
    show(offline, board(*rows, rank_by="stored_bytes"), tmp_path)
    for box in offline.locator("tr input").all():
        box.check()
    expect(offline.locator("#comparison .verdict")).to_contain_text("−46 MB on")
