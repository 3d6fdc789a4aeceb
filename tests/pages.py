"""Using a page as a visitor does, and checking how each of its states looks."""

from contextlib import contextmanager
from urllib.parse import urljoin

import pytest
from chromium import AXE
from playwright.sync_api import expect

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)

MARKUP = "<img src=x onerror=document.title=1> ${6*7} {{value}} `a` **b** &amp; \\n"
_WATCH_DEVICES = """
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
window.tracks = [];
navigator.mediaDevices.getUserMedia = wishes =>
    ask(wishes).then(stream => (tracks.push(...stream.getTracks()), stream));
"""
_IN_STEP = """() => {
    const send = WebSocket.prototype.send;
    let time_s = 0;
    WebSocket.prototype.send = function (text) {
        send.call(this, text.replace(/"time_s":[^,]+/, `"time_s":${time_s += 0.08}`));
        window.onSent?.();
    };
}"""
_SERIOUS = """async () => (await axe.run({resultTypes: ["violations"], preload: false})).violations
    .filter(fault => ["serious", "critical"].includes(fault.impact))
    .map(fault => `${fault.id}: ${fault.nodes.map(node => node.html)}`)"""
_DESKTOP, _PHONE = {"width": 1200, "height": 800}, {"width": 360, "height": 740}


@contextmanager
def opened(browser, url, camera=True):
    """The page, which must raise no error and ask for nothing from anywhere else."""
    addresses, errors = [], []
    permissions = ["camera"] if camera else []
    with browser.new_context(viewport=_DESKTOP, permissions=permissions) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: addresses.append(request.url))
        page = context.new_page()
        page.on("websocket", lambda socket: addresses.append(socket.url.replace("ws", "http", 1)))
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        page.add_init_script(_WATCH_DEVICES)
        page.goto(url)
        yield page
    own = url, f"blob:{urljoin(url, '/')}", "data:"
    assert not [each for each in addresses if not each.startswith(own)]
    assert not errors


def devices(page):
    """Such as {"video live"}, for everything that the page has been given."""
    return set(page.evaluate("tracks.map(track => `${track.kind} ${track.readyState}`)"))


def tab_to(page, control):
    expect(control).to_be_enabled()
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"{control} cannot be reached by keyboard")


def press(page, name, role="button", key="Enter"):
    """By keyboard alone. Of several controls with that name, the first."""
    tab_to(page, page.get_by_role(role, name=name).first)
    page.keyboard.press(key)


def sign_in(page, name):
    expect(page.locator("#start")).to_be_enabled()
    tab_to(page, page.get_by_label("Your name"))
    page.keyboard.type(name)
    press(page, "I agree", "checkbox", "Space")
    press(page, "Start recording")


def start_in_step(page):
    """Start the camera, with a clock that advances with each picture sent, on any machine."""
    page.evaluate(_IN_STEP)
    press(page, "Start the camera")
    expect(page.locator("#status")).to_contain_text("Sign a sentence")


def understood(page, camera, sentence, pictures):
    """Sign in step with the page. A busy machine may garble it; then the visitor signs again."""
    for _ in range(4):
        for picture in [pictures[0]] * 14 + pictures[::2] + [pictures[-1]] * 18:
            camera.show(picture)
            page.evaluate("new Promise(resolve => window.onSent = resolve)")
        if page.locator(".sentence").all_inner_texts()[:1] == [sentence]:
            return True
    return False


def look(page, path):
    """Check the page as it stands, also dark and 360 px wide, and leave a screenshot of each."""
    if AXE.exists() and not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text("utf-8"))
    for size, scheme in (_PHONE, "dark"), (_DESKTOP, "light"):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=f"{path}-{scheme}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert not AXE.exists() or page.evaluate(_SERIOUS) == []
