import os
from functools import cache, partial
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import BROWSER, launch_chromium, launch_firefox, path_of

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser_for():
    """Gives a browser that can open a context with these options."""
    if not path_of(BROWSER):
        pytest.skip(f"needs {BROWSER} on PATH")
    with sync_playwright() as playwright:
        chromium = cache(partial(launch_chromium, playwright))
        firefox = cache(partial(launch_firefox, playwright))

        def choose(options):
            if BROWSER == "chromium":
                return chromium()
            return firefox(is_dark=options.get("color_scheme") == "dark")

        yield choose


@pytest.fixture
def new_page(browser_for, live_server, settings):
    """Opens pages that fail the test if a script crashes, or the content security policy blocks anything."""
    settings.PUBLIC_URL = live_server.url
    faults, contexts = [], []

    def open_page(width=1366, height=768, **options):
        contexts.append(browser_for(options).new_context(viewport={"width": width, "height": height}, **options))
        if BROWSER == "firefox" and options.get("java_script_enabled") is False:  # it ignores that option
            contexts[-1].route("**/*.js", lambda route: route.abort())
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="session")
def violations():
    axe = Path(os.environ.get("TEST_AXE_CORE", "node_modules/axe-core/axe.min.js"))
    if not axe.is_file():
        pytest.skip("needs axe-core: npm install --no-save axe-core")

    def audit(page):
        page.evaluate(axe.read_text())
        found = page.evaluate("axe.run({preload: false})")["violations"]
        return [(page.url, rule["id"], rule["nodes"][0]["html"]) for rule in found]

    return audit
