"""A plain static server, with a site under a sub-path, for the tests and benchmarks of `export`."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

_TRANSLATE_EACH = """async () => {
    const { backend } = await import("./backend.js");
    const readings = [];
    for (const file of document.querySelector("#many").files) {
        const [started, { signal }] = [performance.now(), new AbortController()];
        const { cues, reason, downloads } = await backend.translate(file, {}, signal, () => {});
        readings.push({ cues, reason, downloads, seconds: (performance.now() - started) / 1000 });
    }
    return readings;
}"""
READY = "The sentence will appear here."


class _Quiet(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.paths.append(self.path)

    def log_message(self, *_):
        pass


@contextmanager
def hosted(site):
    """Yields the site's address, and the list of the paths that have been asked for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=site.parent)) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{site.name}/", server.paths
        finally:
            server.shutdown()


def readings(page, files):
    """What the page's back end makes of each file."""
    page.get_by_text(READY).wait_for()
    page.evaluate("""document.body.append(Object.assign(
        document.createElement("input"), { type: "file", id: "many", multiple: true }))""")
    page.locator("#many").set_input_files(files)
    return page.evaluate(_TRANSLATE_EACH)
