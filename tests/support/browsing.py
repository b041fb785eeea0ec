"""Fixtures for tests in headless Chromium, which are skipped without it."""

import shutil

import pandas as pd
import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    # Every test loads this file, and those for a GPU must run on machines without Playwright.
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 2200, "height": 900}) as page:
        yield page


@pytest.fixture
def offline(page):
    """A page whose scripts must neither fail nor ask for anything, not even what the page's policy would block."""
    faults = []
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    yield page
    assert [fault for fault in faults if not fault.startswith("data:")] == []


def ordered(folder, metric, ascending):
    return pd.read_csv(folder / "results.csv").sort_values(metric, ascending=ascending).method.tolist()


def methods(page):
    return [text.removesuffix(" (cil-bench)") for text in page.locator("td.method:visible .open").all_inner_texts()]


def cells(page, name):
    """The rows of the small table of this name."""
    rows = page.get_by_role("table", name=name, exact=True).locator("tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def drawn(page, name):
    """A plot, once it is on the screen."""
    figure = page.locator(f".chart-{name}").first
    figure.scroll_into_view_if_needed()
    figure.locator(".main-svg").first.wait_for()
    return figure


def pointed_at(page, name, x, y):
    """What a plot says when the pointer is at these values."""
    canvas = drawn(page, name).locator(".canvas")
    script = """(plot, [x, y]) => {
        const { xaxis, yaxis } = plot._fullLayout, box = plot.getBoundingClientRect();
        return [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
    }"""
    page.mouse.move(0, 0)
    page.mouse.move(*canvas.evaluate(script, [x, y]))
    return canvas.locator(".hovertext")
