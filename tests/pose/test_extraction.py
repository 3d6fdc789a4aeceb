import re
from dataclasses import replace

import numpy as np
import pytest
from numbered_video import write_numbered
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from signloom import ranks
from signloom.corpus.table import read_corpus
from signloom.errors import ClipError
from signloom.media.frames import read_frames
from signloom.media.source import Crop, Source
from signloom.media.writing import write_video
from signloom.pose import extraction, holistic, skeleton
from signloom.pose.holistic import Tracker, hand, networks
from signloom.pose.loading import cached_track, load_track, load_tracks, stream_track
from signloom.pose.people import crops_for_each


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SIGNLOOM_CACHE", str(folder))
    return folder


@pytest.fixture
def nobody(tmp_path):
    return write_numbered(tmp_path / "nobody.mp4", np.arange(5) / 25)


@pytest.fixture
def signing(corpora):
    clips = read_corpus(corpora / "phoenix14t/clips.csv").clips
    return [replace(clip.source, start_s=0.4, end_s=0.8) for clip in clips[::24]]


def test_nobody_in_view_gives_an_empty_track_quietly(nobody, capfd):
    points = load_track(Source(nobody), 12.5).points
    assert len(points) == 3 and np.isnan(points).all()
    assert capfd.readouterr() == ("", "")


def test_the_cache_serves_only_the_same_content_rate_and_version(nobody, cache, monkeypatch):
    source = Source(nobody)
    load_track(source, 12.5, cache=False)
    assert not list(cache.iterdir()) and cached_track(source, 12.5) is None
    load_track(source, 12.5)
    assert cached_track(Source(nobody.rename(nobody.with_name("moved.mp4"))), 12.5)
    write_numbered(nobody, np.arange(6) / 25)
    assert cached_track(source, 12.5) is None
    load_track(source, 12.5)
    assert cached_track(source, 10) is None
    monkeypatch.setattr(extraction, "_METHOD", ("9", 1))
    assert cached_track(source, 12.5) is None


def test_a_damaged_cache_entry_is_made_again(nobody, cache):
    load_track(Source(nobody), 12.5)
    next(cache.rglob("*.npz")).write_bytes(b"PK\3\4")
    assert len(load_track(Source(nobody), 12.5).points) == 3


def test_a_cache_that_cannot_be_written_is_no_error(nobody, monkeypatch):
    monkeypatch.setenv("SIGNLOOM_CACHE", str(nobody / "cache"))
    assert len(load_track(Source(nobody), 12.5).points) == 3


def test_a_bad_clip_does_not_stop_the_rest(nobody, tmp_path):
    too_long = write_numbered(tmp_path / "long.mp4", np.arange(5) * 600)
    sources = [Source(path) for path in (tmp_path / "a.pose", too_long, nobody)]
    missing, refused, track = load_tracks(sources, 12.5)
    assert isinstance(missing, ClipError) and "limit of 30 minutes" in str(refused)
    assert len(track.points) == 3


def test_streamed_pieces_cover_the_video(tmp_path):
    source = Source(write_numbered(tmp_path / "a.mp4", np.arange(250) / 25))
    assert [len(piece.points) for piece in stream_track(source, 1)] == [4, 4, 2]


def test_a_jump_between_two_streamed_pieces_is_noted(nobody, monkeypatch):
    person = np.ones((543, 4), np.float32)
    person[11, 0] = 50
    frames = [person] * 4 + [person + np.float32([300, 0, 0, 0])] * 4
    monkeypatch.setattr(extraction, "stream_landmarks", lambda *_: iter(frames))
    first, second = stream_track(Source(nobody), 1)
    assert not first.notes and "first at 4.0 s" in second.notes[0]


def test_a_network_that_fails_costs_one_clip(nobody, monkeypatch):
    faults, run = [RuntimeError("out of memory")], networks._Session.run

    def run_or_fail(session, pixels):
        if faults:
            raise faults.pop()
        return run(session, pixels)

    monkeypatch.setattr(networks._Session, "run", run_or_fail)
    monkeypatch.setattr(ranks, "cores", lambda: 1)
    failed, track = load_tracks([Source(nobody)] * 2, 12.5, cache=False)
    assert isinstance(failed, ClipError) and "nobody.mp4" in str(failed)
    assert len(track.points) == 3


def test_poses_do_not_depend_on_order_workers_or_earlier_clips(signing, monkeypatch):
    alone = [load_track(source, 12.5, cache=False).points for source in signing]
    assert np.isfinite(alone[0][:, skeleton.HANDS]).any()
    for cores in (1, 2):
        monkeypatch.setattr(ranks, "cores", lambda cores=cores: cores)
        tracks = list(load_tracks(signing[::-1], 12.5, cache=False))
        assert_array_equal([track.points for track in tracks[::-1]], alone)


def test_a_clip_gives_what_one_picture_at_a_time_does(signing):
    pictures = list(read_frames(replace(signing[0], end_s=1.2), 12.5))
    pictures[4:6] = [np.zeros_like(pictures[0])] * 2  # The signer is lost, and found again.
    tracker = Tracker()
    expected = [tracker.track(picture, index / 12.5) for index, picture in enumerate(pictures)]
    assert [bool(frame.any()) for frame in expected] == [True] * 4 + [False] * 2 + [True] * 4
    assert_array_equal(list(holistic.find_landmarks(pictures, 12.5)), expected)


def test_points_are_pixels_of_the_crop_whatever_the_picture_size(signing, tmp_path):
    large = (Image.fromarray(p).resize((420, 520)) for p in read_frames(signing[0], 12.5))
    wide = (np.pad(np.asarray(image), ((0, 0), (500, 0), (0, 0))) for image in large)
    write_video(tmp_path / "wide.mp4", wide, 12.5)
    head = slice(0, 11)
    expected = 2 * load_track(signing[0], 12.5).points[:, head]
    cropped = load_track(Source(tmp_path / "wide.mp4", crop=Crop(500, 0, 420, 520)), 12.5)
    whole = load_track(Source(tmp_path / "wide.mp4"), 12.5)
    assert_allclose(cropped.points[:, head], expected, atol=12)
    assert_allclose(whole.points[:, head] - (500, 0), expected, atol=12)


def test_two_people_are_noted_with_a_crop_for_each(signing, tmp_path):
    pairs = zip(*(read_frames(source, 12.5) for source in signing[:2]), strict=True)
    write_video(tmp_path / "two.mp4", map(np.hstack, pairs), 12.5)
    source = Source(tmp_path / "two.mp4")
    (streamed,) = stream_track(source, 12.5)
    (note,) = load_track(source, 12.5).notes
    assert streamed.notes == cached_track(source, 12.5).notes == (note,)
    crops = map(Crop.parse, re.findall(r"--crop (\S+)", note))
    for crop, alone, left in zip(crops, signing, (0, 210), strict=False):
        track, expected = load_track(replace(source, crop=crop), 12.5), load_track(alone, 12.5)
        assert not track.notes and not expected.notes
        noses = track.points[:, 0] + (crop.x - left, 0)
        assert_allclose(noses, expected.points[:, 0], atol=8)
    assert note.count("--crop") == 2


def test_crops_part_people_in_a_grid_and_ignore_one_seen_twice():
    chests = [(300, 100), (100, 100), (105, 98), (100, 300)]
    shoulders = [np.array([[x - 30, y], [x + 30, y]], float) for x, y in chests]
    assert crops_for_each(shoulders, Crop(10, 20, 400, 400)) == [
        (10, 20, 200, 240),
        (10, 260, 200, 160),
        (210, 20, 200, 400),
    ]


def test_a_blurred_hand_is_found_at_the_second_look(corpora, monkeypatch):
    clip = read_corpus(corpora / "phoenix14t/clips.csv").clips[6]

    def hands():
        points = load_track(replace(clip.source, end_s=2), 12.5, cache=False).points
        return np.stack([points[:, skeleton.LEFT_HAND], points[:, skeleton.RIGHT_HAND]]), points

    found, points = hands()
    monkeypatch.setattr(hand, "_look_again", lambda *_: None)
    added = np.isnan(hands()[0][..., 0, 0]) & ~np.isnan(found[..., 0, 0])
    off_wrist = np.linalg.norm(found[:, :, 0] - points[:, [15, 16]].swapaxes(0, 1), axis=-1)
    assert added.sum() >= 3 and off_wrist[added].max() < 25


def test_a_hand_that_is_not_there_is_not_invented(signing):
    pictures = np.array(list(read_frames(signing[0], 12.5)))
    pictures[:, 100:] = 30
    landmarks = np.array(list(holistic.find_landmarks(pictures, 12.5)))
    assert landmarks[:, 0].any(axis=1).all()
    assert not (landmarks[:, 501:, 1] > 130).any()
