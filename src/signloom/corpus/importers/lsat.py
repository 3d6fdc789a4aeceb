"""LSA-T (Dal Bianco et al. 2022): Argentine Sign Language."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.search import TABLE_SUFFIX, annotation_files, folder_of, nearest
from signloom.corpus.split import HELD_OUT_SHARE
from signloom.files import digest
from signloom.media.source import Source
from signloom.text.tables import read_rows

FPS = 30.0


def read(source: Path, builder: CorpusBuilder, *, seed: int = 0, use_videos: bool = False) -> None:
    table = annotation_files(source, "(meta|labels)" + TABLE_SUFFIX, "meta.csv")[-1]
    rows = read_rows(table, ("id", "label", "video", "signers_amount", "infered_signer"))
    root = folder_of(source)
    if use_videos:
        videos = nearest(root, r".*\.mp4")
        locate = partial(_video, videos[0].parent if videos else root / "clips")
    else:
        files = nearest(root, r"(keypoints|joints)\.h5")
        locate = partial(_keypoints, files[-1] if files else root / "keypoints.h5")
    splits = _split_videos(Counter(row.cells["video"] for row in rows), seed)
    builder.files = [table]
    builder.add_rows(
        table,
        rows,
        lambda row: Clip(row["id"], locate(row), row["label"], split=splits[row["video"]]),
    )
    builder.notes.append(
        f"LSA-T has no official split and names no signers. This split (seed {seed}) keeps each "
        "source video on one side, but one signer can be on both."
    )


def _video(folder: Path, row: dict[str, str]) -> Source:
    return Source(folder / f"{row['id']}.mp4")


def _keypoints(file: Path, row: dict[str, str]) -> Source:
    person = row["infered_signer"]
    # The publisher infers who signs only where there are several people to choose from.
    if not person and re.fullmatch(r"[01]([.,]0+)?", row["signers_amount"]):
        person = "0"
    if not (match := re.fullmatch(r"(?:signer_)?(\d+)(?:[.,]0+)?", person, re.IGNORECASE)):
        raise ValueError(f"infered_signer {person!r} does not say who signs in {row['id']}")
    return Source(file, fps=FPS, member=f"{row['id']}.mp4/signer_{match[1]}")


def _split_videos(clip_counts: Counter[str], seed: int) -> dict[str, SplitName]:
    """Give whole videos to test, then dev, until each has its share. Train keeps at least one."""
    videos = sorted(clip_counts, key=lambda video: digest(seed, video))
    splits: dict[str, SplitName] = {}
    held_out: tuple[SplitName, ...] = ("test", "dev")
    for name in held_out:
        taken = 0
        while len(videos) > 1 and taken < HELD_OUT_SHARE * clip_counts.total():
            video = videos.pop()
            splits[video] = name
            taken += clip_counts[video]
    return splits | dict.fromkeys(videos, "train")
