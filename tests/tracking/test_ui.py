"""The real MLflow UI, on a study that we measured, in a folder that has moved since it was tracked."""

import json
import re
import shutil
import signal
import urllib.request
from contextlib import suppress

import pytest
import yaml
from playwright.sync_api import expect

from cil_bench.store.folder import OutputFolder
from cil_bench.tracking.environment import local_uri
from cil_bench.tracking.export import export_study
from support.browsing import ordered
from support.studies import ROOT, cli, finish, process, wait_for


def answers(url):
    with suppress(OSError):
        return urllib.request.urlopen(url, timeout=5).status == 200


@pytest.fixture(scope="module")
def folder(tmp_path_factory, empty_store):
    copy = shutil.copytree(
        ROOT / "leaderboard" / "results" / "birds-21-40-icicle", tmp_path_factory.mktemp("ui") / "study"
    )
    shutil.copy(empty_store, copy)
    cli("leaderboard", copy, "--plots", 0)
    assert export_study(OutputFolder(copy), None, print)
    return copy.rename(copy.with_name("moved 100%"))


@pytest.fixture(scope="module")
def link(folder):
    with process("ui", folder, "--port", 0) as child:
        try:
            assert "Bringing MLflow up to date" in child.stdout.readline()
            found = re.search(r"http://\S+", child.stdout.readline())[0]
            yield found
        finally:
            # As when its terminal is closed.
            child.send_signal(signal.SIGHUP)
            finish(child, status=-signal.SIGHUP)
    assert not answers(found.partition("/#")[0])


def test_the_ui_serves_a_moved_folder_on_loopback(folder, link):
    from mlflow import MlflowClient

    origin, experiment = re.match(
        r"(http://127.0.0.1:\d+)/#/experiments/(\d+)/runs\?workflowType=machine_learning", link
    ).groups()
    (run,) = MlflowClient(local_uri(folder)).search_runs([experiment], "tags.kind = 'trial' and tags.method = 'lwf'")
    found = json.load(urllib.request.urlopen(f"{origin}/api/2.0/mlflow/runs/get?run_id={run.info.run_id}"))
    assert found["run"]["info"]["run_name"] == "lwf, seed 0"
    spec = urllib.request.urlopen(f"{origin}/get-artifact?run_id={run.info.run_id}&path=resolved-spec.yaml")
    assert yaml.safe_load(spec)["head"]["name"] == "protopnet"


def test_mlflow_opens_on_the_ranked_runs_and_renders_the_leaderboard(page, folder, link):
    def shown(expected):
        names = page.locator(".ag-pinned-left-cols-container .ag-row a")
        # The grid places its rows by style, and not by their order in the document.
        script = """links => links
            .sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y).map(a => a.innerText)"""
        wait_for(lambda: [name for name in names.evaluate_all(script) if name in expected] == expected, 60)

    ranked = ordered(folder, "final_acc", False)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(link)
    shown(ranked)
    for column in ("final_acc", "forgetting", "iou"):
        expect(page.locator(".ag-header-cell").get_by_text(column, exact=True)).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Views").click()
    expect(page.get_by_role("menu").get_by_text("ranking", exact=True)).to_be_visible()
    page.reload()
    shown(ranked)
    expect(page.locator(".ag-header-cell").get_by_text("forgetting", exact=True)).to_be_in_viewport()
    page.get_by_role("link", name=ranked[1], exact=True).click()
    page.go_back()
    shown(ranked)
    expect(page.locator(".ag-header-cell").get_by_text("final_acc", exact=True)).to_be_visible()
    page.locator(".ag-row", has_text=ranked[0]).get_by_role("button").last.click()
    shown([ranked[0], f"{ranked[0]}, seed 0", ranked[1]])
    page.locator(".ag-header-cell").get_by_text("forgetting", exact=True).click()
    shown(ordered(folder, "forgetting", False))
    # The browser now remembers that order, as it would one from another study on this port.
    page.goto("about:blank")
    page.goto(link)
    shown(ranked)
    page.get_by_role("link", name="birds-21-40-icicle, study").click()
    expect(page.get_by_role("link", name="The study's ranking")).to_be_visible()
    page.goto(page.get_by_role("link", name="The leaderboard and its figures").evaluate("link => link.href"))
    page.get_by_text("index.html").click()
    titles = [name + " (cil-bench)" * (name == "icicle_plus on protopnet") for name in ranked]
    expect(page.frame_locator("iframe").locator("td.method .open")).to_have_text(titles)
    page.get_by_text("leaderboard.json").click()
    expect(page.get_by_role("cell", name=ranked[0], exact=True)).to_be_visible()
