"""What a finished run leaves for the report, so that its model need not be loaded again."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from signloom.evaluation.result import ScoredClip
from signloom.files import read_versioned, write_json
from signloom.models.folder import load_provenance, load_settings
from signloom.training.run import CURVES, CURVES_FORMAT

FORMAT = 1
NAME = "outcome.json"


@dataclass(frozen=True)
class Translation:
    id: str
    signer: str | None
    reference: str
    hypothesis: str
    seen_signer: bool | None
    seen_sentence: bool
    kept_back: bool
    """The clip is not one of the fold's test clips. It only stands for the seen signers."""


@dataclass(frozen=True)
class Outcome:
    condition: str
    fold: str
    seed: int
    translations: list[Translation]
    curves: list[dict[str, Any]]
    paraphraser: str | None
    problems: list[str]
    """The clips that could not be used."""
    minutes: float | None
    """For training and scoring. None for a run that was resumed."""
    members: int = 1

    @classmethod
    def of(
        cls,
        key: tuple[str, str, int],
        model: Path,
        rows: Iterable[ScoredClip],
        kept_back: frozenset[str],
        problems: Iterable[object],
        minutes: float | None,
    ) -> Self:
        translations = [
            Translation(
                row.clip.id,
                row.clip.signer,
                row.clip.text,
                row.hypothesis,
                row.seen_signer,
                row.seen_sentence,
                row.clip.id in kept_back,
            )
            for row in rows
        ]
        curves = read_versioned(model / CURVES, CURVES_FORMAT)["checks"]
        paraphraser, members = load_provenance(model).paraphraser, load_settings(model).members
        return cls(*key, translations, curves, paraphraser, [*map(str, problems)], minutes, members)

    def save(self, folder: Path) -> None:
        write_json(folder / NAME, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_versioned(folder / NAME, FORMAT)
        del stored["format"]
        stored["translations"] = [Translation(**each) for each in stored["translations"]]
        return cls(**stored)
