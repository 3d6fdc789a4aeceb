"""MultimodalHugs' tables (Sant et al. 2025): one TSV a split, of poses, videos or features."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from signloom.corpus.clip import Clip
from signloom.corpus.importers.builder import CorpusBuilder
from signloom.corpus.importers.records import signer_in
from signloom.corpus.importers.search import SPLIT_WORD, MediaIndex, folder_of, split_files
from signloom.corpus.paths import MediaFinder, posix
from signloom.corpus.row import checked_span, span_id
from signloom.errors import UsageError
from signloom.media.source import Source
from signloom.text.tables import read_rows

TABLES = rf"((.*[._-])?{SPLIT_WORD}([._-].*)?|metadata)\.(tsv|csv|xlsx)"


def read(
    source: Path,
    builder: CorpusBuilder,
    *,
    match: str | None = None,
    media: str | Path | None = None,
    language: str | None = None,
    times_in_frames: bool = False,
    layout: str | None = None,
    fps: float | None = None,
) -> None:
    """`media` is where the signals are now, and `language` the one decoder prompt to keep."""
    files = split_files(source, builder, TABLES, "metadata_train.tsv", match)
    tables = {split: read_rows(path, ("signal", "output")) for split, path in files.items()}
    cells = [row.cells for rows in tables.values() for row in rows]
    _check_language({row.get("decoder_prompt", "") for row in cells} - {""}, language)
    spans = {(row.get("signal"), row.get("signal_start"), row.get("signal_end")) for row in cells}
    span_counts, uses = Counter(signal for signal, *_ in spans), Counter[str]()
    signals = _Signals(folder_of(source), Path(media) if media else None)
    rate_of = cache(_frame_rate)

    def source_of(table: Path, row: dict[str, str]) -> Source:
        whole = Source(signals.find(table, row["signal"]), fps=fps, layout=layout)
        if whole.path.suffix.lower() == ".npy":
            whole = replace(whole, layout=layout or "features")
            # MultimodalHugs reads features whole. Their times say where they were cut from.
            if span_counts[row["signal"]] == 1:
                return whole
        start, end = (_number(row, column) for column in ("signal_start", "signal_end"))
        if not (start or end):
            return whole
        if whole.layout == "features" and not (fps or times_in_frames):
            raise UsageError(f"{table} cuts {whole.path.name} by time. Give its rate with --fps.")
        unit = rate_of(whole) if times_in_frames else 1000
        start_s, end_s = checked_span(start / unit, end / unit or None)
        return replace(whole, start_s=start_s, end_s=end_s)

    for split, rows in tables.items():
        if not rows:
            builder.problems.append(f"{files[split].name} has no rows")
        for row in rows:
            if language and _tag(row.cells.get("decoder_prompt", "")) != _tag(language):
                continue
            with builder.attempt(f"{files[split].name}, line {row.line}"):
                clip = source_of(files[split], cell := row.checked())
                uses[id_ := span_id(clip.path.stem, clip)] += 1
                id_ += f"#{uses[id_]}" if uses[id_] > 1 else ""
                signer = cell.get("signer") or signer_in(clip.path.stem)
                builder.add(Clip(id_, clip, cell["output"], cell.get("gloss", ""), signer, split))


def _tag(prompt: str) -> str:
    return prompt.strip("_<>").lower()


def _check_language(prompts: set[str], language: str | None) -> None:
    """A prompt of one word chooses the output's language, and a model learns only one."""
    tags = set(map(_tag, prompts))
    listed = ", ".join(sorted(prompts)[:20]) or "none"
    if language and _tag(language) not in tags:
        raise UsageError(f"No row has the decoder_prompt {language}. They have: {listed}.")
    if not language and len(tags) > 1 and not any(" " in tag for tag in tags):
        raise UsageError(f"The outputs are in several languages ({listed}). Choose a --language.")


def _number(row: dict[str, str], column: str) -> float:
    text = row.get(column) or "0"
    # A spreadsheet's 1,500 or 1.500 could be either of two numbers.
    if not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        with suppress(ValueError):
            if 0 <= (value := float(text.replace(",", "."))) < math.inf:
                return value
    raise ValueError(f"{column} is {text!r}, not a plain number of milliseconds or frames")


def _frame_rate(source: Source) -> float:
    from signloom.pose.loading import source_info

    return source_info(source).fps


class _Signals:
    """The tables hold the paths of the machine that made them, and that is seldom this one."""

    def __init__(self, root: Path, media: Path | None) -> None:
        self._root, self._media = root, media
        self._finder_in = cache(MediaFinder)

    @cached_property
    def _index(self) -> MediaIndex:
        return MediaIndex(self._media or self._root, r".*\.\w+")

    def find(self, table: Path, signal: str) -> Path:
        if not signal:
            raise ValueError("the row has no signal")
        folders = [self._media] if self._media else [table.parent, self._root, self._root.parent]
        paths = [self._finder_in(folder).find(signal) for folder in [*folders, Path.cwd()]]
        found = next((path for path in paths if path.exists()), None) or self._index.find(signal)
        if not found and not re.fullmatch(r"\.\w+", PurePosixPath(posix(signal)).suffix):
            raise ValueError(f"the signal {signal[:50]!r} is not a pose, video or feature file")
        return found or paths[0]
