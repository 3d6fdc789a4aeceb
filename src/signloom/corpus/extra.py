"""`--extra` tables: unlabelled signing, dictionary clips, and sentences that have no clip."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from signloom.corpus import footage
from signloom.corpus.clip import Clip, Extra, Problem, Sentence
from signloom.corpus.sentences import GLOSS_NAMES, parse_sentence
from signloom.corpus.split import Split
from signloom.corpus.table import clips_in, rows_by_meaning, table_path
from signloom.errors import SignloomError
from signloom.text.tables import read_table


def with_extra(
    split: Split,
    tables: str | Path | Sequence[str | Path],
    layout: str | None = None,
    fps: float | None = None,
) -> Split:
    """The split with the tables' rows as its `extra`, less those that show dev or test footage.

    The split's summary and its record then count their signers and sentences as seen.
    """
    clips: list[Clip] = []
    sentences: list[Sentence] = []
    problems: list[Problem] = []
    paths = [tables] if isinstance(tables, str | Path) else tables
    for number, path in enumerate(dict.fromkeys(map(table_path, paths)), 1):
        new_clips, new_sentences, new_problems = _read(path, layout, fps)
        # The corpus may use the same ids, and a table's own split does not count here.
        clips += (replace(clip, id=f"extra-{number}/{clip.id}", split=None) for clip in new_clips)
        sentences += new_sentences
        problems += (Problem(each.line, f"{each.message} (in {path})") for each in new_problems)
    if not any(clip.text for clip in split.train):  # A recogniser learns the glosses alone.
        clips = [replace(clip, text="") for clip in clips]
        sentences = [replace(sentence, text="") for sentence in sentences]
    shown = [footage.of(clip.source) for clip in clips]
    held_out = footage.among(shown, (footage.of(clip.source) for clip in split.dev + split.test))
    kept = [clip for clip, each in zip(clips, shown, strict=True) if each not in held_out]
    extra = Extra(
        unlabelled=[clip for clip in kept if not clip.label],
        labelled=[clip for clip in kept if clip.label],
        sentences=sentences,
        held_out=len(clips) - len(kept),
        problems=problems,
    )
    return replace(split, extra=extra)


def _read(
    path: Path, layout: str | None, fps: float | None
) -> tuple[list[Clip], list[Sentence], list[Problem]]:
    rows = rows_by_meaning(path, read_table(path, [("path", *GLOSS_NAMES)]))
    if not rows:
        raise SignloomError(f"{path} has no rows below its header.")
    clips, problems = clips_in(path, [row for row in rows if row.cells.get("path")], layout, fps)
    sentences = []
    for row in [row for row in rows if not row.cells.get("path")]:
        try:
            if not (sentence := parse_sentence(row)).gloss:
                raise ValueError("the row has no path, and no glosses to build its sentence from")
            sentences.append(sentence)
        except ValueError as error:
            problems.append(Problem(row.line, str(error)))
    return clips, sentences, sorted(problems, key=lambda problem: problem.line)
