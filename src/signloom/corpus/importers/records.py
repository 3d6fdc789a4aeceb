"""Pickled lists of clips, one file a split, as SignJoey and its descendants keep them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloom.corpus.clip import Clip, SplitName
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.pickles import read_pickle
from signloom.corpus.importers.search import SPLIT_WORD
from signloom.errors import SignloomError
from signloom.media.source import Source
from signloom.progress import progress
from signloom.text.normalise import clean

type Record = dict[str, Any]

WHOLEBODY = "coco-wholebody-133"
ARCHIVES = rf"(.*[._-])?{SPLIT_WORD}(([._-].*)?\.(pkl|pickle|pt|pth|gz|gzip))?"
_CSL_DAILY = re.compile(r"S\d{6}_(P\d{4})_T\d\d")
_HOW2SIGN = re.compile(r"-(\d+)-rgb_front")
_PHOENIX = re.compile(r"\d\d[A-Z][a-z]+_20\d\d_[A-Z][a-z]+_(heute|tagesschau)")


def signer_in(name: str) -> str | None:
    """CSL-Daily and How2Sign give the signer in a clip's name."""
    match = _CSL_DAILY.search(name) or _HOW2SIGN.search(name)
    return match[1] if match else None


def frame_rate_of(name: str) -> float | None:
    """The pickles record none, but a clip's name tells some corpora."""
    return 30.0 if _CSL_DAILY.search(name) else 25.0 if _PHOENIX.search(name) else None


def read_records(path: Path) -> list[Record]:
    return records_in(path, read_pickle(path))


def records_in(path: Path, content: object) -> list[Record]:
    """The clips of a list, or of a dictionary by name."""
    if isinstance(content, dict):
        content = [
            {"name": name} | each if isinstance(each, dict) else None
            for name, each in content.items()
        ]
    if not isinstance(content, list | tuple) or not all(isinstance(r, dict) for r in content):
        raise SignloomError(f"{path} does not hold a dictionary for each clip.")
    if not content:
        raise SignloomError(f"{path} holds no clips.")
    return list(content)


def require(path: Path, records: Sequence[Record], key: str, advice: str = "") -> None:
    if all(record.get(key) is None for record in records):
        found = ", ".join(map(str, records[0]))[:200]
        raise SignloomError(f"The clips in {path} have no {key!r}, only: {found}. {advice}".strip())


def words(record: Mapping[str, Any], key: str, separator: str = " ") -> str:
    """A name or label, which may be a number or a list of words."""
    value = record.get(key)
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if value is None or (isinstance(value, float) and np.isnan(value)):  # An empty cell of pandas.
        return ""
    parts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, str | bytes | int) for part in parts):
        raise ValueError(f"its {key!r} is not text")
    return separator.join(part.decode() if isinstance(part, bytes) else str(part) for part in parts)


def numbers(value: object, key: str) -> NDArray[np.floating]:
    """As float32, or as float16 if that is how they came."""
    if value is None:
        raise ValueError(f"it has no {key!r}")
    if isinstance(value, list | tuple) and value and isinstance(value[0], np.ndarray):
        value = np.stack(value)
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiu":
        raise ValueError(f"its {key!r} is not an array of numbers")
    if not value.size:
        raise ValueError(f"its {key!r} has no frames")
    return np.asarray(value, np.float16 if value.dtype == np.float16 else np.float32, order="C")


def wholebody_points(value: object, key: str) -> NDArray[np.floating]:
    points = numbers(value, key)
    if points.shape[1:] not in ((133, 2), (133, 3)):
        raise ValueError(f"its {key!r} has the shape {points.shape}, not (frames, 133, 3)")
    return points


def add_records(
    builder: CorpusBuilder,
    path: Path,
    records: Sequence[Record],
    splits: Iterable[SplitName | None],
    values_of: Callable[[Record], NDArray[Any]],
    layout: str,
    fps: float | None,
) -> None:
    """Save each clip's array. `splits` gives each record's split in turn."""
    if not builder.clips:
        builder.glosses_only = all("text" not in r or _is_blank(r["text"]) for r in records)
    if builder.glosses_only:
        require(path, records, "gloss", "They have no 'text' either.")
    with progress(path.name, len(records)) as advance:
        for number, (record, split) in enumerate(zip(records, splits, strict=False), 1):
            with builder.attempt(f"{path.name}, clip {number}"):
                name = clean(words(record, "name"))
                # Each split is a file of its own, and may number its clips anew.
                id_ = name
                if name in builder.clips and builder.clips[name].split != split:
                    id_ = f"{split}/{name}"
                text, gloss = words(record, "text"), words(record, "gloss")
                signer = words(record, "signer") or signer_in(name)
                source = Source(path, fps=fps or frame_rate_of(name), layout=layout)
                clip = builder.checked(Clip(id_, source, text, gloss, signer, split))
                with builder.attempt(f"{path.name}, {name}"):
                    saved = builder.arrays.save(id_, values_of(record))
                    builder.add(replace(clip, source=replace(source, path=saved)))
            advance()


def _is_blank(text: object) -> bool:
    return text is None or (isinstance(text, str) and not text.strip())
