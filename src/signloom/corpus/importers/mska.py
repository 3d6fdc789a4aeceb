"""MSKA's pickles (Guan et al. 2024): COCO-WholeBody points in pixels, with their labels."""

from itertools import repeat
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from signloom.corpus.clip import SplitName
from signloom.corpus.importers import records
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.search import split_files


def read(
    source: Path, builder: CorpusBuilder, *, match: str | None = None, fps: float | None = None
) -> None:
    files = split_files(source, builder, records.ARCHIVES, "Phoenix-2014T.train", match)
    for split, path in files.items():
        _read_split(builder, path, split, fps)


def _read_split(
    builder: CorpusBuilder, path: Path, split: SplitName | None, fps: float | None
) -> None:
    """A function of its own, so that one archive is freed before the next is read."""
    clips = records.read_records(path)
    records.require(path, clips, "keypoint", "For files of features, use `import signjoey`.")
    records.add_records(builder, path, clips, repeat(split), _points, records.WHOLEBODY, fps)


def _points(clip: records.Record) -> NDArray[Any]:
    points = records.wholebody_points(clip.get("keypoint"), "keypoint")
    count = clip.get("num_frames")  # MSKA reads no further, so the rest may be padding.
    return points[:count] if isinstance(count, int) and count > 0 else points
