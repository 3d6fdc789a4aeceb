"""From a path as it was typed, on any system, to the file on this one."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".mts", ".m2ts"),
    *(".ts", ".3gp", ".flv", ".ogv", ".mxf", ".dv"),
)
PLAYLIST_SUFFIXES = (".m3u", ".m3u8", ".mpd", ".pls", ".xspf", ".ffconcat", ".sdp")
NOT_UTF8 = re.compile("[\ud800-\udfff]")
"""What Python makes of such bytes in a file's name."""
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]+://|//")


def posix(typed: str) -> str:
    return typed.replace("\\", "/")


class MediaFinder:
    """Finds media from one folder. Each folder that it looks in is listed at most once."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder.resolve())
        self._listings: dict[str, dict[str, list[str]]] = {}

    def find(self, typed: str) -> Path:
        """The absolute path, whether or not it exists. Raises ValueError for what is no file."""
        name = posix(typed)
        if _ADDRESS.match(name) or name.lower().endswith(PLAYLIST_SUFFIXES):
            raise ValueError(
                f"{typed!r} is a network address or a playlist; give a file on this machine"
            )
        if "\0" in name:
            raise ValueError(f"{typed!r} is not a path")
        path = os.path.normpath(os.path.join(self._folder, name))  # noqa: PTH118 (pathlib is slow)
        return Path(self._respell(path))

    def videos_named(self, stem: str) -> list[Path]:
        """Those in the folder itself, in any letter case."""
        listing = self._listing(self._folder)
        names = [name for end in VIDEO_SUFFIXES for name in listing.get(folded(stem) + end, [])]
        return [Path(self._folder, name) for name in sorted(names)]

    def _respell(self, path: str) -> str:
        """Take the one name there that differs only in letter case or in the coding of accents."""
        folder, name = os.path.split(path)
        if not name or os.path.lexists(path):
            return path
        folder = self._respell(folder)
        matches = self._listing(folder).get(folded(name), [])
        return os.path.join(folder, matches[0] if len(matches) == 1 else name)  # noqa: PTH118

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError):
                for entry in Path(folder).iterdir():
                    listing.setdefault(folded(entry.name), []).append(entry.name)
        return self._listings[folder]


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
