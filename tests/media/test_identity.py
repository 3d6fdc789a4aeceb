import os

from signloom.media import identity
from signloom.media.source import Source


def test_a_large_folder_is_hashed_once_and_again_when_a_frame_changes(tmp_path, monkeypatch):
    for name in ("1.png", "2.png"):
        (tmp_path / name).write_bytes(name.encode() * 200_000)
    source, hashed, file_hash = Source(tmp_path), [], identity.file_hash
    fresh = identity.fingerprint(source)
    monkeypatch.setattr(identity, "CLOCK_TICK_NS", -(10**9))
    monkeypatch.setattr(identity, "file_hash", lambda path: hashed.append(path) or file_hash(path))
    assert identity.fingerprint(source) == identity.fingerprint(source) == fresh
    assert len(hashed) == 2

    before = (tmp_path / "2.png").stat()
    (tmp_path / "new").write_bytes(b"other" * 200_000)
    os.utime(tmp_path / "new", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "new").replace(tmp_path / "2.png")
    assert identity.fingerprint(source) != fresh
