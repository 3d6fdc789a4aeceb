"""SignJoey's gzipped pickles of features (Camgoz et al. 2020), which SLRT also reads and writes."""

from collections import Counter
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.corpus.clip import SplitName
from signloom.corpus.importers import records
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.records import Record
from signloom.corpus.importers.search import split_files
from signloom.errors import SignloomError
from signloom.media.info import MIN_FPS

_OTHER_PARTS = "For MSKA's files use `import mska`. For SLRT's labels add --keypoints FILE."


def read(
    source: Path,
    builder: CorpusBuilder,
    *,
    match: str | None = None,
    keypoints: str | Path | None = None,
    fps: float | None = None,
) -> None:
    """`keypoints` is SLRT's pickle of every clip's points, to take in place of features."""
    files = split_files(source, builder, records.ARCHIVES, "phoenix14t.pami0.train", match)
    if keypoints:
        builder.files.append(Path(keypoints))
    values_of = _points_in(Path(keypoints)) if keypoints else _Features()
    for split, path in files.items():
        _read_split(builder, path, split, values_of, fps)


def _read_split(
    builder: CorpusBuilder,
    path: Path,
    split: SplitName | None,
    values_of: Callable[[Record], NDArray[Any]],
    fps: float | None,
) -> None:
    """A function of its own, so that one archive is freed before the next is read."""
    clips, layout = records.read_records(path), records.WHOLEBODY
    if isinstance(values_of, _Features):
        records.require(path, clips, "sign", _OTHER_PARTS)
        values_of.expect(path, clips)
        layout, fps = "features", fps or _rows_a_second(clips)
    records.add_records(builder, path, clips, repeat(split), values_of, layout, fps)


def _rows_a_second(clips: list[Record]) -> float | None:
    """SLRT's features have one row for several frames, and say how many frames the video had."""
    strides = [
        clip["num_frames"] / len(rows)
        for clip in clips
        if isinstance(clip.get("num_frames"), int)
        and isinstance(rows := clip.get("sign"), np.ndarray)
        and rows.ndim == 2
        and len(rows)
    ]
    if not strides or (stride := round(median(strides))) < 2:
        return None
    return max((records.frame_rate_of(str(clips[0].get("name"))) or 25) / stride, MIN_FPS)


class _Features:
    """Gives each clip's matrix, and checks that all have one width."""

    width = 0

    def expect(self, path: Path, clips: list[Record]) -> None:
        arrays = [clip["sign"] for clip in clips if isinstance(clip.get("sign"), np.ndarray)]
        if arrays and all(array.size <= 1 for array in arrays):
            raise SignloomError(
                f"{path} holds labels, and only placeholders for features. Import the folder "
                "that SLRT's extract_feature.py writes, or add --keypoints FILE."
            )
        widths = Counter(array.shape[-1] for array in arrays if array.ndim > 1)
        self.width = self.width or max(widths, key=widths.__getitem__, default=0)

    def __call__(self, clip: Record) -> NDArray[Any]:
        values = records.numbers(clip.get("sign"), "sign")
        self.width = self.width or values.shape[-1]
        if values.ndim < 2 or sum(length > 1 for length in values.shape[:-1]) > 1:
            raise ValueError(f"its 'sign' has the shape {values.shape}, not (frames, dimensions)")
        if values.shape[-1] != self.width:
            raise ValueError(f"it has {values.shape[-1]} features a frame, and others {self.width}")
        if not np.isfinite(values).all():
            raise ValueError("its features hold NaN or infinity")
        return values.reshape(-1, self.width)


def _points_in(path: Path) -> Callable[[Record], NDArray[Any]]:
    by_name = {str(each.get("name")): each for each in records.read_records(path)}

    def points_of(clip: Record) -> NDArray[Any]:
        if (found := by_name.get(records.words(clip, "name"))) is None:
            raise ValueError(f"it is not in {path.name}")
        return records.wholebody_points(found.get("keypoints"), "keypoints")

    return points_of
