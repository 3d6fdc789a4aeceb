"""Real video: against pose-format, with the model loaded, and at ten times the length."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from statistics import fmean

import table
from measure import BIN, SIGNLOOM, command, empty_cache, python, verb

import signloom
from signloom import ranks

PEER = Path(__file__).resolve().parents[2] / ".tools/pose-format"
PEER_NEEDS = "pose-format==0.15.0", "mediapipe==0.10.21", "simple-video-utils==0.9.2", "av<19"


def run(inputs):
    if not inputs.videos:
        return
    _against_pose_format(inputs)
    cost = python(partial(_loaded, inputs.model, inputs.videos[0]), calls=3)
    table.row("Translating a video with the model loaded", "the first video", "Python", cost)
    for seconds in inputs.sizes(3):
        video = _looped(inputs.videos[0], seconds, inputs.folder)
        size, file = f"{seconds} s", inputs.folder / "video.srt"
        verb("`extract`, one video", size, "extract", video, output=inputs.folder / "extracted")
        case = "`translate --subtitles`, one video"
        verb(case, size, "translate", inputs.model, video, subtitles=file)


def _against_pose_format(inputs):
    """Ours runs before the peer and after it, so that a drift in the machine's speed cancels."""
    program, folder = _install_pose_format(), inputs.folder / "videos"
    folder.mkdir()
    copies = [shutil.copy(video, folder) for video in inputs.videos]
    before = command(*SIGNLOOM, "extract", *copies, "-o", inputs.folder / "before")
    options = "--format=mediapipe", f"--directory={folder}", f"--num-workers={ranks.cores()}"
    peer = command(program, *options)
    after = command(*SIGNLOOM, "extract", *copies, "-o", inputs.folder / "after")
    ours = before._make(map(fmean, zip(before, after, strict=True)))
    table.row("Poses from videos", f"{len(copies)} videos", "command line", ours)
    table.row("Poses from videos", f"{len(copies)} videos", "pose-format", peer)
    wall, cpu = peer.seconds / ours.seconds, peer.cpu_seconds / ours.cpu_seconds
    figure = f"{wall:.2f}× ({cpu:.2f}× in CPU time)"
    table.goal("Videos to poses: pose-format's time over ours", figure, "3× or more")


def _install_pose_format():
    """MediaPipe's last release with Holistic stops at Python 3.12, so it gets its own."""
    if not (PEER / "bin/videos_to_poses").exists():
        subprocess.run([BIN / "uv", "venv", "-q", "--clear", "--python=3.12", PEER], check=True)
        subprocess.run([BIN / "uv", "pip", "install", "-q", "-p", PEER, *PEER_NEEDS], check=True)
    return PEER / "bin/videos_to_poses"


def _loaded(model, video):
    translator = signloom.load(model)

    def translate():
        empty_cache()
        translator.translate(video)

    return translate


def _looped(video, seconds, folder):
    path = folder / f"looped-{seconds}{video.suffix}"
    loop = "-stream_loop", "-1", "-i", video.absolute(), "-t", str(seconds)
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *loop, "-c", "copy", path], check=True)
    return path
