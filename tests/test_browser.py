"""The page and the real MLflow UI, in headless Chromium, on a study that we measured."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from support.boards import board, seeds_of
from support.studies import ROOT, cli, finish, process, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 2200, "height": 900}) as page:
        yield page


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = shutil.copytree(ROOT / "leaderboard" / "results" / "birds-20-next", tmp_path_factory.mktemp("web") / "study")
    cli("leaderboard", copy)
    return copy


def methods(page):
    return page.locator("td.method:visible").all_inner_texts()


def ordered(folder, metric, ascending):
    return pd.read_csv(folder / "results.csv").sort_values(metric, ascending=ascending).method.tolist()


def test_the_page_ranks_sorts_filters_and_defines_offline(page, folder):
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", lambda error: events.append(error))
    page.goto(address := (folder / "leaderboard" / "index.html").as_uri())
    assert methods(page) == ordered(folder, "final_acc", False)
    for title, metric, ascending in [("Task-aware", "final_acc_task_aware", False), ("Time", "train_seconds", True)]:
        for direction in (ascending, not ascending):
            page.get_by_role("button", name=title, exact=True).click()
            assert methods(page) == ordered(folder, metric, direction)
    page.fill("#filter", "LW, ewc")
    assert sorted(methods(page)) == ["ewc", "lwf", "lwm"]
    page.fill("#filter", "nothing like it")
    expect(page.get_by_text("No method matches")).to_be_visible()
    page.fill("#filter", "")
    expect(page.get_by_role("button", name="Chance IoU", exact=True)).to_be_hidden()
    page.get_by_label("More columns").check()
    expect(page.get_by_role("button", name="Chance IoU", exact=True)).to_be_visible()
    definition = page.get_by_text("An old class's best earlier accuracy")
    expect(definition).to_be_hidden()
    page.get_by_label("Define Forgetting").click()
    expect(definition).to_be_visible()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 5
    assert [event for event in events if not str(event).startswith("data:")] == [address]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_sorting_keeps_tracks_apart_and_gaps_last_and_labels_run_nothing(page):
    hostile = "<img src=x onerror=\"document.title='run'\"></script>"
    rows = [("replay", 0, 0.4, {"track": "exemplars"}), ("broken", 0, None, {"status": "failed", "error": hostile})]
    page.set_content(board(*rows, *seeds_of(hostile, [0.9]), *seeds_of("low", [0.1])).files()["index.html"].decode())
    for expected in ([hostile, "low"], ["low", hostile]):
        page.get_by_role("button", name="Final", exact=True).click()
        assert methods(page) == [*expected, "broken", "replay"]
    assert page.title() == "title · leaderboard" and not page.locator("img").count()


def test_mlflow_opens_on_the_ranked_runs_and_renders_the_leaderboard(page, folder):
    def shown(expected):
        names = page.locator(".ag-pinned-left-cols-container .ag-row a")
        # The grid places its rows by style, and not by their order in the document.
        script = """links => links
            .sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y).map(a => a.innerText)"""
        wait_for(lambda: [name for name in names.evaluate_all(script) if name in expected] == expected, 60)

    ranked = ordered(folder, "final_acc", False)
    with process("ui", folder, "--port", 0) as child:
        try:
            page.goto(re.search(r"http://\S+", child.stdout.readline())[0])
            shown(ranked)
            page.locator(".ag-row", has_text=ranked[0]).get_by_role("button").last.click()
            shown([ranked[0], f"{ranked[0]}, seed 0", ranked[1]])
            page.locator(".ag-header-cell").get_by_text("forgetting", exact=True).click()
            shown(ordered(folder, "forgetting", False))
            page.get_by_role("link", name="birds-20-next, study").click()
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("index.html").click()
            expect(page.frame_locator("iframe").locator("td.method")).to_have_text(ranked)
            page.get_by_text("leaderboard.json").click()
            expect(page.get_by_role("cell", name=ranked[0], exact=True)).to_be_visible()
        finally:
            child.terminate()
            finish(child, status=130)
