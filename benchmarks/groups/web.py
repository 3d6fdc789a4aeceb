"""`serve`, by HTTP and in a browser. The memory is the server's; CPU time includes Chromium's.

Live memory is measured on generated poses, which are replayed faster than real time and so pass by
the tracker.
"""

import socket
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle, islice
from statistics import median

import httpx
import numpy as np
import psutil
import table
from chromium import FakeCamera, chromium
from measure import SIGNLOOM, costs_of, launch, timed

import signloom
from signloom.app.camera import Frame
from signloom.app.live import LiveSession
from signloom.pose.loading import load_track

PATIENCE_S = 120
REPLAYED_MINUTES = 3


def run(inputs):
    uploads = [("poses", *talk) for talk in inputs.talks(1)]
    uploads += [("video", video, "the first video") for video in inputs.videos[:1]]
    with chromium(FakeCamera(inputs.folder / "camera.y4m")) as browser:
        for index, (kind, file, size) in enumerate(uploads):
            start, load, call, sentence = _upload_costs(browser, inputs.model, file)
            if index == 0:
                table.row("`serve`, until it answers", "", "command line", start)
                table.row("Opening the page", "", "web page", load)
            table.row(f"Translating {kind}", size, "HTTP call", call)
            table.row(f"From choosing {kind} to the sentence", size, "web page", sentence)
    _replay(inputs)


@contextmanager
def serving(browser, model):
    """A server of its own for each case, to show the memory that it takes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_S) as client,
        browser.new_page(permissions=["camera"], bypass_csp=True) as page,
    ):
        launched = launch(*SIGNLOOM, "serve", model, f"--port={port}")
        try:
            start = timed(partial(_wait_for_answer, client, launched))
            load = timed(partial(_open, page, str(client.base_url)))
            yield launched, client, page, (start, load)
        finally:
            with suppress(psutil.NoSuchProcess):
                for server in psutil.Process(launched.pid).children():
                    server.terminate()


def _upload_costs(browser, model, file):
    with serving(browser, model) as (launched, client, page, opening):
        _post(client, file)  # Only a server's first request pays for warming up.
        costs = timed(partial(_post, client, file)), timed(partial(_choose, page, file))
    megabytes = costs_of(launched)[-1].megabytes
    return *opening, *(cost._replace(megabytes=megabytes) for cost in costs)


def _replay(inputs):
    translator = signloom.load(inputs.model)
    fps, process = translator.pose_fps, psutil.Process()
    minutes = inputs.sizes(REPLAYED_MINUTES)[-1]
    clips = [load_track(clip.source, fps).points for clip in inputs.clips()]
    talk = np.concatenate([part for clip in clips for part in (clip, clip[[-1] * round(fps)])])
    megabytes, delays_s = [], []
    latest_s = arrived = 0

    def frames():
        nonlocal latest_s, arrived
        for index, pose in enumerate(islice(cycle(talk), round(minutes * 60 * fps) + 1)):
            if index % round(60 * fps) == 0:
                megabytes.append(process.memory_info().rss / 1e6)
            latest_s, arrived = index / fps, time.perf_counter()
            yield Frame(latest_s, pose, (512, 512))

    def send(cue=None, **_):
        if cue:
            delays_s.append(latest_s - cue["end_s"] + time.perf_counter() - arrived)

    LiveSession(translator, send, collects=True).run(frames())
    figure = f"{median(delays_s):.2f} s (slowest of {len(delays_s)}: {max(delays_s):.2f} s)"
    table.goal("A live sentence from replayed poses, after its cue's end", figure, "1 s")
    figure = f"{megabytes[minutes // 3]:.0f} MB and {megabytes[-1]:.0f} MB"
    table.goal(
        f"Memory after {minutes // 3} and {minutes} minutes of replayed poses", figure, "flat"
    )


def _wait_for_answer(client, launched):
    while launched.poll() is None:
        with suppress(httpx.ConnectError):
            client.get("/").raise_for_status()
            return
        time.sleep(0.05)
    costs_of(launched)


def _open(page, url):
    page.goto(url)
    wait_until(page, "document.querySelector('#facts dd')")


def _post(client, file):
    client.post("/translate", files={"file": (file.name, file.read_bytes())}).raise_for_status()


def _choose(page, file):
    page.locator("input[type=file]").set_input_files(file)
    wait_until(page, "document.querySelector('.sentence')")


def wait_until(page, condition):
    """Playwright's locators look only twice a second, which would show in the time."""
    page.wait_for_function(condition, polling=20, timeout=1000 * PATIENCE_S)
