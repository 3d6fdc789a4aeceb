"""The page of `serve` in Chromium. Screenshots are left in each test's temporary folder."""

import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pysubs2
import pytest
from chromium import AXE
from pages import MARKUP, devices, look, opened, press, tab_to
from playwright.sync_api import expect

import signloom
from signloom.corpus.table import read_corpus
from signloom.models import folder as model_folder
from signloom.translation.result import Cue, Translation
from signloom.translation.translator import Translator


def choose(page, file):
    page.locator("input[type=file]").set_input_files(file)


def test_axe_core_is_there_to_check_each_state():
    if not AXE.exists():
        pytest.skip("needs `npm ci`; until then the other tests check no accessibility rule")
    assert "axe.version" in AXE.read_text("utf-8")


def test_a_file_is_chosen_translated_played_and_downloaded_by_keyboard(
    browser, server, toy_model, poses, tmp_path
):
    expected = signloom.load(toy_model).translate(poses[0])
    with opened(browser, server.url) as page:
        expect(page.locator("#about")).to_contain_text("4 people")
        exact = model_folder.load_scores(toy_model).exact
        expect(page.locator("#about")).to_contain_text(f"{int(exact)} in 100 right")
        expect(page.locator("header")).to_contain_text("does not replace an interpreter")
        expect(page.locator("#collect")).to_be_hidden()
        look(page, tmp_path / "empty")

        with page.expect_file_chooser() as chooser:
            tab_to(page, page.locator("input[type=file]"))
            page.keyboard.press("Enter")
        chooser.value.set_files(poses[0])
        expect(page.locator(".sentence")).to_have_text(expected.text)
        look(page, tmp_path / "translated")

        drawing = "document.querySelector('canvas').toDataURL()"
        before = page.evaluate(drawing)
        press(page, "Play")
        expect(page.locator("#play")).to_have_text("Play")  # It has played to the end.
        assert page.evaluate(drawing) != before

        for label, suffix in {"ELAN": "eaf", "WebVTT": "vtt", "SRT": "srt"}.items():
            with page.expect_download() as download:
                press(page, label, "link")
            assert download.value.suggested_filename == f"{poses[0].stem}.{suffix}"
            assert expected.text in download.value.path().read_text("utf-8")
        [cue] = pysubs2.load(download.value.path())
        assert cue.start == round(1000 * expected.cues[0].start_s)


def test_a_refusal_is_plain_words_and_neither_the_last_answer_nor_its_options_stay(
    browser, server, poses, tmp_path
):
    with opened(browser, server.url) as page:
        problem, sentence = page.locator("#problem"), page.locator(".sentence")
        for name, content, cause in [
            ("big.mp4", bytes(3_000_000), "over the limit of 2 MB"),
            ("<b>a.mp4", b"not a video", "<b>a.mp4: "),
        ]:
            choose(page, poses[0])
            expect(sentence).to_be_visible()
            choose(page, {"name": name, "mimeType": "video/mp4", "buffer": content})
            expect(problem).to_contain_text(cause)
            expect(page.locator(".sentence, a[download], #player:visible")).to_have_count(0)

        page.get_by_text("Options for the next file").click()
        page.get_by_label("Crop").fill("1,2")
        choose(page, poses[0])
        expect(problem).to_have_text(
            "The crop must be X,Y,WIDTH,HEIGHT in pixels, such as 0,0,640,720."
        )
        look(page, tmp_path / "refused")
        choose(page, poses[0])
        expect(sentence).to_be_visible()
        expect(problem).to_be_empty()


def test_doubt_is_in_words_markup_stays_text_and_only_agreed_clips_are_kept(
    browser, toy_model, poses, tmp_path, monkeypatch
):
    provenance = model_folder.load_provenance(toy_model).model_copy(update={"examples": (MARKUP,)})
    monkeypatch.setattr(model_folder, "load_provenance", lambda _: provenance)
    doubtful = Cue(0, 1, MARKUP, 0.12, True, "The model is unsure.", ("The cat sees it.", MARKUP))
    sure = replace(doubtful, start_s=1, end_s=2, text="Yes.", doubtful=False, reason=None)
    result = Translation.of("", (doubtful, sure), (MARKUP,))
    monkeypatch.setattr(Translator, "translate_track", lambda *_, **__: result)
    kept = tmp_path / "kept"

    def rows():
        return [(clip.text, clip.signer) for clip in read_corpus(kept).clips]

    server = signloom.serve(toy_model, collect=kept, port=0, wait=False)
    with server, opened(browser, server.url) as page:
        page.clock.install()
        choose(page, poses[0])
        first, second = page.locator(".cue").first, page.locator(".cue").last
        expect(first).to_contain_text("Doubtful")
        expect(first.get_by_text("The cat sees it.")).to_be_visible()
        expect(second).not_to_contain_text("Doubtful")
        expect(second.get_by_role("button")).to_have_text("0:01.0")
        assert page.locator("body").text_content().count(MARKUP) == 5
        expect(page.get_by_role("button", name="This is right")).to_have_count(0)

        press(page, "I agree", "checkbox", "Space")
        page.keyboard.press("Tab")
        page.keyboard.type("=../Zoë")
        press(page, "Correct it")
        look(page, tmp_path / "correcting")
        assert not kept.exists()
        press(page, "The cat sees it.")
        expect(first).to_contain_text("Kept as: The cat sees it.")
        press(page, "This is right")
        expect(second).to_contain_text("Kept as: Yes.")
        assert rows() == [("The cat sees it.", "=../Zoë"), ("Yes.", "=../Zoë")]
        look(page, tmp_path / "kept")

        press(page, "Undo")
        expect(first).not_to_contain_text("Kept")
        assert rows() == [("Yes.", "=../Zoë")] and len(list(kept.rglob("*.pose"))) == 1
        assert page.title() == "Sign language to text"

        page.clock.fast_forward("05:01")
        expect(page.get_by_label("I agree")).not_to_be_checked()
        expect(page.locator("#signer")).to_have_value("")


def test_a_denied_camera_says_how_to_allow_it_and_files_still_work(
    browser, server, poses, tmp_path
):
    with opened(browser, server.url, camera=False) as page:
        press(page, "Start the camera")
        expect(page.locator("#problem")).to_contain_text("The camera is blocked. Allow it")
        expect(page.locator("#camera")).to_have_text("Start the camera")
        page.screenshot(path=tmp_path / "denied.png")
        choose(page, poses[0])
        expect(page.locator(".sentence")).to_be_visible()


def test_the_camera_is_off_whenever_it_is_not_in_use(browser, toy_model, poses, tmp_path):
    hide = """Object.defineProperty(document, "hidden", {value: true});
        document.dispatchEvent(new Event("visibilitychange"))"""
    server = signloom.serve(toy_model, port=0, wait=False)
    with server, opened(browser, server.url) as page:
        page.clock.install()

        def ends_with(action, words):
            page.get_by_role("button", name="Start the camera").click()
            expect(page.locator("#advice")).to_have_text("Nobody is in the picture.")
            assert "video live" in devices(page)
            action()
            expect(page.locator("#result")).to_contain_text(words)
            assert devices(page) == {"video ended"}

        ends_with(lambda: press(page, "Stop the camera"), "The camera is off.")
        ends_with(lambda: choose(page, poses[0]), "Download subtitles")
        ends_with(lambda: page.clock.fast_forward("03:01"), "nobody was seen for 3 minutes")
        ends_with(server.stop, "The connection to signloom was lost.")
        page.screenshot(path=tmp_path / "dropped.png")
        with signloom.serve(toy_model, port=urlsplit(server.url).port, wait=False):
            ends_with(lambda: page.evaluate(hide), "turned off when you left the page")


def test_for_a_model_of_video_the_camera_records_a_clip(browser, toy_model):
    server = signloom.serve(toy_model, port=0, wait=False)
    with server, opened(browser, server.url) as page:
        about = page.request.get(f"{server.url}/model").json() | {"reads": "video"}
        page.route("**/model", lambda route: route.fulfill(json=about))
        page.reload()
        press(page, "Start the camera")
        expect(page.locator("#status")).to_contain_text("Recording.")
        page.wait_for_timeout(1000)
        press(page, "Stop and translate")
        expect(page.locator("#result-title")).to_contain_text("recording.")
        expect(page.locator("#problem")).not_to_be_empty()
        assert devices(page) == {"video ended"}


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
    socket = """url => new Promise(resolve => Object.assign(new WebSocket(url), {
        onopen: () => resolve("open"), onerror: () => resolve("refused")}))"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site, browser.new_page() as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        for script, url in ((post, f"{server.url}/translate"), (frame, f"{server.url}/")):
            with page.expect_response(url) as response:
                page.evaluate(script, url)
            assert response.value.status == 403
        assert page.evaluate(socket, f"{server.url}/camera") == "refused"
        with page.expect_response(f"{server.url}/") as response:
            page.get_by_role("link").click(no_wait_after=True)
        assert response.value.status == 200
        site.shutdown()
