"""The page, in headless Chromium, on a study that we measured."""

import shutil

import pytest
from playwright.sync_api import expect

from support.boards import board, seeds_of
from support.browsing import ordered
from support.studies import ROOT, cli


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = shutil.copytree(
        ROOT / "leaderboard" / "results" / "birds-21-40-icicle", tmp_path_factory.mktemp("web") / "study"
    )
    cli("leaderboard", copy)
    return copy


def methods(page):
    return [text.removesuffix(" (ours)") for text in page.locator("td.method:visible").all_inner_texts()]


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
