"""Why a file does not open as a video. FFmpeg only says that the data is invalid."""

import re
from pathlib import Path

_DAMAGED = "the video is damaged or cut short. Copy or export it again."
_PICTURE = "this is one picture, not a video. Give a video, or a folder of numbered frames."
_CAUSES = {
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0": _PICTURE,
    rb"....ftyp(hei[cx]|mif1|avif)": _PICTURE,
    rb"....(ftyp|moov|mdat|wide|free)": "the video is cut short: its index is missing, as when a "
    "recording or a copy is interrupted. Copy or export it again.",
    rb"\x1a\x45\xdf\xa3|RIFF....AVI |FLV\x01|OggS|\0\0\x01\xba|G.{187}G": _DAMAGED,
    rb"(\xef\xbb\xbf)?(#EXTM3U|ffconcat)|.*<MPD": "this is a playlist. Give the video file itself.",
    rb"version https://git-lfs": "this is a Git LFS pointer. Fetch the video with `git lfs pull`.",
    rb"(?i:.*<html)": "this is a web page, not a video. Download the video again.",
    rb"\xff\xfe|\xfe\xff|[^\0-\x08\x0e-\x1f]+\Z": "this is a text file, not a video.",
}
"""Each pattern is matched against the first bytes of the file."""


def why_no_video(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(1024)
    causes = (cause for pattern, cause in _CAUSES.items() if re.match(pattern, start, re.DOTALL))
    return next(causes, "cannot be read as a video, as its format is unknown. Convert it to MP4.")
