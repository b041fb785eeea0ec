"""Fixtures for tests in headless Chromium, which are skipped without it."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 2200, "height": 900}) as page:
        yield page


def ordered(folder, metric, ascending):
    return pd.read_csv(folder / "results.csv").sort_values(metric, ascending=ascending).method.tolist()
