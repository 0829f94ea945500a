"""The site builds with no broken link, works offline, and fits phones and projectors."""

import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import survlib
from survlib import metrics
from survlib.course import runner

ROOT = Path(__file__).parents[1]
WIDTHS = (390, 1024, 1280, 1366)
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
#: What is wrong with a page at its present width.
LAYOUT_FAULTS = """() => {
    const page = document.documentElement;
    const all = (selector) => [...document.querySelectorAll(selector)];
    const start = (element) => element.textContent.trim().slice(0, 60);
    const overflows = (element) => element.scrollWidth > element.clientWidth + 1;
    const runsOff = (element) => element.getBoundingClientRect().right > page.clientWidth + 1;
    return [
        ...(overflows(page) ? ["the page scrolls sideways"] : []),
        ...all("section > p, section > div").filter(runsOff).map((e) => `runs off: ${start(e)}`),
        ...all("div.math").filter(overflows).map((e) => `too wide a formula: ${start(e)}`),
    ];
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--fail-on-warning", "--conf-dir", "docs"]
    assert subprocess.call([sys.executable, "-m", "sphinx", *options, ".", folder], cwd=ROOT) == 0
    return folder


@pytest.fixture(scope="module")
def page():
    chromium = next(filter(None, map(shutil.which, BROWSERS)), None)
    if chromium is None:
        pytest.skip(f"The browser tests need one of {', '.join(BROWSERS)} on the path.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_page(offline=True, reduced_motion="reduce")
        browser.close()


def layout_faults(page, path):
    """What does not fit at each width, with every folded part open and every formula drawn."""
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
    if page.locator(".math").count():
        page.wait_for_selector("mjx-container", state="attached")
        page.evaluate("MathJax.startup.promise.then(() => true)")
    faults = page.locator("mjx-merror").all_text_contents()
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        faults += [f"{path.name} at {width}: {fault}" for fault in page.evaluate(LAYOUT_FAULTS)]
    return faults


def test_the_site_is_self_contained(site):
    front = (site / "index.html").read_text("utf-8")
    for path in runner.notebooks().values():
        assert f"notebooks/{path.stem}.html" in front
        text = (site / "notebooks" / f"{path.stem}.html").read_text("utf-8")
        loaded = re.findall(r'<(?:script|img)[^>]* src="([^"?]+)', text)
        assert any("mathjax" in source for source in loaded)
        assert [source for source in loaded if not (site / "notebooks" / source).is_file()] == []


def test_search_finds_every_public_name(site):
    index = (site / "searchindex.js").read_text("utf-8")
    names = [
        name
        for module in (survlib, metrics)
        for name in module.__all__
        if not inspect.ismodule(getattr(module, name))
    ]
    assert [name for name in [*names, "lower_bound"] if f',"{name}"]' not in index] == []


def test_every_page_fits_and_its_figures_are_described_and_open(site, page):
    faults = []
    for path in sorted(site.glob("[!_]*/**/*.html")) + [site / "index.html"]:
        faults += layout_faults(page, path)
        for image in page.locator("article img").all():
            alt, opens = image.evaluate(
                "(image) => [image.alt, image.closest('a')?.href === image.src]"
            )
            if len(alt.split()) < 5 or not opens:
                faults.append(f"{path.name}: a figure, {alt!r}, lacks a description or a link")
    assert not faults, "\n".join(faults)


def test_the_report_fits(page):
    assert layout_faults(page, ROOT / "figures/own_data/report.html") == []


def test_a_page_that_does_not_fit_is_noticed(page, tmp_path):
    wide = tmp_path / "wide.html"
    wide.write_text("<!doctype html><section><p style='width: 1100px'>Too wide</p></section>")
    assert {fault.split(":")[0][-4:] for fault in layout_faults(page, wide)} == {" 390", "1024"}
