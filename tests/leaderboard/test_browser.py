"""The page's tables, details and plots in headless Chromium, on studies that we measured."""

import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy import stats

from support.browsing import cells, drawn, methods, pointed_at
from support.studies import ROOT, cli, wait_for

STORED = ROOT / "leaderboard" / "results"
FOLDERS = [STORED / "birds-20", STORED / "birds-20-untuned-baselines"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("web")
    with pytest.MonkeyPatch.context() as patch:
        # Printing takes longer than all the rest, and has tests of its own.
        patch.setattr("cil_leaderboard.plots.files.printed", lambda *_: {})
        cli("leaderboard", *FOLDERS, "--out", out)
    return out / "leaderboard"


@pytest.fixture
def opened(offline, folder):
    offline.goto((folder / "index.html").as_uri())
    return offline


def tick(page, *names):
    for name in names:
        page.get_by_label(f"Choose {name}", exact=True).check()


def test_the_page_sorts_filters_and_defines(opened, folder):
    page, means = opened, pd.read_csv(folder / "leaderboard.csv").query("track == 'exemplar_free'")
    assert methods(page)[: len(means)] == means.method.tolist()
    for title, metric, ascending in [("Avg. inc.", "avg_inc_acc", False), ("Time", "train_seconds", True)]:
        for direction in (ascending, not ascending):
            page.get_by_role("button", name=title, exact=True).click()
            shown = means.set_index("method")[metric][methods(page)[: len(means)]].tolist()
            assert shown == sorted(shown, reverse=not direction)
    for query, expected in {
        "LW, ewc": ["ewc", "lwf", "lwm"],
        "no stored images": means.method,
        "icicle_paper": ["icicle_paper"],
        "icicle not tuned": ["icicle_code", "icicle_paper"],
        "replay no stored images": [],
    }.items():
        page.fill("#filter", query)
        assert sorted(methods(page)) == sorted(expected), query
    expect(page.get_by_text("No method matches")).to_be_visible()
    page.fill("#filter", "")
    expect(page.get_by_role("button", name="Chance IoU", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Compensated", exact=True)).to_be_hidden()
    page.get_by_label("More columns").check()
    expect(page.get_by_role("button", name="Compensated", exact=True)).to_be_visible()
    definition = page.get_by_text("An old class's best earlier accuracy")
    expect(definition).to_be_hidden()
    page.get_by_label("Define Forgetting").click()
    expect(definition).to_be_visible()


def test_an_opened_row_tells_how_it_was_made_and_two_rows_are_compared(opened):
    page, results = opened, pd.read_csv(FOLDERS[0] / "results.csv").set_index("method")
    page.get_by_role("button", name="lwf", exact=True).click()
    assert ["head", "linear", "protopnet"] in cells(page, "Differences from the recipe")
    assert ["train.epochs", "12"] in cells(page, "Settings")
    seeds = [[f"{row.final_acc:.3f}", row.key] for row in results.loc["lwf"].itertuples()]
    assert [[row[2], row[-1]] for row in cells(page, "Seeds")] == seeds
    search = pd.read_csv(FOLDERS[0] / "search.csv").query("method == 'lwf'")
    trials = [[f"{row.validation_score:.3f}", "chosen" if row.chosen else "finished"] for row in search.itertuples()]
    assert [row[-2:] for row in cells(page, "Search")] == trials
    with page.expect_download() as saving:
        page.get_by_role("link", name="birds-20-lwf.yaml").click()
    assert saving.value.path().read_text() == page.locator("pre.spec").text_content()
    expect(page.locator("pre.command")).to_have_text("cil-bench run birds-20-lwf.yaml")
    expect(drawn(page, "confusion")).to_contain_text("over 3 seeds")
    expect(pointed_at(page, "confusion", 0, 0)).to_contain_text("Anna_Hummingbird taken for Anna_Hummingbird")
    page.keyboard.press("Escape")

    tick(page, "lwf", "icicle_plus on protopnet (cil-bench)")
    test = stats.ttest_rel(results.final_acc["icicle_plus on protopnet"], results.final_acc["lwf"])
    low, high = test.confidence_interval()
    verdict = page.locator("#comparison .verdict")
    expect(verdict).to_contain_text(f"{(low + high) / 2:+.3f} ± {(high - low) / 2:.3f}")
    expect(verdict).to_contain_text(f"p = {test.pvalue:.3f}")
    page.get_by_role("button", name="Clear").click()
    tick(page, "icicle_plus on protopnet (cil-bench)", "icicle_paper")
    assert ["cross_entropy.classes", "task", "seen"] in cells(page, "Settings that differ")
    expect(verdict).to_contain_text("on 1 shared seed. No paired test")


def test_plots_follow_the_filter_and_the_ticks_and_name_what_is_pointed_at(opened, folder):
    page, means = opened, pd.read_csv(folder / "leaderboard.csv").set_index("method")
    expect(drawn(page, "accuracy").locator(".legendtext")).to_have_count(12)
    page.fill("#filter", "ewc, lwm, ncm, lwf")
    expect(drawn(page, "accuracy").locator(".legendtext")).to_have_count(4)
    tick(page, "ewc", "lwm", "ncm")
    expect(drawn(page, "accuracy").locator(".legendtext")).to_have_count(3)
    expect(page.locator(".chart-matrix")).to_have_count(3)
    for method in ("ncm", "ewc"):
        expect(pointed_at(page, "accuracy", 20, means.final_acc[method])).to_contain_text(
            f"{method}: {means.final_acc[method]:.3f} ± {means.final_acc_ci95[method]:.3f}"
        )
    steps = pd.read_csv(folder / "accuracy.csv").query("method == 'ncm'").groupby("step").acc.mean()
    expect(pointed_at(page, "accuracy", 17, 0.6 * steps[3] + 0.4 * steps[4])).to_contain_text(f"ncm: {steps[3]:.3f}")
    first = means.loc[["ewc", "lwm"]].sort_values("rank").iloc[0]
    expect(pointed_at(page, "iou", first.iou, 0)).to_contain_text(f"chance {first.iou_chance:.3f}")


def test_going_back_shows_what_the_controls_say(opened, folder):
    page = opened
    page.get_by_role("button", name="Time", exact=True).click()
    tick(page, "lwf", "ewc")
    page.fill("#filter", "lwf, ewc, ncm")
    before = methods(page)
    page.get_by_role("button", name="Time", exact=True).click()
    assert methods(page) == before[::-1]
    before = methods(page)
    page.get_by_role("link", name="HTML").click()
    page.go_back()
    expect(page.locator("#filter")).to_have_value("lwf, ewc, ncm")
    expect(page.locator("td.method:visible")).to_have_count(3)
    expect(page.locator("#comparison h3")).to_have_text("ewc against lwf")
    assert methods(page) == before


IS_UNCOVERED = """target => {
    const { left, right, top, bottom } = target.getBoundingClientRect();
    return [left + 1, right - 1].every(x => target.contains(document.elementFromPoint(x, (top + bottom) / 2)));
}"""


@pytest.mark.parametrize("width", [390, 1700])
def test_the_headings_and_the_focus_stay_in_view(offline, folder, width):
    page = offline
    page.set_viewport_size({"width": width, "height": 500})
    page.goto((folder / "index.html").as_uri())
    page.locator(".open").last.scroll_into_view_if_needed()
    wait_for(lambda: page.get_by_role("button", name="Method", exact=True).evaluate(IS_UNCOVERED), 10)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.get_by_label("More columns").check()
    page.locator(".open").last.focus()
    for _ in range(page.locator("table :is(button, input):visible").count() - 1):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(f"({IS_UNCOVERED})(document.activeElement) || document.activeElement.outerHTML") is True
    expect(page.get_by_role("button", name="#", exact=True)).to_be_focused()
