"""What `record` and `serve --collect` write, through their HTTP routes."""

import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from small_runs import TINY

import signloom
from signloom.app import corpus_folder
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError
from signloom.media.frames import probe
from signloom.models import folder
from signloom.pose.loading import load_track


@contextmanager
def client_of(server):
    with server, httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture
def record(tmp_path, blank_take):
    (tmp_path / "list.csv").write_text("Text;Gloss\nYes, please.;YES PLEASE\n=1+1;\n")

    @contextmanager
    def start(**options):
        server = signloom.record(
            tmp_path / "list.csv", tmp_path / "corpus", port=0, wait=False, **options
        )
        with client_of(server) as client:

            def take(signer="Ana", content=blank_take, **fields):
                data = {"text": "Yes, please.", "signer": signer, "agreed": "true", "end": "1"}
                return client.post("/take", data=data | fields, files={"file": ("a.mp4", content)})

            yield client, take

    return start


def rows(folder):
    return [(clip.text, clip.gloss, clip.signer) for clip in read_corpus(folder).clips]


def test_takes_outlast_a_restart_and_a_repeated_request_adds_nothing(record, tmp_path):
    with record(takes=2) as (_, take):
        first = take(start="0.5", end="1.5").json()["path"]
        assert take(start="0.5", end="1.5").json()["path"] == first
        take("  ANA ", text="=1+1", end="0.5")
    assert rows(tmp_path / "corpus") == [("Yes, please.", "YES PLEASE", "Ana"), ("=1+1", "", "Ana")]
    assert probe(read_corpus(tmp_path / "corpus").clips[0].source).duration_s == pytest.approx(1)
    with record(takes=2) as (client, _):
        [signer] = client.get("/project").json()["signers"]
        assert signer["takes"][0] == [first] and len(signer["takes"][1]) == 1
        assert client.get(f"/{first}").content == (tmp_path / "corpus" / first).read_bytes()
        for path in "clips.csv", "clips/%2e%2e/clips.csv":
            assert client.get(f"/{path}").status_code == 404


def test_a_refused_take_says_why_and_replaces_nothing(record, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_folder, "CLIPS_A_MINUTE", 1)
    with record() as (_, take):
        path = take().json()["path"]
        for fields, status, words in [
            ({"agreed": ""}, 400, "agrees"),
            ({"signer": " "}, 400, "Give a name"),
            ({"signer": "a\x1b[2J"}, 400, "Give a name"),
            ({"text": "No."}, 400, "no longer on the list"),
            ({"end": "1e9"}, 400, "within 120 seconds"),
            ({"content": b"words"}, 422, "a.mp4: "),
            ({"start": "50", "end": "51"}, 422, "no picture"),
            ({"end": "2"}, 429, "Wait a minute"),
        ]:
            response = take(replaces=path, **fields)
            assert response.status_code == status and words in response.json()["reason"]
    assert list((tmp_path / "corpus").rglob("*.mp4")) == [tmp_path / "corpus" / path]


def test_a_removed_signer_leaves_no_video_name_or_cached_pose(record, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNLOOM_CACHE", str(tmp_path / "cache"))
    folder, poses = tmp_path / "corpus", tmp_path / "cache" / "poses"
    with record() as (client, take):
        path = take("../../Ana", end="0.2").json()["path"]
        take("Ben", end="0.3")
        (folder / path).with_name(f"{'0' * 16}.mp4").write_bytes(b"left by a crash")
        ana, ben = read_corpus(folder).clips
        load_track(ben.source, 12.5)
        bens = set(poses.iterdir())
        for fps in 12.5, 25:
            load_track(ana.source, fps)
        assert len(list(poses.iterdir())) == 3
        client.post("/remove-signer", data={"name": "../../ana"}).raise_for_status()
    assert set(poses.iterdir()) == bens and list(tmp_path.rglob("*.mp4")) == [ben.source.path]
    assert "Ana" not in (folder / "clips.csv").read_text()


def test_a_table_of_ones_own_is_changed_only_on_request_and_keeps_all_it_has(record, tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    (folder / "own.mp4").write_bytes(b"mine")
    (folder / "clips.csv").write_text("path;text;signer;note\nown.mp4;Hi.;Cy;keep me\n")
    with pytest.raises(UsageError, match="--overwrite"), record():
        pass
    with record(overwrite=True) as (client, take):
        take().raise_for_status()
        assert rows(folder) == [("Hi.", "", "Cy"), ("Yes, please.", "YES PLEASE", "Ana")]
        assert "keep me" in (folder / "clips.csv").read_text()
        client.post("/remove-signer", data={"name": "Cy"}).raise_for_status()
    assert (folder / "own.mp4").read_bytes() == b"mine"


def test_recording_starts_without_torch(tmp_path):
    (tmp_path / "list.txt").write_text("Hello.\n")
    start = "signloom.record('list.txt', 'corpus', port=0, wait=False)"
    script = f"import sys, signloom; {start}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_an_empty_list_is_refused_before_anything_is_written(tmp_path):
    (tmp_path / "list.txt").write_text("\n")
    with pytest.raises(SignloomError, match="no sentence"):
        signloom.record(tmp_path / "list.txt", tmp_path / "corpus", port=0)
    assert not (tmp_path / "corpus").exists()


def test_nothing_is_collected_without_the_option_or_without_consent(
    client, toy_model, poses, tmp_path
):
    clip = {"file": ("a.pose", poses[0].read_bytes())}
    fields = {"text": "Hello.", "agreed": "true"}
    assert client.post("/keep", data=fields, files=clip).is_client_error
    server = signloom.serve(toy_model, collect=tmp_path / "kept", port=0, wait=False)
    with client_of(server) as collecting:
        for missing in fields:
            response = collecting.post("/keep", data=fields | {missing: ""}, files=clip)
            assert response.status_code == 400
        assert not (tmp_path / "kept").exists()
        collecting.post("/keep", data=fields | {"start": "0.4", "end": "1.2"}, files=clip)
    [kept] = read_corpus(tmp_path / "kept").clips
    assert load_track(kept.source, 12.5).duration_s == pytest.approx(0.8)


def test_phrases_apply_and_lend_their_glosses_to_a_correction(toy_model, poses, tmp_path):
    right, other = (signloom.load(toy_model).translate(path).text for path in poses[:2])
    (tmp_path / "list.txt").write_text(f"{right.upper()}\tA B\n{other}\n\tONLY GLOSSES\n")
    server = signloom.serve(
        toy_model, phrases=tmp_path / "list.txt", collect=tmp_path / "kept", port=0, wait=False
    )
    clip = {"file": ("a.pose", poses[0].read_bytes())}
    with client_of(server) as client:
        assert client.get("/model").json()["phrases"] == [right.upper(), other, "ONLY GLOSSES"]
        assert client.post("/translate", files=clip).json()[0]["text"] == right.upper()
        client.post("/keep", data={"text": right, "agreed": "true"}, files=clip)
        empty = client.post("/keep", data={"text": " ", "agreed": "true"}, files=clip)
        assert empty.json() == {"reason": "Write the sentence that was signed."}
    assert rows(tmp_path / "kept") == [(right, "A B", "visitor")]


def test_a_recogniser_keeps_a_correction_as_glosses_and_learns_from_it(toy_corpus, poses, tmp_path):
    brief = TINY | {"task": "recognise", "members": 1, "recombination.share": 0}
    model = signloom.train(toy_corpus, tmp_path / "model", overrides=brief).folder
    (tmp_path / "list.txt").write_text("The cat wants the ball.\tCAT BALL WANT\n")
    server = signloom.serve(
        model, phrases=tmp_path / "list.txt", collect=tmp_path / "kept", port=0, wait=False
    )
    with client_of(server) as client:
        for path, text in zip(poses, ["The cat wants the ball.", "DOG CUP WANT"], strict=False):
            clip = {"file": ("a.pose", path.read_bytes())}
            assert client.post("/reading", files=clip).is_success
            client.post("/keep", data={"text": text, "agreed": "true"}, files=clip)
    assert rows(tmp_path / "kept") == [
        ("", "CAT BALL WANT", "visitor"),
        ("", "DOG CUP WANT", "visitor"),
    ]
    taught = signloom.train(
        tmp_path / "kept", tmp_path / "taught", from_model=model, overrides={"steps": 2}
    )
    assert folder.load_settings(taught.folder).output == "glosses"
