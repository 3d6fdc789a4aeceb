import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest

import signloom
from signloom.app import guard, translating, uploads
from signloom.cli.main import app
from signloom.errors import SignloomError, UsageError
from signloom.media.source import Source
from signloom.media.writing import write_video
from signloom.pose import skeleton
from signloom.pose.layouts import LAYOUTS
from signloom.pose.loading import load_track
from signloom.pose.track import Track
from signloom.translation.confidence import UNCALIBRATED
from signloom.translation.result import Translation
from signloom.translation.translator import Translator


@pytest.fixture(scope="module")
def translator(toy_model):
    return signloom.load(toy_model)


@pytest.fixture(autouse=True)
def the_next_request_works_and_nothing_is_kept(server, client, poses, eventually):
    yield
    eventually(lambda: not any(server.uploads.iterdir()))
    assert send(client, poses[0]).status_code == 200
    assert not any(server.uploads.iterdir())


def send(client, path, name=None, **keywords):
    return client.post(
        "/translate", files={"file": (name or path.name, path.read_bytes())}, **keywords
    )


def reason(response, status):
    assert response.status_code == status
    [result] = response.json()
    assert result["text"] is None
    return result["reason"]


def as_json(translation, name):
    return [json.loads(json.dumps(translation.as_dict())) | {"input": name}]


def blank_video(path, frames=5):
    write_video(path, np.zeros((frames, 64, 64, 3), np.uint8), 12.5)
    return path


def half_an_upload(url):
    connection = socket.create_connection(("127.0.0.1", urlsplit(url).port))
    connection.sendall(
        b"POST /translate HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9999\r\n"
        b"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\n"
    )
    return connection


def test_the_answer_is_what_translate_prints(client, toy_model, poses, capsys):
    app(["translate", str(toy_model), str(poses[0]), "--json"], standalone_mode=False)
    [printed] = json.loads(capsys.readouterr().out)
    assert printed["text"]
    assert send(client, poses[0]).json() == [printed | {"input": poses[0].name}]


def test_eight_clients_each_get_their_own_ten_answers(client, translator, poses):
    translations = ((translator.translate(clip), clip) for clip in poses)
    unlike = {json.dumps(as_json(each, "same.pose")): clip for each, clip in translations}
    expected, clips = list(map(json.loads, unlike))[:80], list(unlike.values())
    assert len(expected) == 80

    def send_ten(first):
        return [send(client, clip, "same.pose").json() for clip in clips[first : first + 10]]

    with ThreadPoolExecutor(8) as pool:
        answers = [answer for ten in pool.map(send_ten, range(0, 80, 10)) for answer in ten]
    assert answers == expected


def test_a_full_queue_says_busy_and_the_waiting_are_answered(
    server, client, poses, monkeypatch, eventually
):
    go_on, translate_track = threading.Event(), Translator.translate_track
    monkeypatch.setattr(
        Translator, "translate_track", lambda *a, **k: go_on.wait(60) and translate_track(*a, **k)
    )
    with ThreadPoolExecutor(uploads.PLACES) as pool:
        waiting = [pool.submit(send, client, clip) for clip in poses[: uploads.PLACES]]
        eventually(lambda: len(list(server.uploads.iterdir())) == uploads.PLACES)
        refused = send(client, poses[0])
        go_on.set()
    assert "busy" in reason(refused, 503) and refused.headers["retry-after"] == "1"
    assert [request.result().status_code for request in waiting] == [200] * uploads.PLACES


def test_options_reach_the_reader(client, translator, poses, tmp_path):
    points = load_track(Source(poses[0]), 10).points
    rows = [skeleton.INDEX.get(name, 0) for name in LAYOUTS["holistic-543"].names]
    np.save(array := tmp_path / "a.npy", points[:, rows])
    given = send(client, array, data={"layout": "holistic-543", "fps": "10", "crop": ""}).json()
    assert given == as_json(translator.translate(array, layout="holistic-543", fps=10), "a.npy")
    assert given[0]["text"] and given != send(client, array, data={"layout": "holistic-543"}).json()
    video = blank_video(tmp_path / "v.mp4")
    assert "0,0,99,99 does not fit" in reason(send(client, video, data={"crop": "0, 0,99,99"}), 422)
    for field, value in {"crop": "1,2", "fps": "nan", "cut": "perhaps", "path": "x"}.items():
        why = reason(send(client, array, data={field: value}), 400)
        assert field in why and not re.search("Value error|Input should|In the options", why)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.mp4", b"", "the file is empty"),
        ("Grüße 手話.MP4", b"just some text", "not a video"),
        ("no-suffix", b"just some text", "not a video"),
        ("x" * 500 + "." + "y" * 500, b"just some text", "not a video"),
        ("a.pose", b"just some text", "pose"),
        ("a.npy", b"just some text", "cannot be read as an array"),
    ],
    ids=range(6),
)
def test_an_unreadable_file_is_named_with_its_cause(server, client, name, content, cause):
    why = reason(client.post("/translate", files={"file": (name, content)}), 422)
    assert why.startswith(name) and cause in why and server.uploads.name not in why


def test_a_video_of_nobody_gives_no_sentence_and_leaves_no_poses(client, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNLOOM_CACHE", str(tmp_path / "cache"))
    assert "Nobody" in reason(send(client, blank_video(tmp_path / "v.mp4")), 422)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_the_page_gets_no_flag_and_no_note_on_calibration(client, poses, monkeypatch):
    notes = "Choose with --crop.", UNCALIBRATED
    result = Translation("", None, reason="Use --crop.", notes=notes)
    with monkeypatch.context() as patch:
        patch.setattr(Translator, "translate_track", lambda *_, **__: result)
        reading = client.post("/reading", files={"file": ("a.pose", poses[0].read_bytes())}).json()
        assert send(client, poses[0]).json()[0]["notes"] == list(notes)
    assert reading["notes"] == ["Choose with the option “Crop”."]
    assert reading["reason"] == "Use the option “Crop”."


def test_a_long_clip_is_refused(client, poses, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(translating, "LONGEST_S", 0.6)
        assert "up to 0.01 minutes" in reason(send(client, poses[0]), 422)


def test_a_large_upload_is_refused_whether_or_not_it_states_its_length(client):
    request = client.build_request("POST", "/translate", files={"file": ("a.mp4", bytes(3 << 20))})
    body, kind = request.read(), {"content-type": request.headers["content-type"]}
    for content in (body, iter([body])):
        assert "limit of 2 MB" in reason(
            client.post("/translate", content=content, headers=kind), 413
        )


def test_a_wrong_call_says_how_to_call(client):
    for call in (
        {"json": {}},
        {"data": {"file": "clip.mp4"}},
        {"files": {"video": ("a.mp4", b"a")}},
        {"files": [("file", ("a.mp4", b"a"))] * 2},
        {"content": b"a", "headers": {"content-type": "multipart/form-data; boundary=b"}},
    ):
        assert "curl -F file=@" in reason(client.post("/translate", **call), 400)
    assert "POST" in reason(client.get("/translate"), 405)


def test_abandoned_uploads_give_back_their_places(server, client, monkeypatch, eventually):
    with half_an_upload(server.url):
        eventually(lambda: any(server.uploads.iterdir()))
    with monkeypatch.context() as patch:
        patch.setattr(guard, "SILENCE_S", 0.1)
        with half_an_upload(server.url) as stalled:
            assert stalled.recv(100).startswith(b"HTTP/1.1 408")


def test_a_video_is_given_up_when_its_sender_has_gone(server, client, blank_take, monkeypatch):
    def endless(source, fps, cache):
        while True:
            time.sleep(0.01)
            yield Track(np.zeros((0, len(skeleton.POINTS), 2), np.float32), fps, "holistic")

    monkeypatch.setattr(translating.loading, "stream_track", endless)
    with pytest.raises(httpx.ReadTimeout):
        client.post("/translate", files={"file": ("a.mp4", blank_take)}, timeout=(60, 1, 60, 60))


def test_a_file_name_chooses_no_place_on_disk(client, poses, tmp_path):
    for name in (f"{tmp_path}/a.pose", f"../../..{tmp_path}/a.pose", r"C:\clips\a.pose"):
        assert send(client, poses[0], name).json()[0]["input"] == "a.pose"
    assert not any(tmp_path.iterdir())


def test_other_sites_are_refused(server, client, poses):
    port = urlsplit(server.url).port
    for headers in (
        {"host": f"site.test:{port}", "origin": f"http://site.test:{port}"},
        {"host": f"localhost.site.test:{port}"},
        {"origin": "http://site.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert "other web sites" in reason(send(client, poses[0], headers=headers), 403)
        assert client.get("/", headers=headers).status_code == 403
    tunnel = {"host": "localhost:9000", "origin": "http://localhost:9000"}
    assert send(client, poses[0], headers=tunnel).status_code == 200


def test_no_file_is_read_and_no_connection_is_opened(client, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("private words")
    with socket.create_server(("127.0.0.1", 0)) as mock:
        url = f"http://127.0.0.1:{mock.getsockname()[1]}/a.mp4"
        for target in (str(secret), url):
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            response = client.post("/translate", files={"file": ("a.m3u8", playlist.encode())})
            assert "playlist" in reason(response, 422)
        for way in ("%2e%2e/" * 12, "%2f", "a" + "%2f.." * 12):
            assert client.get(f"/{way}{secret}").status_code == 404
        assert client.get("/%2e%2e/server.py").status_code == 404
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_what_cannot_start_says_why(server, toy_model, tmp_path):
    with pytest.raises(SignloomError, match="in use"):
        signloom.serve(toy_model, port=urlsplit(server.url).port)
    with pytest.raises(SignloomError, match="holds no finished model"):
        signloom.serve(tmp_path, port=0)
    with pytest.raises(UsageError, match="65535"):
        signloom.serve(toy_model, port=70000)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_command_deletes_uploads_when_it_is_ended(toy_model, tmp_path, monkeypatch, eventually):
    command = [sys.executable, "-m", "signloom", "serve", str(toy_model), "--port", "0"]
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
        unfinished = stack.enter_context(half_an_upload(url))
        eventually(lambda: any(tmp_path.glob("signloom*/*")))
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()
        assert unfinished.recv(100).startswith(b"HTTP/1.1 503")
    assert not list(tmp_path.glob("signloom*"))
