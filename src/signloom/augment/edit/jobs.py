"""The clips to edit, and what must be known of each before the painting starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from signloom.augment import mask
from signloom.augment.edit.settings import EditSettings
from signloom.corpus.clip import Clip, Problem
from signloom.errors import ClipError, SignloomError
from signloom.media.frames import probe, read_frames
from signloom.media.identity import fingerprint
from signloom.media.info import frame_count
from signloom.media.source import Source
from signloom.pose.readers import is_pose_source
from signloom.progress import say


@dataclass(frozen=True)
class Job:
    clip: Clip
    key: str
    """Names the content of the clip, and so its files in the folder."""
    frames: int


def jobs_for(clips: Sequence[Clip], fps: float) -> tuple[list[Job], list[Problem]]:
    jobs, problems = {}, []
    for clip in clips:
        try:
            if is_pose_source(clip.source):
                raise ClipError(f"{clip.source.path} holds keypoints, and `edit` needs video.")
            duration_s = probe(clip.source).duration_s
            frames = (
                frame_count(duration_s, fps) if duration_s else _decoded_frames(clip.source, fps)
            )
            key = fingerprint(clip.source)
            jobs[key] = Job(clip, key, frames)
        except ClipError as error:
            problems.append(Problem(clip.line, f"{clip.id}: {error}"))
    if problems and not jobs:
        raise SignloomError(f"No training clip can be edited. First, {problems[0]}")
    return list(jobs.values()), problems


def _decoded_frames(source: Source, fps: float) -> int:
    return sum(1 for _ in read_frames(source, fps, 16))


def protected_boxes(
    jobs: list[Job], settings: EditSettings, clips: int
) -> list[mask.Boxes | ClipError]:
    """All are found first, so that clips with no keypoints are known before the long part."""
    sources = [job.clip.source for job in jobs]
    boxes = list(mask.clip_boxes(sources, settings.fps, settings.protect))
    found = zip(jobs, boxes, strict=True)
    if faults := [f"{job.clip.id}: {each}" for job, each in found if isinstance(each, ClipError)]:
        message = (
            f"{len(faults)} of {clips} clips have no keypoints, and cannot be edited. "
            f"First, {faults[0]} {mask.NO_KEYPOINTS_ADVICE}"
        )
        if 2 * len(faults) > clips:
            raise SignloomError(message)
        say(message)
    return boxes
