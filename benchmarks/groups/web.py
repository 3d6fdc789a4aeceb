"""`serve`, by HTTP and in a browser. The memory is the server's; CPU time includes Chromium's."""

import shutil
import socket
import time
from contextlib import suppress
from functools import partial

import httpx
import psutil
import table
from measure import costs_of, launch, timed
from playwright.sync_api import sync_playwright

PATIENCE_S = 120
OFFLINE = [
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def run(inputs):
    uploads = [("poses", *inputs.talk(sentences)) for sentences in inputs.sizes(1)]
    uploads += [("video", video, "the first video") for video in inputs.videos[:1]]
    model = inputs.model
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for index, (kind, file, size) in enumerate(uploads):
            with browser.new_page() as page:
                start, load, call, sentence, skeleton = _visit(model, page, file)
            if index == 0:
                table.row("`serve`, until it answers", "", "command line", start)
                table.row("Opening the page", "", "web page", load)
            table.row(f"Translating {kind}", size, "HTTP call", call)
            table.row(f"From uploading {kind} to the sentence", size, "web page", sentence)
            table.row(f"From the sentence to the skeleton, for {kind}", size, "web page", skeleton)


def _visit(model, page, file):
    """The cost of each step. Each file has its own server, to show the memory that it takes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_S) as client:
        launched = launch("signloom", "serve", model, f"--port={port}")
        try:
            start = timed(partial(_wait_for_answer, client, launched))
            load = timed(partial(_open, page, str(client.base_url)))
            _post(client, file)  # Only a server's first request pays for warming up.
            call = timed(partial(_post, client, file))
            sentence = timed(partial(_upload, page, file))
            skeleton = timed(partial(_wait_for, page, "#skeleton video"))
        finally:
            for server in psutil.Process(launched.pid).children():
                server.terminate()
    megabytes = costs_of(launched)[-1].megabytes
    return start, load, *(cost._replace(megabytes=megabytes) for cost in (call, sentence, skeleton))


def _wait_for_answer(client, launched):
    while launched.poll() is None:
        with suppress(httpx.ConnectError):
            client.get("/").raise_for_status()
            return
        time.sleep(0.05)
    costs_of(launched)


def _open(page, url):
    page.goto(url)
    _wait_for(page, "#translation [role=status]")


def _post(client, file):
    client.post("/translate", files={"file": (file.name, file.read_bytes())}).raise_for_status()


def _upload(page, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a video").click()
    chooser.value.set_files(file)
    _wait_for(page, ".sentence")


def _wait_for(page, selector):
    """Playwright's locators look only twice a second, which would show in the time."""
    found = "selector => !!document.querySelector(selector)"
    page.wait_for_function(found, arg=selector, polling=20, timeout=1000 * PATIENCE_S)
