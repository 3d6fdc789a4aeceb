"""An exported site in Chromium, from a plain static server."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from pages import expect, look, opened
from performances import FPS, pause, saved, signed, talk, track_of
from static_host import READY, hosted, readings

import signloom
from signloom.annotations.subtitles import subtitle_text
from signloom.corpus.table import read_corpus
from signloom.models import folder
from signloom.pose.layouts import LAYOUTS
from signloom.pose.loading import load_track

NOTE_PROGRESS = """window.shares = [];
new MutationObserver(changes => shares.push(...changes.map(change => change.target.value)))
    .observe(document, {subtree: true, attributeFilter: ["value"]})"""
REPLAY = """async ([poses, fps, slowMs]) => {
    const { Tracker } = await import("./tracker.js");
    Tracker.prototype.follow = async () => async (_, timeS) => {
        await new Promise(resolve => setTimeout(resolve, slowMs));
        return Float32Array.from(poses[Math.min(Math.round(timeS * fps), poses.length - 1)]);
    };
}"""


def assert_reads_as_translate(browser, site, translator, files):
    """The sentences, doubts, runners-up, times and subtitles. Returns the translations."""
    with hosted(site) as (url, _), opened(browser, url) as page:
        found = readings(page, files)
    wanted, different = translator.translate_all(files), []
    for reading, translation in zip(found, wanted, strict=True):
        cues = [cue for cue in reading["cues"] if cue["text"]]
        expected = [cue.as_dict() for cue in translation.cues]
        for cue in expected:
            cue["confidence"] = pytest.approx(cue["confidence"], abs=0.005)
            del cue["glosses"]
        if (cues or reading["reason"]) != (expected or translation.reason):
            different.append((translation, reading))
        spoken = [(c["start_s"], c["end_s"], "(?) " * c["doubtful"] + c["text"]) for c in cues]
        subtitles = [subtitle_text(spoken, webvtt) for webvtt in (False, True) if cues]
        assert [each["text"] for each in reading["downloads"]] == subtitles
    assert len(different) <= 0.02 * len(files), different
    return wanted


def test_a_table_reads_as_it_does_in_python(browser, ensemble, ensemble_site, toy_corpus):
    files = [clip.source.path for clip in read_corpus(toy_corpus).clips[::10]]
    wanted = assert_reads_as_translate(browser, ensemble_site, signloom.load(ensemble), files)
    assert len({each.text for each in wanted}) > 5
    assert {each.doubtful for each in wanted} == {False, True}


def test_long_still_and_empty_files_do_too(browser, ensemble, ensemble_site, tmp_path):
    tracks = {
        "talk": talk(5)[0],
        "no-pauses": track_of(*(signed("CAT BALL WANT")[8:-8] for _ in range(8))),
        "waiting": track_of(pause("lowered", 2), signed("CAT BALL WANT")),
        **{kind: track_of(pause(kind, 2)) for kind in ("held", "no hands", "nobody")},
    }
    files = [saved(track, tmp_path / f"{name}.pose") for name, track in tracks.items()]
    wanted = assert_reads_as_translate(browser, ensemble_site, signloom.load(ensemble), files)
    assert [min(len(each.cues), 2) for each in wanted] == [2, 2, 1, 0, 0, 0]


def test_with_phrases_the_answer_is_one_of_them_or_none(browser, exported, toy_model, new_clips):
    phrases = [f"<{clip.text.upper()}> & --> " for clip in new_clips[:4]]
    phrases += [clip.text.upper() for clip in new_clips[4:16]]
    site, translator = (
        exported(toy_model, phrases=phrases),
        signloom.load(toy_model, phrases=phrases),
    )
    files = [clip.source.path for clip in new_clips[:30]]
    answers = {each.text for each in assert_reads_as_translate(browser, site, translator, files)}
    assert None in answers
    assert len(answers) > 5


def test_a_real_video_is_translated_and_again_with_no_network(
    browser, ensemble_site, weather, tmp_path
):
    (first, first_video), (second, second_video) = weather.items()
    with ExitStack() as server:
        url, paths = server.enter_context(hosted(ensemble_site))
        with opened(browser, url) as page:
            page.locator("#file").set_input_files(first_video)
            expect(page.locator(".sentence")).to_have_text([first])
            look(page, tmp_path / "video")
            assert all(path.startswith("/our-site/") for path in paths)

            server.close()
            page.context.set_offline(True)
            page.goto(url)
            page.locator("#file").set_input_files(second_video)
            expect(page.locator(".sentence")).to_have_text([second])


def test_files_are_fetched_once_with_progress_and_a_gap_is_said(browser, ensemble_site, tmp_path):
    site = shutil.copytree(ensemble_site, tmp_path / "site")
    (site / "cut.onnx").rename(tmp_path / "cut.onnx")
    with ExitStack() as server:
        url, paths = server.enter_context(hosted(site))
        with opened(browser, url) as page:
            expect(page.get_by_role("alert")).to_contain_text("could not be downloaded")
            (tmp_path / "cut.onnx").rename(site / "cut.onnx")
            paths.clear()
            page.add_init_script(NOTE_PROGRESS)
            page.reload()
            expect(page.get_by_text(READY)).to_be_visible()
            assert [path.split("?")[0] for path in paths if "?" in path] == ["/site/cut.onnx"]
            shares = page.evaluate("shares.filter(Boolean)")
            assert shares == sorted(shares)
            assert len({round(share, 1) for share in shares}) > 3

            server.close()
            page.reload()
            expect(page.get_by_text(READY)).to_be_visible()


def test_a_camera_is_read_live_or_else_recorded(browser, ensemble_site):
    poses = talk(1, ["lowered"])[0].points[40:]
    poses = [poses.reshape(len(poses), -1).tolist(), FPS]
    with hosted(ensemble_site) as (url, _), opened(browser, url) as page:
        page.evaluate(REPLAY, [*poses, 0])
        page.get_by_role("button", name="Start the camera").click()
        expect(page.locator(".sentence").first).to_be_visible()
        page.get_by_role("button", name="Stop the camera").click()

        page.evaluate(REPLAY, [*poses, 600])
        page.get_by_role("button", name="Start the camera").click()
        expect(page.get_by_text("too slow to translate live")).to_be_visible()
        page.evaluate(REPLAY, [*poses, 0])
        page.wait_for_timeout(4000)
        page.get_by_role("button", name="Stop and translate").click()
        expect(page.locator("#result-title")).to_contain_text("Translation of recording")
        expect(page.locator(".sentence").first).to_be_visible()
        expect(page.locator("#result")).not_to_contain_text(re.compile("Confidence|calibrated"))

        page.get_by_role("button", name="Start the camera").click()
        expect(page.get_by_text("too slow to translate live")).to_be_visible()


def test_arrays_are_read_and_bad_files_are_refused_in_plain_words(
    browser, ensemble, ensemble_site, new_clips, tmp_path
):
    points, places = load_track(new_clips[0].source, 25).points, LAYOUTS["kaggle-543"].places
    array = np.zeros((len(points), 543, 2), np.float32)
    array[:, places] = points / (1280, 720)
    np.save(tmp_path / "clip.npy", array)
    (tmp_path / "short.pose").write_bytes(new_clips[0].source.path.read_bytes()[:-999])
    (tmp_path / "text.mp4").write_text("No video")
    refusals = {"short.pose": "cut short", "text.mp4": "cannot read", "clip.npy": "set the layout"}
    with hosted(ensemble_site) as (url, _), opened(browser, url) as page:
        for name, refusal in refusals.items():
            page.locator("#file").set_input_files(tmp_path / name)
            expect(page.get_by_role("alert")).to_contain_text(refusal)
        page.get_by_text("Options for the next file").click()
        page.locator("[name=layout]").fill("kaggle-543@1280x720")
        page.locator("[name=fps]").fill("25,0")  # Many phones' number pads have no full stop.
        page.locator("#file").set_input_files(tmp_path / "clip.npy")
        wanted = signloom.load(ensemble).translate(new_clips[0].source.path)
        expect(page.locator(".sentence")).to_have_text([wanted.text])


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["default", "ensemble", "signformer", "recogniser"])
def test_models_of_the_first_release_export(browser, cli, npm, tmp_path, name):
    archive = Path(__file__).parents[1] / "training" / "written-by-0.1.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    recipe = shutil.copytree(tmp_path / "default", tmp_path / "recogniser") / "recipe.toml"
    recipe.write_text(recipe.read_text().replace('task = "translate"', 'task = "recognise"'))
    assert not folder.load_settings(recipe.parent).decodes
    cli("export", tmp_path / name, "-o", tmp_path / "site")
    files = [clip.source.path for clip in read_corpus(tmp_path / "corpus/clips.csv").clips]
    assert_reads_as_translate(browser, tmp_path / "site", signloom.load(tmp_path / name), files)
