"""`export`, and its site in a browser. The page's CPU time is Chromium's."""

from functools import partial

import table
from chromium import FakeCamera, chromium
from measure import Cost, timed, verb
from static_host import READY, hosted, readings

SENTENCES = 30
PATIENCE_MS = 600_000


def run(inputs):
    site = inputs.folder / "site"
    verb("`export`", "the default model", "export", inputs.model, output=site)
    size = sum(path.stat().st_size for path in site.rglob("*")) / 1e6
    files = [clip.source.path for clip in inputs.clips()[:SENTENCES]]
    with chromium(FakeCamera(inputs.folder / "camera.y4m")) as browser, hosted(site) as (url, _):
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        for visit in "first", "second":
            cost = timed(partial(_open, page, url))
            table.row(f"An exported site's {visit} visit", f"{size:.0f} MB", "web page", cost)
        cost = timed(partial(readings, page, files))
        each = Cost(cost.seconds / SENTENCES, cost.cpu_seconds / SENTENCES)
        table.row("A sentence in an exported site", "1 pose file", "web page", each)
        for video in inputs.videos[:1]:
            _open(page, url)
            cost = timed(partial(readings, page, [video]))
            table.row("A sentence in an exported site", "the first video", "web page", cost)


def _open(page, url):
    page.goto(url)
    page.get_by_text(READY).wait_for()
