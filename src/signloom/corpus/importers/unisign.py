"""Uni-Sign's files (Li et al. 2025): pickled labels, and a pickle of RTMPose points a clip."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.corpus.clip import SplitName
from signloom.corpus.importers import records
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.pickles import read_pickle
from signloom.corpus.importers.records import Record
from signloom.corpus.importers.search import SPLIT_WORD, MediaIndex, split_files
from signloom.errors import SignloomError

LABELS = rf"labels.*[._-]{SPLIT_WORD}(\.gz|\.pkl)?|CSL_News_Labels\.json"
NEWS_TRAINING_SHARE = 0.99


def read(
    source: Path,
    builder: CorpusBuilder,
    *,
    match: str | None = None,
    media: str | Path | None = None,
    layout: str | None = None,
    fps: float | None = None,
) -> None:
    """`media` is the folder of the pose pickles, and `layout` can give the picture's shape."""
    # A clone of Uni-Sign has the labels of every corpus, and the poses of those that were fetched.
    files = split_files(
        source, builder, LABELS, "labels.train", match, lambda path: _own_poses(path).is_dir()
    )
    first = builder.files[0]
    if media is None:
        nearby = source if source.is_dir() else first.parent
        media = _own_poses(first) if _own_poses(first).is_dir() else nearby
    poses = MediaIndex(Path(media), r".*\.pkl")
    if not poses:
        raise SignloomError(
            f"{media} holds no pose files (.pkl), which Uni-Sign keeps in "
            f"dataset/{first.parent.name}/pose_format. Name their folder with --media."
        )
    layout = layout or records.WHOLEBODY
    splits: list[SplitName | None]
    for split, path in files.items():
        if path.suffix.lower() == ".json":
            clips = _news_labels(path)
            training = int(len(clips) * NEWS_TRAINING_SHARE)
            splits = ["train" if index < training else "test" for index in range(len(clips))]
        else:
            clips = records.read_records(path)
            records.require(path, clips, "video_path")
            splits = [split] * len(clips)
        points_of = partial(_points, poses, split)
        records.add_records(builder, path, clips, splits, points_of, layout, fps)


def _own_poses(labels: Path) -> Path:
    """dataset/CSL_Daily/pose_format for data/CSL_Daily/labels.train."""
    return labels.parent.parent.parent / "dataset" / labels.parent.name / "pose_format"


def _news_labels(path: Path) -> list[Record]:
    try:
        clips = records.records_in(path, json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise SignloomError(f"{path} is not JSON ({error}). Get it again.") from None
    records.require(path, clips, "pose")
    return [clip | {"name": clip.get("video"), "video_path": clip.get("pose")} for clip in clips]


def _points(poses: MediaIndex, split: SplitName | None, clip: Record) -> NDArray[Any]:
    """(frames, 133, x y score), with x and y as the file has them: fractions of the picture."""
    name = records.words(clip, "video_path").removesuffix(".mp4").removesuffix(".pkl") + ".pkl"
    if (path := poses.find(name, split)) is None:
        raise ValueError(f"there is no {name} in {poses.folder}")
    pose = read_pickle(path)
    for key in ("keypoints", "scores"):
        if not isinstance(pose, dict) or not isinstance(pose.get(key), list | tuple | np.ndarray):
            raise ValueError(f"{path} has no {key!r}")
    try:
        frames = list(zip(pose["keypoints"], pose["scores"], strict=True))
        points = np.zeros((len(frames), 133, 3), np.float32)
        for frame, (people, scores) in zip(points, frames, strict=True):
            if len(people):  # Uni-Sign takes the first person.
                frame[:, :2] = np.reshape(people, (-1, 133, np.shape(people)[-1]))[0]
                frame[:, 2] = np.reshape(scores, (-1, 133))[0]
        points = points[pose.get("start") : pose.get("end")]
    except ValueError, TypeError, IndexError:
        raise ValueError(f"{path} does not have 133 points and scores in each frame") from None
    return records.wholebody_points(points, "keypoints")
