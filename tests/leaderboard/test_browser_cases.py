"""The page in headless Chromium, on unusual studies."""

import pytest
from playwright.sync_api import expect

from support.boards import board, pictures_of, seeds_of, swept
from support.browsing import cells, drawn, methods, pointed_at
from support.studies import write_images

HOSTILE = "<img src=x onerror=\"document.title='run'\"></script><b>%{x}</b>"
CUB = {"dataset": "cub200", "split": "4×50", "image_size": 224, "backbone": "resnet34 (pretrained)"}


@pytest.fixture
def show(offline, tmp_path):
    def showing(*rows, plots=False, **options):
        found = board(*rows, **options)
        (tmp_path / "index.html").write_bytes(
            found.files(pictures_of(found, formats=[]) if plots else None)["index.html"]
        )
        offline.goto((tmp_path / "index.html").as_uri())
        return offline

    return showing


def test_sorting_keeps_tracks_apart_and_gaps_last_and_labels_run_nothing(show):
    rows = [("replay", 0, 0.4, {"track": "exemplars"}), ("broken", 0, None, {"status": "failed", "error": HOSTILE})]
    page = show(*rows, *seeds_of(HOSTILE, [0.9]), *seeds_of("low", [0.1]), plots=True)
    for expected in ([HOSTILE, "low"], ["low", HOSTILE]):
        page.get_by_role("button", name="Final", exact=True).click()
        assert methods(page) == [*expected, "broken", "replay"]
    expect(pointed_at(page, "accuracy", 4, 0.9)).to_contain_text(f"{HOSTILE}: 0.900")
    expect(page.locator(".chart-accuracy")).to_contain_text("One seed, so there are no intervals.")
    assert "95%" not in page.locator("body").inner_text()
    page.get_by_role("button", name="broken").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Seed 0 failed: {HOSTILE}")
    assert page.title() == "title · leaderboard" and not page.locator("img").count()


def test_a_winner_is_bold_and_published_figures_stand_apart(show):
    page = show(*seeds_of("good", [0.61, 0.72, 0.8], CUB), *seeds_of("poor", [0.3, 0.4, 0.5], CUB))
    expect(page.locator("td strong")).to_have_text(["good", "0.710"])
    published = page.locator(".published")
    expect(published.get_by_role("row", name="icicle on protopnet")).to_contain_text("0.728not stated")
    assert not published.get_by_role("checkbox").count()
    page.fill("#filter", "good")
    expect(published).to_be_hidden()


def test_failed_and_incomplete_methods_have_no_rank_and_no_test(show):
    rows = [*seeds_of("whole", [0.2, 0.3]), ("lost", 0, 0.9, {}), ("slow", 0, 0.8, {})]
    rows += [("lost", 1, None, {"status": "failed", "error": "why"}), ("slow", 1, None, {"status": "pending"})]
    page = show(*rows, plots=True)
    expect(page.locator(".warning")).to_have_text("Incomplete: 1 of 6 trials have not finished.")
    expect(page.locator("tr.line td:first-child")).to_have_text(["1", "–", "–"])
    expect(drawn(page, "accuracy")).to_contain_text("lost (1 of 2 seeds)")
    for method in ("whole", "lost"):
        page.get_by_label(f"Choose {method}").check()
    expect(page.locator("#comparison .verdict")).to_have_text("No paired test: lost (1 of 2 seeds) has no rank.")
    assert cells(page, "Scores by seed") == [["0", "0.200", "0.900", "−0.700"], ["1", "0.300", "failed", "–"]]


def test_each_backbone_has_its_own_table_and_plots(show):
    page = show(("a", 0, 0.5, {}), ("b", 0, 0.8, {"backbone": "vit", "flops": 2e9}), plots=True)
    expect(page.locator("section h2")).to_have_text(["s on resnet32", "s on vit"])
    expect(page.locator(".chart-matrix figcaption")).to_have_text(["a", "b"])
    expect(pointed_at(page, "flops", 2e9, 0.8)).to_contain_text("b: 0.8002.0 G")
    for method in "ab":
        page.get_by_label(f"Choose {method}").check()
    expect(page.locator("#comparison")).to_contain_text("different settings or backbones")
    page.fill("#filter", "vit")
    assert methods(page) == ["b"]


def test_a_sweep_is_one_table_and_a_plot_against_the_swept_value(show):
    scores = {"0.01": 0.2, "1": 0.6, "100": 0.4}
    page = show(
        *[(m, 0, acc + (m == "b") / 10, swept(weight=w)) for w, acc in scores.items() for m in "ab"], plots=True
    )
    expect(page.locator("table")).to_have_count(1)
    expect(page.locator("td.swept")).to_have_text(["0.01", "0.01", "1", "1", "100", "100"])
    expect(pointed_at(page, "sweep", 2, 0.5)).to_have_text("b: 0.500weight=100")
    page.get_by_label("Plots of the setting").select_option("weight=1")
    expect(pointed_at(page, "accuracy", 4, 0.6)).to_contain_text("a: 0.600")
    page.fill("#filter", "weight=100")
    assert methods(page) == ["b", "a"]
    expect(page.get_by_label("Plots of the setting")).to_have_value("3")


def test_the_gallery_names_each_class_and_its_methods(offline, study, tmp_path, monkeypatch):
    monkeypatch.setattr("cil_leaderboard.plots.files.printed", lambda *_: {})
    values = {"dataset": {"root": str(write_images(tmp_path / "digits", "0123"))}, "scenario": {"tasks": 2}}
    study.write(methods=["icicle_plus", {"use": "freeze", "head": "protopnet"}], figures=True, **values).run()
    offline.goto((study.out / "leaderboard" / "index.html").as_uri())
    what = "one prototype on its first test image, after every task, for icicle_plus (cil-bench), freeze"
    expect(offline.locator(".gallery")).to_have_text([f"Class “{name}” in tiny, seed 0: {what}." for name in "01"])
    assert offline.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 2


def test_rows_of_different_budgets_get_no_paired_test(show):
    small, large = ({"track": "exemplars", "memory": memory} for memory in ("2 a class", "20 a class"))
    page = show(*seeds_of("replay", [0.4, 0.5], small), *seeds_of("derpp", [0.8, 0.7], large))
    for method in ("replay", "derpp"):
        page.get_by_label(f"Choose {method}").check()
    expect(page.locator("#comparison .verdict")).to_contain_text("budgets differ, 2 a class against 20 a class")
