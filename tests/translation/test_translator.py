import json
from dataclasses import replace

import numpy as np
import pytest
from performances import FPS, GLOSSES, PAUSES, pause, saved, scrambled, signed, talk, track_of

import signloom
from signloom.corpus.synthetic import Sentence, generate
from signloom.corpus.table import read_corpus
from signloom.errors import UsageError
from signloom.media.frames import read_frames
from signloom.media.source import Source
from signloom.media.writing import write_video
from signloom.pose import holistic
from signloom.pose.loading import load_track

TEXTS = [Sentence(gloss).text for gloss in GLOSSES]


@pytest.fixture(scope="module")
def translator(toy_model):
    return signloom.load(toy_model)


@pytest.fixture
def clip(tmp_path):
    return saved(track_of(signed(GLOSSES[0])), tmp_path / "clip.pose")


def test_a_clip_gives_one_sentence_with_its_alternatives(translator, clip):
    result = translator.translate(clip)
    assert (str(result), result.doubtful, result.reason, result.notes) == (
        TEXTS[0],
        False,
        None,
        (),
    )
    assert [(cue.text, cue.confidence) for cue in result.cues] == [(TEXTS[0], result.confidence)]
    assert 0.8 < result.confidence < 1
    assert result.alternatives and result.text not in result.alternatives
    assert json.loads(json.dumps(result.as_dict())) == result.as_dict()


def test_a_track_in_hand_gives_the_same_as_its_file(translator, clip):
    track = load_track(Source(clip), translator.pose_fps)
    assert translator.translate_track(track, Source(clip)) == translator.translate(clip)
    with pytest.raises(UsageError, match="fps"):
        translator.translate_track(replace(track, fps=60), Source(clip))


def test_a_long_input_is_cut_without_being_asked(translator, tmp_path):
    track, spans = talk(9)
    result = translator.translate(saved(track, tmp_path / "talk.pose"))
    assert result.text.splitlines() == [cue.text for cue in result.cues] == TEXTS * 3
    np.testing.assert_allclose([(c.start_s, c.end_s) for c in result.cues], spans, atol=0.4)
    assert result.alternatives == ()


def test_a_camera_gives_the_cues_of_its_recording_as_they_end(translator, tmp_path):
    path = saved(talk(4)[0], tmp_path / "talk.pose")
    track, shown = load_track(Source(path), translator.pose_fps), []

    def camera():
        for frame in track.points:
            shown.append(frame)
            yield replace(track, points=frame[None])

    live = [(cue, len(shown) / track.fps) for cue in translator.cues(camera())]
    recorded = translator.translate(path).cues
    assert [cue.text for cue, _ in live] == [cue.text for cue in recorded]
    assert [cue.end_s for cue, _ in live] == pytest.approx([c.end_s for c in recorded], abs=0.1)
    assert max(given_s - cue.end_s for cue, given_s in live) < 0.9


def test_sentences_without_pauses_are_told_apart_by_their_signs(translator, tmp_path):
    signing = [signed(gloss)[5:-5] for gloss in GLOSSES * 4]
    result = translator.translate(saved(track_of(*signing), tmp_path / "fluent.pose"))
    assert [cue.text for cue in result.cues] == TEXTS * 4
    ends_s = np.cumsum([len(points) for points in signing]) / FPS
    np.testing.assert_allclose([cue.end_s for cue in result.cues], ends_s, atol=0.4)


def test_one_sentence_is_not_split_and_a_small_trim_does_not_change_it(translator, toy_corpus):
    sources = [clip.source for clip in read_corpus(toy_corpus).clips[:30]]
    texts = [result.text for result in translator.translate_sources(sources)]
    assert [result.text for result in translator.translate_sources(sources, cut=True)] == texts
    trimmed = translator.translate_sources([replace(source, start_s=0.2) for source in sources])
    assert [result.text for result in trimmed] == texts


def test_glosses_are_timed_in_order_within_their_sentence(translator, tmp_path):
    result = translator.translate(saved(talk(3)[0], tmp_path / "talk.pose"), cut=True, glosses=True)
    assert tuple(cue.gloss for cue in result.cues) == GLOSSES
    for cue in result.as_dict()["cues"]:
        times_s = [each[key] for each in cue["glosses"] for key in ("start_s", "end_s")]
        assert (times_s[0], times_s[-1]) == (cue["start_s"], cue["end_s"])
        assert times_s == sorted(times_s)
        assert 0.2 < np.diff(times_s)[::2].min() <= np.diff(times_s)[::2].max() < 1.2


def test_waiting_before_a_sentence_is_left_out(translator, tmp_path):
    track = track_of(pause("held", 3), signed(GLOSSES[0])[3:])
    track.points[:75] = pause("lowered", 3)
    result = translator.translate(saved(track, tmp_path / "late.pose"))
    assert result.text == TEXTS[0]
    assert result.cues[0].start_s == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("kind", PAUSES)
@pytest.mark.parametrize("seconds", [3, 30])
def test_where_nobody_signs_there_is_no_sentence(toy_model, tmp_path, kind, seconds):
    path = saved(track_of(pause(kind, seconds)), tmp_path / "idle.pose")
    [result] = signloom.translate(toy_model, [path], subtitles=tmp_path / "idle.srt")
    assert (result.text, result.confidence, result.cues) == (None, None, ())
    assert result.reason.startswith(("Nobody", "No hands"))
    assert not (tmp_path / "idle.srt").exists()


def test_a_clip_that_is_shorter_than_a_pause_is_read_however_little_it_moves(translator, tmp_path):
    assert translator.translate(saved(track_of(pause("held", 0.4)), tmp_path / "sign.pose")).text


def test_a_sentence_that_is_cut_off_is_said_and_doubtful(translator, clip, monkeypatch):
    monkeypatch.setattr(type(translator.model), "most_tokens", 2)
    monkeypatch.setattr("signloom.models.search.EOS", 0)
    result = translator.translate(clip)
    assert result.text and result.doubtful and "cut off" in result.reason


def test_the_command_keeps_the_order_marks_doubt_and_fails_for_a_bad_input(
    cli, toy_model, clip, tmp_path
):
    points = scrambled(GLOSSES[1])
    shuffled, broken = saved(track_of(points), tmp_path / "shuffled.pose"), tmp_path / "broken.mp4"
    broken.write_text("not a video")
    inputs = [shuffled, broken, tmp_path / "absent.pose", clip]
    run = cli("translate", toy_model, *inputs, "--json", status=1)
    results = json.loads(run.stdout)
    assert [result["input"] for result in results] == list(map(str, inputs))
    assert [result["doubtful"] for result in results] == [True, False, False, False]
    assert [result["text"] for result in results[1:]] == [None, None, TEXTS[0]]
    assert "broken.mp4" in results[1]["reason"] and "no such file" in results[2]["reason"]

    run = cli("translate", toy_model, shuffled)
    assert run.stdout == f"(?) {results[0]['text']}\n"
    assert "unlike the training data" in run.stderr


@pytest.mark.parametrize("crop", [(90, 0, 10, 12), [90, 0, 10, 12], "90,0,10,12"])
def test_a_crop_is_four_numbers_or_their_text(translator, tmp_path, crop):
    write_video(tmp_path / "clip.mp4", np.zeros((10, 32, 96, 3), np.uint8), 10)
    assert (
        "does not fit in the 96×32" in translator.translate(tmp_path / "clip.mp4", crop=crop).reason
    )


@pytest.mark.parametrize("crop", [(1, 2, 3), (-1, 0, 5, 5), (0, 0, 0, 5), (0, 0, 1.5, 5), "left"])
def test_any_other_crop_is_refused(translator, clip, crop):
    with pytest.raises(UsageError, match="is not X,Y,WIDTH,HEIGHT"):
        translator.translate(clip, crop=crop)


def test_a_wrong_call_is_refused_before_any_work(clip, tmp_path):
    with pytest.raises(UsageError, match="one input at a time"):
        signloom.translate("no model", [clip, clip], subtitles=tmp_path / "a.srt")
    with pytest.raises(UsageError, match="ends in"):
        signloom.translate("no model", [clip], subtitles=clip)
    with pytest.raises(UsageError, match="--crop"):
        signloom.translate("no model", [clip], crop="left")


def test_a_pixel_model_reads_the_spans_that_the_poses_give(tmp_path, monkeypatch):
    table = generate(tmp_path / "drawn", signers=1, clips_per_signer=10, video=True)
    options = {"recipe": "video-small", "overrides": {"steps": 1}, "no_holdout": True}
    translator = signloom.load(signloom.train(table, tmp_path / "model", **options).folder)
    source = read_corpus(table).clips[0].source
    pictures = list(read_frames(source, 25))
    write_video(tmp_path / "talk.mp4", (pictures + pictures[-1:] * 50) * 3, 25)
    track = load_track(Source(source.path.with_suffix(".pose")), 25)
    points = np.concatenate([track.points, track.points[[-1] * 50]] * 3)

    settings, opened = type(translator.model.settings.input), []
    really_open = settings.open
    monkeypatch.setattr(
        settings, "open", lambda s, spans: really_open(s, opened.extend(spans) or spans)
    )
    result = translator.translate_track(
        replace(track, points=points[::2], fps=12.5), Source(tmp_path / "talk.mp4")
    )
    starts_s = np.arange(3) * (track.duration_s + 2)
    spans = [(span.start_s, span.end_s) for span in opened]
    np.testing.assert_allclose(spans, np.c_[starts_s, starts_s + track.duration_s], atol=0.4)
    np.testing.assert_allclose([(cue.start_s, cue.end_s) for cue in result.cues], spans)


def test_real_video_is_extracted_once_and_a_still_person_gets_no_sentence(
    translator, corpora, tmp_path, monkeypatch
):
    pictures = list(read_frames(read_corpus(corpora / "phoenix14t/clips.csv").clips[0].source, 25))
    noise = np.random.default_rng(0).normal(0, 3, (50, *pictures[0].shape))
    write_video(tmp_path / "signing.mp4", pictures, 25)
    write_video(tmp_path / "still.mp4", (pictures[-1] + noise).clip(0, 255).astype(np.uint8), 25)
    runs, find = [], holistic.find_landmarks
    monkeypatch.setattr(holistic, "find_landmarks", lambda *a: runs.append(a) or find(*a))
    signing, still = translator.translate_all([tmp_path / "signing.mp4", tmp_path / "still.mp4"])
    assert signing.text and "unlike the training data" in signing.reason
    assert still.text is None and still.reason.startswith("Nobody signs")
    assert len(runs) == 2
