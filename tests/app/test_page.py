"""The page in headless Chromium. Screenshots are left in each test's temporary folder."""

import csv
import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import pysubs2
import pytest
from playwright.sync_api import expect, sync_playwright

import signloom
from signloom.app import views
from signloom.media.frames import read_frames
from signloom.media.source import Source
from signloom.translation.result import Cue, Translation
from signloom.translation.translator import Translator

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=60_000)

SENTENCES = ("liebe zuschauer guten abend", "es scheint häufig die sonne", "vorsicht wegen glätte")
MARKUP = "<img src=x onerror=document.title=1> ${6*7} {{value}} `a` **b** $$c$$ &amp; \\n"
WATCH_DEVICES = """
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
window.tracks = [];
navigator.mediaDevices.getUserMedia = wishes =>
    ask(wishes).then(stream => (tracks.push(...stream.getTracks()), stream));
"""


@pytest.fixture(scope="module")
def camera_file(tmp_path_factory):
    return tmp_path_factory.mktemp("camera") / "camera.y4m"


@pytest.fixture(scope="module")
def browser(camera_file):
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--no-first-run"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    flags += [f"--use-file-for-fake-video-capture={camera_file}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def weather(corpora, tmp_path_factory):
    """A model that has learnt three real clips by heart, and those clips by sentence."""
    folder = tmp_path_factory.mktemp("weather")
    with (corpora / "phoenix14t" / "clips.csv").open(encoding="utf-8") as file:
        paths = {row["text"]: corpora / "phoenix14t" / row["path"] for row in csv.DictReader(file)}
    rows = "".join(f"{paths[text]}\t{text}\n" for text in SENTENCES)
    (folder / "clips.tsv").write_text(f"path\ttext\n{rows}", encoding="utf-8")
    sizes = {"encoder.width": 32, "decoder.width": 32, "decoder.feed_forward": 64}
    overrides = {**sizes, "steps": 150, "batch_size": 3, "checks": 1, "learning_rate": 5e-3}
    signloom.train(folder / "clips.tsv", folder / "model", overrides=overrides, no_holdout=True)
    return folder / "model", paths


@contextmanager
def opened(browser, server):
    """The page, which must ask for nothing from anywhere but the server."""
    requests, complaints = [], []
    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        context.set_default_timeout(60_000)
        context.on("request", lambda request: requests.append(request.url))
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.add_init_script(WATCH_DEVICES)
        page.goto(server.url)
        expect(page.locator("#translation")).to_contain_text("will appear here")
        yield page
    own = (f"{server.url}/", f"blob:{server.url}/", "data:")
    assert requests and not [url for url in requests if not url.startswith(own)]
    assert not [text for text in complaints if "Content Security Policy" in text]


def tab_to(page, control):
    for _ in range(30):
        if control.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"{control} cannot be reached by keyboard")


def press(page, control):
    tab_to(page, control)
    page.keyboard.press("Enter")


def upload(page, file):
    with page.expect_file_chooser() as chooser:
        press(page, page.get_by_role("button", name="Upload a video"))
    chooser.value.set_files(file)


def write_camera_file(path, video):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("wrapped_avframe", 25)
        stream.width, stream.height, stream.pix_fmt = 210, 260, "yuv420p"
        for picture in read_frames(Source(video), 25):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))


def test_a_real_clip_is_uploaded_or_recorded_by_keyboard_and_read(
    browser, weather, camera_file, tmp_path, monkeypatch, eventually
):
    model, clips = weather
    monkeypatch.setenv("PATH", str(tmp_path))  # No ffmpeg.
    monkeypatch.setenv("SIGNLOOM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    may_draw, draw = threading.Event(), views.write_overlay
    monkeypatch.setattr(views, "write_overlay", lambda *given: may_draw.wait(120) and draw(*given))
    write_camera_file(camera_file, clips[SENTENCES[0]])

    with signloom.serve(model, port=0, wait=False) as server, opened(browser, server) as page:
        expect(page.locator("#about")).to_contain_text("3 clips")
        page.screenshot(path=tmp_path / "empty.png")
        for sentence in SENTENCES[1:]:
            upload(page, clips[sentence])
            expect(page.locator(".sentence")).to_have_text(sentence)
            may_draw.set()  # So the first sentence was shown before its skeleton was drawn.
        expect(page.locator("#translation")).to_contain_text("Confidence:")

        with page.expect_download() as download:
            press(page, page.get_by_role("link", name="SRT"))
        assert download.value.suggested_filename == f"{clips[sentence].stem}.srt"
        [cue] = pysubs2.load(download.value.path())
        assert cue.text.endswith(sentence)

        video = page.locator("#skeleton video")
        tab_to(page, video)
        page.keyboard.press("Space")
        eventually(lambda: video.evaluate("video => video.muted && video.currentTime > 0.3"))
        page.screenshot(path=tmp_path / "translated.png")

        press(page, page.get_by_role("button", name="Click to Access Webcam"))
        press(page, page.get_by_role("button", name="start recording"))
        page.wait_for_timeout(2500)
        page.screenshot(path=tmp_path / "recording.png")
        page.keyboard.press("Enter")
        expect(page.locator("#translation h2")).to_contain_text("Translation of sample")
        expect(video).to_be_visible()
        page.screenshot(path=tmp_path / "recorded.png")
        devices = page.evaluate("tracks.map(track => `${track.kind} ${track.readyState}`)")
        assert set(devices) == {"video ended"}
        eventually(lambda: not any(server.uploads.iterdir()))

    assert not server.uploads.exists()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_bad_uploads_doubt_and_markup_are_shown_as_words(
    browser, toy_model, poses, tmp_path, monkeypatch, eventually
):
    model = shutil.copytree(toy_model, tmp_path / "model")
    manifest = json.loads((model / "model.json").read_bytes())
    manifest["provenance"] |= {"corpus": MARKUP, "examples": [MARKUP]}
    (model / "model.json").write_text(json.dumps(manifest))
    cues = (
        Cue(0, 1, MARKUP, 0.12, True, "It is unlike the training clips."),
        Cue(62, 64, "Sure.", 0.9, False),
    )
    results = [
        Translation("", MARKUP, 0.12, True, cues[0].reason, (MARKUP,), (MARKUP,), cues[:1]),
        Translation("", "Both.", 0.5, True, None, (), (), cues),
    ]
    monkeypatch.setattr(Translator, "translate_track", lambda *_, cut: results[cut])

    server = signloom.serve(model, port=0, max_upload_mb=1, wait=False)
    with server, opened(browser, server) as page:
        words = page.locator("#translation")
        upload(page, {"name": "big.mp4", "mimeType": "video/mp4", "buffer": bytes(2_000_000)})
        expect(words).to_contain_text("limit of 1 MB")
        page.screenshot(path=tmp_path / "large.png")
        upload(page, {"name": "<b>a.mp4", "mimeType": "video/mp4", "buffer": b"not a video"})
        expect(words).to_contain_text("<b>a.mp4: cannot be read as a video")
        page.screenshot(path=tmp_path / "broken.png")

        upload(page, poses[0])
        expect(page.locator("#skeleton video")).to_be_visible()
        expect(words).to_contain_text("Doubtful. It is unlike the training clips.")
        expect(words).to_contain_text("Confidence: 12%")
        assert words.inner_text().count(MARKUP) == 3
        assert page.locator("#about").inner_text().count(MARKUP) == 2
        page.screenshot(path=tmp_path / "doubtful.png")

        press(page, page.get_by_role("button", name="Options"))
        tab_to(page, page.get_by_role("checkbox"))
        page.keyboard.press("Space")
        upload(page, poses[0])
        expect(words.locator("tbody tr").last).to_have_text("01:02.0 Sure. 90%")
        assert words.inner_text().count("Doubtful") == 1
        page.screenshot(path=tmp_path / "long.png")
        assert page.title() == "signloom"
        eventually(lambda: not any(server.uploads.iterdir()))


def test_another_site_can_link_to_the_page_but_not_use_it(browser, server):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<a href="{server.url}/">Go</a>'.encode())

    post = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: new FormData()})"
    frame = (
        "url => document.body.append(Object.assign(document.createElement('iframe'), {src: url}))"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site, browser.new_page() as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        for script, url in ((post, f"{server.url}/translate"), (frame, f"{server.url}/")):
            with page.expect_response(url) as response:
                page.evaluate(script, url)
            assert response.value.status == 403
        with page.expect_response(f"{server.url}/") as response:
            page.get_by_role("link").click(no_wait_after=True)
        assert response.value.status == 200
        site.shutdown()
