"""The team's page, run as it is written, with real signing in Chromium's camera and brief training.

One person's two clips stand for every signer.
"""

import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from chromium import FakeCamera, chromium
from pages import expect, look, opened, press, sign_in, start_in_step, understood
from small_runs import as_options
from static_host import hosted

from signloom.corpus.table import read_corpus

PAGE = Path(__file__).parents[2] / "docs" / "team.md"
BRIEFLY = as_options({"steps": 60, "batch_size": 4, "checks": 1})


@contextmanager
def running(browser, arguments):
    command = [sys.executable, "-m", "signloom", *arguments, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with opened(browser, url) as page:
                yield page
        finally:
            server.terminate()


@pytest.mark.acceptance
def test_from_a_list_of_sentences_to_a_site(cli, weather, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"(?m)^signloom (.*)", PAGE.read_text("utf-8"))
    record, train, record_newcomer, teach, serve, correct, export = map(shlex.split, lines)
    first, second = weather
    Path("sentences.csv").write_text(f"text,gloss\n{first},LIEB ABEND\n{second},SAMSTAG\n", "utf-8")
    camera = FakeCamera(tmp_path / "camera.y4m")
    signing = {sentence: camera.pictures(clip) for sentence, clip in weather.items()}

    def record_as(page, name, takes):
        camera.show_nobody()
        sign_in(page, name)
        for done, sentence in enumerate([first, second] * takes, 1):
            camera.show(signing[sentence][0])
            expect(page.locator("#phase")).to_have_text("Sign now")
            camera.sign(signing[sentence])
            expect(page.locator("#done")).to_contain_text(f"{done} of")
        expect(page.locator("#sentence")).to_contain_text("All done")
        press(page, "Change signer")

    with chromium(camera) as browser:
        with running(browser, record) as page:
            for name in "Ana", "Ben", "Cho":
                record_as(page, name, takes=2)
            look(page, tmp_path / "signers")
        cli(*train, *BRIEFLY, "--set=members=1")
        with running(browser, record_newcomer) as page:
            record_as(page, "Dee", takes=1)
        cli(*teach, *BRIEFLY)

        camera.show(signing[second][0])
        with running(browser, serve) as page:
            expect(page.locator("h1")).to_have_text("Irish Sign Language to text")
            start_in_step(page)
            for sentence in second, first:
                assert understood(page, camera, sentence, signing[sentence])
            press(page, "Stop the camera")
            press(page, "I agree", "checkbox", "Space")
            press(page, "Correct it")
            page.keyboard.type(first)
            page.keyboard.press("Enter")
            expect(page.locator(".kept")).to_be_visible()
            look(page, tmp_path / "live")
        assert [clip.gloss for clip in read_corpus(Path("corrections")).clips] == ["LIEB ABEND"]
        cli(*correct, *BRIEFLY)

        cli(*export)
        with hosted(tmp_path / "site") as (url, _), opened(browser, url) as page:
            expect(page.locator("#about")).to_contain_text("A clinic's front desk")
            page.locator("#file").set_input_files(
                read_corpus(Path("newcomer")).clips[1].source.path
            )
            expect(page.locator(".sentence")).to_have_text([second])
            look(page, tmp_path / "site")
