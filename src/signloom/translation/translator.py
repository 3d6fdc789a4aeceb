"""Files to sentences."""

import math
from collections.abc import Sequence
from pathlib import Path

from signloom.errors import UsageError
from signloom.inputs.keypoint_clips import KeypointClips
from signloom.inputs.signs import Clips
from signloom.media.source import Crop, Source
from signloom.models import folder as model_folder
from signloom.pose.track import Track
from signloom.translation.result import Cue as Cue
from signloom.translation.result import Translation as Translation
from signloom.translation.subtitles import write_subtitles


class Translator:
    def __init__(self, folder: str | Path) -> None:
        self.model = model_folder.load(Path(folder))
        self.provenance = model_folder.load_provenance(Path(folder))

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
        return self._read(self.model.settings.input.open(sources), sources)

    def translate_track(self, track: Track, source: Source) -> Translation:
        """For poses that the caller has extracted from `source`, at the model's frame rate."""
        return self._read(KeypointClips(self.model.settings.input, [track]), [source])[0]

    def _read(self, clips: Clips, sources: list[Source]) -> list[Translation]:
        names = [str(source.path) for source in sources]
        results = {i: Translation(names[i], None, reason=str(e)) for i, e in clips.errors.items()}
        for i, reading in self.model.read_clips(clips):
            text, *others = reading.sentences
            confidence = math.exp(reading.hypotheses[0].score(1.0))
            cue = Cue(0, clips.lengths[i] / self.model.settings.input.fps, text, confidence, False)
            notes = clips.notes.get(i, ())
            results[i] = Translation(
                names[i], text, confidence, False, None, tuple(others), notes, (cue,)
            )
        return [results[i] for i in range(len(sources))]


def load(folder: str | Path) -> Translator:
    return Translator(folder)


def translate(
    model: str | Path,
    inputs: Sequence[str | Path],
    *,
    subtitles: str | Path | None = None,
    crop: Crop | None = None,
    layout: str | None = None,
    fps: float | None = None,
) -> list[Translation]:
    if subtitles and len(inputs) != 1:
        raise UsageError("--subtitles takes one input at a time.")
    results = load(model).translate_all(inputs, crop=crop, layout=layout, fps=fps)
    if subtitles and results[0].cues:
        write_subtitles(subtitles, results[0].cues, Path(inputs[0]))
    return results
