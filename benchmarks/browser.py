"""python -m benchmarks.browser: from sending an answer to the next task's first frame in Chromium, beside Potato."""

import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measuring import show
from benchmarks.potato import NAMES, potato
from tests.support.browser import launch_chromium
from tests.support.site import Site

# The page times itself, so that Playwright's own round trips count for neither side.
STOPWATCH = """(([button, identity]) => {
  const log = console.log.bind(console);
  addEventListener("click", (event) => {
    if (!event.target.closest(button)) return;
    sessionStorage.sent = JSON.stringify([Date.now(), document.querySelector(identity).outerHTML]);
  }, true);
  (function look() {
    const [moment, before] = JSON.parse(sessionStorage.sent ?? "[]");
    const now = document.querySelector(identity);
    if (moment && now && now.outerHTML !== before && document.querySelector(button)?.checkVisibility()) {
      delete sessionStorage.sent;
      log("took " + (Date.now() - moment));
    }
    requestAnimationFrame(look);
  })();
})"""


def measure(page, address, choice, button, identity):
    page.add_init_script(f"{STOPWATCH}({[button, identity]})")
    page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
    weights = []
    page.on("response", weigh := lambda response: weights.append(len(response.body())))
    page.goto(address, wait_until="networkidle")
    page.remove_listener("response", weigh)
    page.unroute_all()  # routing turns the cache off
    waits = []
    for _ in range(20):
        page.locator(choice).check()
        page.wait_for_timeout(700)
        with page.expect_console_message(lambda message: message.text.startswith("took ")) as message:
            page.locator(button).click()
        waits.append(int(message.value.text.split()[1]))
    return statistics.median(waits), sum(weights) / 1000


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright, Site(Path(folder)) as site:
        browser = launch_chromium(playwright)
        with potato(site.folder / "potato") as port:
            page = browser.new_page()
            page.request.post(
                f"http://127.0.0.1:{port}/register",
                form={"email": NAMES[0], "pass": "a long password", "action": "signup"},
            )
            theirs = measure(
                page, f"http://127.0.0.1:{port}/annotate", "input[type=radio][value=no]", "#next-btn", "#instance_id"
            )
            page.close()
        site.import_tasks(12, directions=90)
        site.serve("--no-worker")
        page = browser.new_page()
        page.request.get(site.invite()[0]["link"])
        ours = measure(page, f"http://127.0.0.1:{site.port}/judge/trial/", "[value=no]", "#answer button", "h1")
        browser.close()
    for name, (wait, weight) in (("Potato", theirs), ("Latent Jury", ours)):
        show(name, f"{wait:.0f} ms to the next task", f"{weight:.0f} KB cold")


if __name__ == "__main__":
    main()
