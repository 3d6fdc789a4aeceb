"""Videos to poses, against pose-format on all cores."""

import shutil
import subprocess
from pathlib import Path
from statistics import fmean

import table
from measure import BIN, SIGNLOOM, command

from signloom import ranks

PEER = Path(__file__).resolve().parents[2] / ".tools/pose-format"
PEER_NEEDS = "pose-format==0.15.0", "mediapipe==0.10.21", "simple-video-utils==0.9.2", "av<19"


def run(inputs):
    """Ours runs before the peer and after it, so that a drift in the machine's speed cancels."""
    if not inputs.videos:
        return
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
