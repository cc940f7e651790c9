"""The site's speed in Chromium, from a server on this machine."""

import shutil
import statistics
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

from gradlab.course.catalogue import find_lesson
from gradlab.publish.site.building import site_files
from gradlab.publish.site.folder import write_folder

RUNTIME = Path(__file__).parents[1] / ".runtime"
LESSON = "broadcasting.html#page=3"
# Each is taken after the next frame has been drawn, in milliseconds from the start of the visit.
WATCH = """
globalThis.painted = () => new Promise((resolve) =>
  requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
const when = (selector) => new Promise((resolve) => {
  const observer = new MutationObserver(() => {
    if (!document.querySelector(selector)) return;
    observer.disconnect();
    resolve(painted());
  });
  observer.observe(document, { subtree: true, childList: true, attributes: true });
});
globalThis.moments = Promise.all([when("#view svg"), when("body[data-python=live]")]);
"""
STEP = """async () => {
  const shown = new Promise((resolve) => page.onShown.push(resolve));
  const start = performance.now();
  document.getElementById("on").click();
  await shown;
  return (await painted()) - start;
}"""


class _Counting(SimpleHTTPRequestHandler):
    sent = 0

    def send_header(self, keyword, value):
        if keyword == "Content-Length":
            _Counting.sent += int(value)
        super().send_header(keyword, value)

    def log_message(self, *_):
        pass


@contextmanager
def _served(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Counting, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def _visit(tab, address):
    """The seconds to the first picture, and to being live."""
    tab.goto("about:blank")
    tab.goto(address)
    return [each / 1000 for each in tab.evaluate("moments")]


def _steps(tab):
    """Milliseconds for each step of the broadcast, with as short a pause as anyone reads one in."""
    tab.click("#example-1")
    tab.wait_for_selector("#source:has-text('z * z')")
    tab.evaluate("page.driver.send([['first']])")
    times = []
    for _ in range(int(tab.get_attribute("#scrub", "max"))):
        tab.wait_for_timeout(500)
        times.append(tab.evaluate(STEP))
    return times


def print_site(rounds):
    if not (RUNTIME.is_dir() and (chromium := shutil.which("chromium"))):
        print("\nThe site's rows need chromium on the PATH, and `make runtime`.")
        return
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        folder = Path(scratch, "site")
        write_folder(
            folder, site_files([find_lesson("broadcasting")], RUNTIME, lambda lesson: None)
        )
        # A profile on disk, as a reader has.
        browser = driver.chromium.launch_persistent_context(
            Path(scratch, "profile"), executable_path=chromium
        )
        browser.add_init_script(WATCH)
        tab = browser.new_page()
        with _served(folder) as site:
            picture, first = _visit(tab, site + LESSON)
            sent = _Counting.sent
            lesson, playground = (
                statistics.median(_visit(tab, site + page)[1] for _ in range(rounds // 4 + 1))
                for page in (LESSON, "playground.html")
            )
            steps = _steps(tab)
        browser.close()
    print("\n| The site, on localhost | Measured | Goal |\n|---|---|---|")
    for title, measured, goal in (
        ("A lesson's first picture, on a first visit", f"{picture:.2f} s", "1 s"),
        ("Live, on a first visit", f"{first:.1f} s", ""),
        ("Live, on a later visit", f"{lesson:.1f} s", "3 s"),
        ("The same, in the playground", f"{playground:.1f} s", "3 s"),
        ("A step, from the click to its frame", f"{statistics.median(steps):.0f} ms", "50 ms"),
        (f"The slowest of those {len(steps)} steps", f"{max(steps):.0f} ms", ""),
        ("Downloaded on a first visit", f"{sent / 1e6:.1f} MB", "12 MB"),
    ):
        print(f"| {title} | **{measured}** | {goal} |")
