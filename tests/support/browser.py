import os
import shutil

BROWSER = os.environ.get("TEST_BROWSER", "chromium")
PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox", "firefox-esr")}
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def path_of(browser):
    return next(filter(None, map(shutil.which, PROGRAMS[browser])), None)


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=path_of("chromium"), args=CHROMIUM_FLAGS)


def launch_firefox(playwright, *, is_dark):
    """The stock browser. It ignores a context's colour scheme, so that is one of its own preferences."""
    preferences = {"layout.css.prefers-color-scheme.content-override": 0 if is_dark else 1}
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=path_of("firefox"), firefox_user_prefs=preferences
    )


def tap(locator):
    """Playwright cannot touch the stock Firefox."""
    if BROWSER == "firefox":
        locator.click()
    else:
        locator.tap()
