"""Files to sentences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from signloom.media.source import Crop, Source
from signloom.models import folder as model_folder


@dataclass(frozen=True)
class Translation:
    input: str
    text: str | None
    confidence: float | None = None
    reason: str | None = None
    """Why there is no text."""
    notes: tuple[str, ...] = ()


class Translator:
    def __init__(self, folder: str | Path) -> None:
        self.model = model_folder.load(Path(folder))

    def translate(
        self,
        path: str | Path,
        *,
        crop: Crop | None = None,
        layout: str | None = None,
        fps: float | None = None,
    ) -> Translation:
        return self.translate_all([path], crop=crop, layout=layout, fps=fps)[0]

    def translate_all(
        self,
        paths: Sequence[str | Path],
        *,
        crop: Crop | None = None,
        layout: str | None = None,
        fps: float | None = None,
    ) -> list[Translation]:
        sources = [Source(Path(path), crop=crop, layout=layout, fps=fps) for path in paths]
        clips = self.model.settings.input.open(sources)
        results = {
            i: Translation(str(paths[i]), None, reason=str(e)) for i, e in clips.errors.items()
        }
        for i, reading in self.model.read_clips(clips):
            confidence = math.exp(reading.hypotheses[0].score(1.0))
            notes = clips.notes.get(i, ())
            results[i] = Translation(str(paths[i]), reading.sentences[0], confidence, notes=notes)
        return [results[i] for i in range(len(paths))]


def load(folder: str | Path) -> Translator:
    return Translator(folder)
