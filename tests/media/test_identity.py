import os

import pytest

from signloom.media import identity
from signloom.media.source import Crop, Source


@pytest.fixture
def hashed(monkeypatch):
    """The files that have been read."""
    paths, file_hash = [], identity.file_hash
    monkeypatch.setattr(identity, "file_hash", lambda path: paths.append(path) or file_hash(path))
    return paths


def set_clock(monkeypatch, file, after_s):
    now_ns = file.stat().st_ctime_ns + after_s * 10**9
    monkeypatch.setattr(identity.time, "time_ns", lambda: now_ns)


def test_fingerprint_follows_content_and_span_not_name(tmp_path):
    one, other = tmp_path / "a.mp4", tmp_path / "b.mp4"
    for path in (one, other):
        path.write_bytes(bytes(1 << 20))
    before = identity.fingerprint(Source(one))
    assert before == identity.fingerprint(Source(other))
    parts = [Source(one, 1), Source(one, None, 1), Source(one, crop=Crop(0, 0, 1, 1))]
    assert len({before, *map(identity.fingerprint, parts)}) == 4


def test_a_file_rewritten_within_one_tick_of_its_clock_is_hashed_again(tmp_path, monkeypatch):
    (video := tmp_path / "a.mp4").write_bytes(bytes(1 << 20))
    version = identity.file_version(video)
    monkeypatch.setattr(identity, "file_version", lambda _: version)
    set_clock(monkeypatch, video, after_s=1)
    before = identity.fingerprint(Source(video))
    video.write_bytes(b"x" * (1 << 20))
    assert identity.fingerprint(Source(video)) != before


@pytest.mark.parametrize("age_s", [60, -3600], ids=["old", "dated by a fast clock"])
def test_the_spans_of_a_video_hash_it_once(tmp_path, monkeypatch, hashed, age_s):
    (video := tmp_path / "a.mp4").write_bytes(bytes(1 << 20))
    set_clock(monkeypatch, video, age_s)
    assert len({identity.fingerprint(Source(video, start_s)) for start_s in range(3)}) == 3
    assert hashed == [video]


def test_a_large_folder_is_hashed_once_and_again_when_a_frame_changes(
    tmp_path, monkeypatch, hashed
):
    for name in ("1.png", "2.png"):
        (tmp_path / name).write_bytes(name.encode() * 200_000)
    source = Source(tmp_path)
    set_clock(monkeypatch, tmp_path / "2.png", after_s=0)
    fresh = identity.fingerprint(source)
    hashed.clear()
    set_clock(monkeypatch, tmp_path / "2.png", after_s=600)
    assert identity.fingerprint(source) == identity.fingerprint(source) == fresh
    assert len(hashed) == 2

    before = (tmp_path / "2.png").stat()
    (tmp_path / "new").write_bytes(b"other" * 200_000)
    os.utime(tmp_path / "new", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "new").replace(tmp_path / "2.png")
    assert identity.fingerprint(source) != fresh


def test_a_folder_of_arrays_is_known_by_them_whatever_lies_beside_them(tmp_path):
    for name in ("1.npy", "2.npy", "about.json", "thumbnail.png"):
        (tmp_path / name).write_bytes(name.encode())
    before = identity.fingerprint(Source(tmp_path))
    (tmp_path / "2.npy").write_bytes(b"other")
    assert identity.fingerprint(Source(tmp_path)) != before


def test_a_cache_that_cannot_be_written_changes_nothing(tmp_path, monkeypatch):
    (video := tmp_path / "a.mp4").write_bytes(bytes(1 << 20))
    set_clock(monkeypatch, video, after_s=60)
    wanted = identity.fingerprint(Source(video))
    monkeypatch.setenv("SIGNLOOM_CACHE", str(video / "cache"))
    assert identity.fingerprint(Source(video)) == wanted
