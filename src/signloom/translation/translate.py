"""The verb `translate`: files, the marked segments of a recording, or the rows of a table."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from signloom import outputs
from signloom.annotations.segments import read_segments
from signloom.corpus.clip import Corpus
from signloom.corpus.table import FOLDER_TABLE, read_corpus
from signloom.errors import UsageError
from signloom.media.source import Crop, CropOption, Source, crop_from
from signloom.pose.readers import is_pose_source
from signloom.progress import say
from signloom.text import tables
from signloom.translation.phrases import Phrases
from signloom.translation.result import Translation
from signloom.translation.subtitles import SUFFIXES, check_destination, write_subtitles
from signloom.translation.translator import Translator

type Cells = tuple[list[str], list[list[object]]]
"""A table's header and rows."""


class Translations(list[Translation]):
    table: Cells | None = None
    """The input with the translations added, if it was a table."""


def translate(
    model: str | Path,
    inputs: str | Path | Sequence[str | Path],
    *,
    output: str | Path | None = None,
    subtitles: str | Path | None = None,
    phrases: Phrases = None,
    glosses: bool = False,
    segments: str | Path | None = None,
    tier: str | None = None,
    crop: CropOption = None,
    layout: str | None = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> Translations:
    """One result for each input, or for each row if the input is a table.

    `output` is a table of the results, or else the same as `subtitles`: an .srt, .vtt or .eaf file
    for one input. Without either, the copy of an ELAN file of `segments` is written beside it.
    """
    paths = [inputs] if isinstance(inputs, str | Path) else inputs
    crop, is_table = crop_from(crop), any(_is_table(Path(path)) for path in paths)
    output, subtitles = _destinations(output, subtitles, segments)
    if is_table and (paths[1:] or subtitles or segments):
        raise UsageError("A table is translated alone, and into a table: -o FILE.csv.")
    if (subtitles or segments) and len(paths) != 1:
        raise UsageError(f"Subtitles and segments take one input at a time, not {len(paths)}.")
    if tier and not segments:
        raise UsageError("--tier names a tier of the file that --segments gives.")
    if output:
        read = [Path(path) for path in (*paths, segments, phrases) if isinstance(path, str | Path)]
        outputs.check(output, overwrite, read)
    corpus = read_corpus(paths[0], layout, fps, labelled=False) if is_table else None
    marked = read_segments(segments, tier, Path(paths[0])) if segments else None
    if subtitles:
        check_destination(subtitles, Path(paths[0]), marked, overwrite)

    translator, results = Translator(model, phrases=phrases), Translations()
    if corpus:
        by_line = _translate_rows(translator, corpus, crop, glosses)
        results += by_line.values()
        results.table = _with_results(corpus, by_line, glosses, output)
        cues = []
    elif marked:
        source = Source(Path(paths[0]), crop=crop, layout=layout, fps=fps)
        spans = [replace(source, start_s=start_s, end_s=end_s) for start_s, end_s in marked.spans]
        parts = translator.translate_sources(spans, glosses=glosses)
        cues = [part.as_cue(*span) for part, span in zip(parts, marked.spans, strict=True)]
        notes = dict.fromkeys(note for part in parts for note in part.notes)
        whole = Translation.of(str(paths[0]), cues, tuple(notes))
        results.append(replace(whole, readable=all(part.readable for part in parts)))
    else:
        results += translator.translate_all(
            paths, crop=crop, layout=layout, fps=fps, cut=bool(subtitles), glosses=glosses
        )
        cues = [cue for result in results for cue in result.cues]

    if output:
        with outputs.writing(output) as partial:
            tables.write_table(partial, *(results.table or _row_for_each_cue(results, glosses)))
    if subtitles and results[0].cues:
        media = Path(paths[0])
        is_video = media.is_file() and not is_pose_source(Source(media))
        write_subtitles(subtitles, cues, media if is_video else None, marked, overwrite)
        if marked:
            say(f"Wrote {subtitles}.")
    return results


def _is_table(path: Path) -> bool:
    """A .json input is likelier to be someone's points, whose reader says what to do."""
    suffix = path.suffix.lower()
    return (suffix in tables.TABLE_SUFFIXES and suffix != ".json") or (
        path / FOLDER_TABLE
    ).is_file()


def _destinations(
    output: str | Path | None, subtitles: str | Path | None, segments: str | Path | None
) -> tuple[Path | None, Path | None]:
    """The table and the subtitles to write."""
    if output and not subtitles and Path(output).suffix.lower() in SUFFIXES:
        return None, Path(output)
    if output and Path(output).suffix.lower() not in tables.WRITTEN_SUFFIXES:
        suffixes = ", ".join(tables.WRITTEN_SUFFIXES + (() if subtitles else SUFFIXES))
        raise UsageError(f"The name after -o ends in {suffixes}, unlike {output}.")
    if segments and not (output or subtitles) and Path(segments).suffix.lower() == ".eaf":
        subtitles = Path(segments).with_suffix(".translated.eaf")
    return Path(output) if output else None, Path(subtitles) if subtitles else None


def _translate_rows(
    translator: Translator, corpus: Corpus, crop: Crop | None, glosses: bool
) -> dict[int, Translation]:
    """By line, and named by id."""
    sources = [replace(clip.source, crop=clip.source.crop or crop) for clip in corpus.clips]
    results = translator.translate_sources(sources, glosses=glosses)
    by_line = {
        clip.line: replace(result, input=clip.id)
        for clip, result in zip(corpus.clips, results, strict=True)
    }
    for problem in corpus.problems:
        name = f"line {problem.line}"
        by_line[problem.line] = Translation(name, None, reason=problem.message, readable=False)
    return dict(sorted(by_line.items()))


def _with_results(
    corpus: Corpus, by_line: Mapping[int, Translation], glosses: bool, output: Path | None
) -> Cells:
    """The user's columns all stay. An empty one with the name of ours is filled."""
    assert corpus.table
    cells = {line: result.as_cue().as_cells(glosses) for line, result in by_line.items()}
    added = {
        name: {line: each[name] for line, each in cells.items()}
        for name in next(iter(cells.values()), ())
    }
    table = corpus.table
    empty = {name for name in added if not any(row.cells.get(name) for row in table.rows)}
    columns = {name: heading for name, heading in table.columns.items() if name not in empty}
    rows, folder = table.rows, output and output.parent.resolve()
    if folder and folder != corpus.path.parent.resolve():
        moved = {clip.line: _relative(clip.source.path, folder) for clip in corpus.clips}
        rows = [
            row._replace(cells=row.cells | {"path": moved[row.line]}) if row.line in moved else row
            for row in rows
        ]
    return tables.Table(columns, rows).with_columns(added)


def _relative(path: Path, folder: Path) -> str:
    with suppress(ValueError):  # On Windows, there is no way from one drive to another.
        path = Path(os.path.relpath(path, folder))
    return path.as_posix()


def _row_for_each_cue(results: Sequence[Translation], glosses: bool) -> Cells:
    rows = [
        {"input": result.input, "start": cue.start_s, "end": cue.end_s, **cue.as_cells(glosses)}
        for result in results
        for cue in result.cues or [result.as_cue()]
    ]
    return list(rows[0] if rows else ()), [list(row.values()) for row in rows]
