"""From an empty folder to a live sentence, in Chromium with real signing in its camera."""

from urllib.parse import urlsplit

import pytest
from pages import MARKUP, devices, look, opened, press, sign_in, start_in_step, tab_to, understood
from playwright.sync_api import expect

import signloom
from signloom.corpus.table import read_corpus
from signloom.media.frames import probe

TINY = {"encoder.width": 32, "decoder.width": 32, "decoder.feed_forward": 64, "members": 1}
QUICK = {"steps": 120, "batch_size": 4, "checks": 1, "learning_rate": 5e-3}


@pytest.fixture(scope="module")
def signing(camera, weather):
    return {sentence: camera.pictures(clip) for sentence, clip in weather.items()}


@pytest.fixture(scope="module")
def recorded(browser, camera, signing, tmp_path_factory):
    """A corpus of both sentences, made across a dropped connection and a closed page."""
    folder = tmp_path_factory.mktemp("recorded")
    first, second = signing
    (folder / "list.txt").write_text(f"{first}\tLIEB ABEND\n{MARKUP}\n{second}\tSAMSTAG\n", "utf-8")

    def record(port=0):
        return signloom.record(folder / "list.txt", folder / "corpus", port=port, wait=False)

    def perform(page, sentence):
        camera.show(signing[sentence][0])
        expect(page.locator("#sentence")).to_have_text(sentence)
        expect(page.locator("#phase")).to_have_text("Sign now")
        camera.sign(signing[sentence])

    with record() as server, opened(browser, server.url) as page:
        expect(page.locator("#summary")).to_contain_text("3 sentences")
        look(page, folder / "welcome")
        sign_in(page, "Ana")
        expect(page.locator("#advice")).to_have_text("Nobody is in the picture.")
        expect(page.locator("#gloss")).to_have_text("LIEB ABEND")
        look(page, folder / "waiting")

        # The take ends by itself, but does not reach the server.
        page.route("**/take", lambda route: route.abort())
        perform(page, first)
        page.screenshot(path=folder / "signing.png")
        expect(page.locator("#problem")).to_contain_text("The take is still here")
        assert devices(page) == {"video ended"}
        server.stop()
        page.unroute("**/take")
        camera.show_nobody()
        with record(urlsplit(server.url).port):
            press(page, "Continue")
            expect(page.locator("#done")).to_have_text("1 of 3 takes recorded")
            expect(page.locator("#sentence")).to_have_text(MARKUP)

    with record() as server, opened(browser, server.url) as page:
        expect(page.locator("#signers")).to_contain_text("Still to record: 2 sentences")
        look(page, folder / "returning")
        sign_in(page, "ana")
        expect(page.locator("#sentence")).to_have_text(MARKUP)
        press(page, "Skip")
        perform(page, second)
        expect(page.locator("#sentence")).to_have_text("Skipped sentences are left.")
        assert devices(page) == {"video ended"}
        look(page, folder / "finished")

        before = read_corpus(folder / "corpus").clips[-1].source.path
        press(page, "Watch")
        expect(page.locator("#take")).to_have_js_property("ended", True)
        look(page, folder / "watching")
        tab_to(page, page.get_by_role("dialog").get_by_role("button", name="Redo"))
        page.keyboard.press("Enter")
        perform(page, second)
        expect(page.locator("#sentence")).to_have_text("Skipped sentences are left.")
        assert not before.exists()
    return folder / "corpus"


def test_takes_are_the_signing_with_its_sentence_and_glosses(recorded, signing):
    first, second = signing
    corpus = read_corpus(recorded)
    rows = [(clip.text, clip.gloss, clip.signer) for clip in corpus.clips]
    assert rows == [(first, "LIEB ABEND", "Ana"), (second, "SAMSTAG", "Ana")]
    assert not corpus.problems and len(list(recorded.rglob("*.mp4"))) == 2
    for clip in corpus.clips:
        assert probe(clip.source).duration_s > 0.8 * len(signing[clip.text]) / 25


def test_a_recorded_corpus_is_read_live_for_two_visitors_and_learns_a_correction(
    browser, camera, signing, recorded, tmp_path
):
    first, second = signing
    about = {"sign_language": "German Sign Language", "about": "The weather"}
    model = signloom.train(recorded, tmp_path / "model", overrides=TINY | QUICK, **about)

    server = signloom.serve(model.folder, collect=tmp_path / "kept", port=0, wait=False)
    with server, opened(browser, server.url) as page, opened(browser, server.url) as other:
        expect(page.locator("h1")).to_have_text("German Sign Language to text")
        facts = ["German Sign Language", "The weather", "1 person", "Not tested"]
        expect(page.locator("#facts .value")).to_have_text(facts)
        start_in_step(page)
        assert understood(page, camera, first, signing[first])
        expect(other.locator(".cue")).to_have_count(0)

        start_in_step(other)
        assert understood(other, camera, second, signing[second])
        expect(page.locator(".cue").nth(1)).to_be_attached()
        page.close()
        assert understood(other, camera, first, signing[first])
        other.screenshot(path=tmp_path / "live.png")
        press(other, "Stop the camera")
        look(other, tmp_path / "stopped")

        assert not (tmp_path / "kept").exists()
        press(other, "I agree", "checkbox", "Space")
        press(other, "Correct it")
        other.keyboard.type(second)
        other.keyboard.press("Enter")
        expect(other.locator(".kept")).to_have_text(f"Kept as: {second}")

        other.locator("input[type=file]").set_input_files(
            read_corpus(recorded).clips[1].source.path
        )
        expect(other.locator(".sentence")).to_have_text(second)
        other.screenshot(path=tmp_path / "video.png")

    [kept] = read_corpus(tmp_path / "kept").clips
    assert signloom.load(model.folder).translate(kept.source.path).text == first
    taught = signloom.train(
        tmp_path / "kept", tmp_path / "taught", from_model=model.folder, overrides={"steps": 300}
    )
    assert signloom.load(taught.folder).translate(kept.source.path).text == second


def test_a_signer_is_removed_only_after_a_second_question(browser, blank_take, tmp_path):
    (tmp_path / "list.txt").write_text("Hello.\n")
    server = signloom.record(tmp_path / "list.txt", tmp_path / "corpus", port=0, wait=False)
    with server, opened(browser, server.url, camera=False) as page:
        fields = {"text": "Hello.", "signer": MARKUP, "agreed": "true", "end": "1"}
        file = {"name": "a.mp4", "mimeType": "video/mp4", "buffer": blank_take}
        assert page.request.post(f"{server.url}/take", multipart=fields | {"file": file}).ok

        sign_in(page, "Ben")
        expect(page.locator("#problem")).to_contain_text("The camera is blocked.")
        press(page, "Change signer")
        expect(page.get_by_label("I agree")).not_to_be_checked()

        press(page, "Remove takes")
        expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
        look(page, tmp_path / "removing")
        page.keyboard.press("Escape")
        expect(page.locator("#signers h3")).to_have_text(MARKUP)
        press(page, "Remove takes")
        press(page, "Remove them")
        expect(page.locator("#summary")).to_contain_text("Nobody yet.")
    assert not list(tmp_path.rglob("*.mp4"))


def test_a_take_is_not_cut_where_the_machine_was_too_busy_to_look(browser, server):
    take = """async () => {
        const { recordTake } = await import("./record-take.js");
        let listener = () => {};
        const studio = {
            camera: await navigator.mediaDevices.getUserMedia({video: true}),
            endButton: {},
            listen(next) {
                listener = next;
                const now = performance.now() / 1000;
                // Signing is seen for a second, then nothing for three, then a rest.
                for (const at of [0.5, 1, 4, 4.5, 5, 5.5])
                    listener({points: [0], time_s: now + at, signing: [now, now + 1]});
            },
            show() {},
        };
        const { start, end } = await recordTake(studio, "Hi", new AbortController().signal);
        return end - start;
    }"""
    with opened(browser, server.url) as page:
        assert page.evaluate(take) == pytest.approx(4.6, abs=0.3)
