"""The camera's socket, and what is made of its pictures, without a browser."""

import base64
import io
import json
import time
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import signloom
from signloom.app import camera, guard
from signloom.app.camera import Frame, Resampler
from signloom.app.framing import advice
from signloom.app.live import TOO_SLOW, LiveSession
from signloom.media.source import Source
from signloom.pose import skeleton
from signloom.pose.loading import load_track

SIZE = 512, 512


def socket_to(server, path="/camera", **keywords):
    return connect(server.url.replace("http", "ws") + path, proxy=None, open_timeout=60, **keywords)


def picture(size=(64, 64), kind="JPEG", time_s=1):
    Image.new("RGB", size).save(file := io.BytesIO(), kind)
    return json.dumps({"time_s": time_s, "jpeg": base64.b64encode(file.getvalue()).decode()})


def answer(socket, message):
    socket.send(message)
    return json.loads(socket.recv(60))


def test_only_the_page_and_local_programs_may_open_the_socket(server):
    for keywords in {"origin": "http://site.test"}, {"origin": "null"}, {"path": "/other"}:
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(server, **keywords)
    with socket_to(server, origin=server.url) as socket:
        assert answer(socket, picture())["frame"]["advice"] == "Nobody is in the picture."


def test_what_is_no_small_jpeg_ends_the_visit_with_a_sentence(server):
    wrong = "{", b"\xff", picture(kind="PNG"), picture((4000, 8)), picture(time_s=1e300)
    for message in wrong:
        with socket_to(server) as socket:
            assert "could not be read" in answer(socket, message)["refusal"]
    with socket_to(server) as socket, pytest.raises(ConnectionClosed):
        answer(socket, "x" * (camera.MAX_MESSAGE_BYTES + 1))


def test_visitors_are_limited_and_a_silent_one_loses_its_place(toy_model, monkeypatch):
    with signloom.serve(toy_model, port=0, wait=False) as server, ExitStack() as stack:
        sockets = [stack.enter_context(socket_to(server)) for _ in range(camera.VISITORS)]
        assert all("frame" in answer(socket, picture()) for socket in sockets)
        with socket_to(server) as one_more:
            assert "already in use" in json.loads(one_more.recv(60))["refusal"]
        with monkeypatch.context() as patch, pytest.raises(ConnectionClosed):
            patch.setattr(guard, "SILENCE_S", 0.1)
            answer(sockets[0], picture())
            sockets[0].recv(60)
        with socket_to(server) as one_more:
            assert "frame" in answer(one_more, picture())


def test_pictures_are_taken_no_faster_than_the_limit(server, monkeypatch):
    monkeypatch.setattr(camera, "MAX_FPS", 2)
    with socket_to(server) as socket:
        answer(socket, picture())  # The first starts the networks.
        started = time.monotonic()
        for _ in range(4):
            socket.send(picture())
        assert all("frame" in json.loads(socket.recv(60)) for _ in range(4))
        assert time.monotonic() - started >= 3 / camera.MAX_FPS


def test_a_picture_that_is_a_little_early_gives_its_pose_at_once():
    resampler, pose = Resampler(10), np.zeros((1, 2), np.float32)
    added = [resampler.add(Frame(at, pose + at, SIZE)) for at in (5, 5.07, 5.18, 5.27)]
    assert [each[:, 0, 0].tolist() for each in added[1:]] == [
        pytest.approx([at]) for at in (5.07, 5.18, 5.27)
    ]


def test_dropped_pictures_are_bridged_but_a_long_gap_is_left_empty():
    def at(time_s):
        return Frame(time_s, np.full((1, 2), time_s, np.float32), SIZE)

    resampler = Resampler(10)
    poses = [resampler.add(at(time_s))[:, 0, 0] for time_s in (5, 5.03, 5.42, 5.5, 3600)]
    assert np.concatenate(poses[:4]) == pytest.approx([5, 5.1, 5.2, 5.3, 5.4, 5.5])
    assert np.isnan(poses[4][:-1]).all() and len(poses[4]) == 21


@pytest.fixture(scope="module")
def live(toy_model, poses):
    """What the page is sent for three sentences with rests between them, and what is right."""
    translator = signloom.load(toy_model)
    tracks = [load_track(Source(path), 25).points for path in poses[:3]]
    points = np.concatenate([part for track in tracks for part in (track, track[[-1] * 50])])

    def run(every):
        sent = []
        frames = [Frame(100 + index / 25, pose, SIZE) for index, pose in enumerate(points)]
        LiveSession(translator, lambda **message: sent.append(message), True).run(frames[::every])
        return sent

    return run, [translator.translate(path).text for path in poses[:3]]


def test_each_sentence_comes_within_a_second_of_its_end_with_its_poses(live, toy_model, tmp_path):
    run, expected = live
    sent = run(every=2)
    places = [place for place, message in enumerate(sent) if "cue" in message]
    assert [sent[place]["cue"]["text"] for place in places] == expected
    for place in places:
        cue = sent[place]["cue"]
        assert 0 < sent[place - 1]["frame"]["time_s"] - 100 - cue["end_s"] < 0.8
        (tmp_path / "kept.pose").write_bytes(base64.b64decode(sent[place]["pose_file"]))
        assert signloom.load(toy_model).translate(tmp_path / "kept.pose").text == cue["text"]


def test_a_sentence_from_too_few_pictures_is_doubtful(live):
    run, _ = live
    for every, slow in (3, False), (8, True):
        reasons = [message["cue"]["reason"] for message in run(every) if "cue" in message]
        assert reasons and all((reason == TOO_SLOW) == slow for reason in reasons)


def moved(points, part, by):
    points = points.copy()
    points[part] += by
    return points


def test_advice_names_the_part_that_is_lost_but_leaves_a_resting_hand_alone(poses):
    points = load_track(Source(poses[0]), 25).points[0]
    wrists, shoulders = skeleton.body_pair("WRIST"), points[skeleton.SHOULDERS]
    for wrist, shoulder, hand in zip(
        wrists, shoulders, (skeleton.LEFT_HAND, skeleton.RIGHT_HAND), strict=True
    ):
        points[wrist] = points[hand] = shoulder
    size = tuple(np.nanmax(points, axis=0) + 1)
    assert advice(points, size) is None
    for part, by, words in [
        (slice(None), np.nan, "Nobody"),
        (skeleton.FACE, np.nan, "face is not found"),
        (skeleton.FACE, (0, -1000), "face is leaving"),
        (skeleton.LEFT_HAND, np.nan, "left hand is not found"),
        (skeleton.RIGHT_HAND, (-1000, 0), "right hand is leaving"),
    ]:
        assert words in advice(moved(points, part, by), size)
    one_resting = moved(moved(points, wrists[0], (0, 1000)), skeleton.LEFT_HAND, np.nan)
    assert advice(one_resting, size) is None
    both_resting = moved(moved(points, wrists, (0, 1000)), skeleton.HANDS, np.nan)
    assert advice(both_resting, size) == "Your hands are not in the picture."
