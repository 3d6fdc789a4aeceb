"""How soon a sentence is on `serve`'s page, with the first `--video` playing in Chromium's camera.

It is ended in the slower of the two ways: the hands stay up, and are still.
"""

import time
from statistics import median

import table
from chromium import FakeCamera, chromium
from groups.web import serving, wait_until
from measure import costs_of

SENTENCES = 7
STILL_S = 3
NOTE_ARRIVALS = """new MutationObserver(() => (window.arrived = Date.now() / 1000))
    .observe(document.querySelector("#sentences"), {childList: true})"""


def run(inputs):
    if not inputs.videos:
        return
    camera = FakeCamera(inputs.folder / "camera.y4m", 580, 720)
    pictures = camera.pictures(inputs.videos[0])
    with chromium(camera) as browser, serving(browser, inputs.model) as (launched, _, page, _):
        page.evaluate(NOTE_ARRIVALS)
        page.get_by_role("button", name="Start the camera").click()
        page.get_by_text("Sign a sentence").wait_for()
        delays_s = [_delay_s(page, camera, pictures) for _ in range(SENTENCES)]
    costs_of(launched)
    figure = f"{median(delays_s):.2f} s (slowest of {SENTENCES}: {max(delays_s):.2f} s)"
    table.goal("A live sentence on the page, after the camera's last movement", figure, "1 s")


def _delay_s(page, camera, pictures):
    """Until the last cue, as the model may take the signing for several sentences."""
    camera.show(pictures[0])
    time.sleep(STILL_S)
    started = time.time()
    camera.sign(pictures[:-1])
    camera.show(pictures[-1])
    ended = time.time()
    time.sleep(STILL_S)
    wait_until(page, f"window.arrived > {started}")
    return page.evaluate("arrived") - ended
