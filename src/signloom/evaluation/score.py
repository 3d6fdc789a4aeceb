"""The verb `score`: files of hypotheses against files of references."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signloom.errors import SignloomError, UsageError
from signloom.evaluation.metrics import Scorer
from signloom.evaluation.scores import ScoredRun, Scores
from signloom.evaluation.significance import Comparison, compare
from signloom.text.reading import read_text

if TYPE_CHECKING:
    from signloom.evaluation.judge import Judgement, Preference

Files = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class FileScores(Scores):
    """One file's scores. `comparison` and `preference` set it against the first file."""

    file: str
    sentences: int
    comparison: dict[str, Comparison] | None
    judgement: Judgement | None = None
    preference: Preference | None = None

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def score(
    reference: str | Path,
    hypotheses: Files,
    *,
    more_references: Files = (),
    tokenize: str | None = None,
    judge: str | None = None,
    base_url: str | None = None,
) -> list[FileScores]:
    """Score each hypothesis file, which has one sentence a line. The first is the baseline."""
    paths = _paths(hypotheses)
    if not paths:
        raise UsageError("Give at least one file of hypotheses.")
    files = _read_aligned([Path(reference), *_paths(more_references), *paths])
    references, systems = files[: -len(paths)], files[-len(paths) :]
    scorer = Scorer(references, tokenize)
    runs = [ScoredRun.of(scorer, scorer.count(sentences)) for sentences in systems]
    results = [
        FileScores(
            **vars(Scores.of(scorer, run)),
            file=str(path),
            sentences=len(run.counts),
            comparison=None if run is runs[0] else compare([runs[0]], [run]),
        )
        for path, run in zip(paths, runs, strict=True)
    ]
    if judge is None and base_url is None:
        return results
    return _judged(results, systems, references, judge, base_url)


def _judged(
    results: list[FileScores],
    systems: list[list[str]],
    references: list[list[str]],
    judge: str | None,
    base_url: str | None,
) -> list[FileScores]:
    # Imported here, so that a plain `score` does not wait for the LLM client to load.
    from signloom.evaluation.judge import judge_named, judge_pair, judge_translations

    llm, baseline = judge_named(judge, base_url), systems[0]
    if llm is None:
        return results
    return [
        replace(
            result,
            judgement=judge_translations(llm, system, references),
            preference=None
            if system is baseline
            else judge_pair(llm, baseline, system, references),
        )
        for result, system in zip(results, systems, strict=True)
    ]


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]


def _read_aligned(paths: list[Path]) -> list[list[str]]:
    """Each file's sentences. The first file's last line of text says how many there are."""
    files = [_read_lines(path) for path in paths]
    count = _filled_length(files[0])
    if not count:
        raise SignloomError(f"The reference file {paths[0]} has no sentences.")
    for path, lines in zip(paths, files, strict=True):
        # Blank lines at the end are empty translations where they are needed, else nothing.
        found = max(_filled_length(lines), min(len(lines), count))
        if found != count:
            raise SignloomError(
                f"{path} has {found} lines, but {paths[0]} has {count}. Each file needs one "
                "line for each sentence, left empty where there is no translation."
            )
    return [lines[:count] for lines in files]


def _read_lines(path: Path) -> list[str]:
    # Not splitlines(), which also breaks at U+2028, U+0085 and form feeds inside a sentence.
    lines = re.split(r"\r*\n|\r", read_text(path))
    return lines if lines[-1] else lines[:-1]


def _filled_length(lines: list[str]) -> int:
    return max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)
