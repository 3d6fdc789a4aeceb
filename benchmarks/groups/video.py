"""Real video: against pose-format, against MediaPipe alone, and at ten times the length."""

import shutil
import subprocess
from statistics import fmean, median

import table
from measure import command, empty_cache, middle, timed, verb

import signloom
from signloom import ranks
from signloom.media.frames import read_frames
from signloom.media.source import Source

PAIRS = 5


def run(inputs):
    if not inputs.videos:
        return
    _against_pose_format(inputs)
    _against_mediapipe(signloom.load(inputs.model), inputs.videos[0])
    for seconds in inputs.sizes(3):
        video = _looped(inputs.videos[0], seconds, inputs.folder)
        size, file = f"{seconds} s", inputs.folder / "video.srt"
        verb("`extract`, one video", size, "extract", video, output=inputs.folder / "extracted")
        case = "`translate --subtitles`, one video"
        verb(case, size, "translate", inputs.model, video, subtitles=file)


def _against_pose_format(inputs):
    """Ours runs before the peer and after it, so that a drift in the machine's speed cancels."""
    folder = inputs.folder / "videos"
    folder.mkdir()
    copies = [shutil.copy(video, folder) for video in inputs.videos]
    before = command("signloom", "extract", *copies, "-o", inputs.folder / "before")
    options = "--format=mediapipe", f"--directory={folder}", f"--num-workers={ranks.cores()}"
    peer = command("videos_to_poses", *options)
    after = command("signloom", "extract", *copies, "-o", inputs.folder / "after")
    ours = before._make(map(fmean, zip(before, after, strict=True)))
    table.row("Poses from videos", f"{len(copies)} videos", "command line", ours)
    table.row("Poses from videos", f"{len(copies)} videos", "pose-format", peer)
    _goal("Videos to poses: pose-format's time over ours", [(peer, ours)], "2× or more")


def _against_mediapipe(translator, video):
    """The two take turns. MediaPipe is handed the frames that we use, already decoded."""
    from mediapipe.python.solutions.holistic import Holistic

    frames = list(read_frames(Source(video), translator.pose_fps))
    with Holistic() as holistic:

        def pair():
            empty_cache()
            ours = timed(lambda: translator.translate(video))
            return ours, timed(lambda: [holistic.process(frame) for frame in frames])

        _warm_up, *pairs = (pair() for _ in range(1 + PAIRS))
    case, size = "One video with the model loaded", f"{len(frames) / translator.pose_fps:.0f} s"
    for interface, *costs in zip(("Python", "MediaPipe alone"), *pairs, strict=True):
        table.row(case, size, interface, middle(costs))
    _goal("Translating one video: our time over MediaPipe's", pairs, "at most 1.15×")


def _goal(name, pairs, aim):
    wall = median(one.seconds / other.seconds for one, other in pairs)
    cpu = median(one.cpu_seconds / other.cpu_seconds for one, other in pairs)
    table.goal(name, f"{wall:.2f}× ({cpu:.2f}× in CPU time)", aim)


def _looped(video, seconds, folder):
    path = folder / f"looped-{seconds}{video.suffix}"
    loop = "-stream_loop", "-1", "-i", video.absolute(), "-t", str(seconds)
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *loop, "-c", "copy", path], check=True)
    return path
