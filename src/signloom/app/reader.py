"""An upload as a translation, with nothing written outside the upload's own folder."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from signloom.app.desk import Upload, stopping
from signloom.errors import ClipError, SignloomError
from signloom.media.source import Crop, Source
from signloom.pose import holistic, loading
from signloom.pose.extraction import extracted_track
from signloom.pose.track import Track
from signloom.settings import Settings
from signloom.translation.result import Translation
from signloom.translation.translator import Translator

LONGEST_S = 10 * 60
"""Everyone else waits while one clip is read."""


class Options(Settings):
    """As `Translator.translate` takes them."""

    crop: Annotated[Crop, BeforeValidator(Crop.parse)] | None = None
    layout: str | None = None
    fps: float | None = None
    cut: bool = False

    @classmethod
    def of_form(cls, fields: Mapping[str, object]) -> Options:
        typed = {key: text for key, value in fields.items() if (text := str(value or "").strip())}
        return cls.parse(typed, "the options")


@dataclass(frozen=True)
class Answer:
    translation: Translation
    source: Source
    track: Track | None
    """None if the clip cannot be read."""


class Reader:
    def __init__(self, translator: Translator, closing: threading.Event) -> None:
        self._translator, self._closing = translator, closing

    def warm_up(self) -> None:
        blank = np.zeros((64, 64, 3), np.uint8)
        with suppress(SignloomError):  # Pose files need no MediaPipe, and a video will say so.
            list(holistic.find_landmarks([blank], self._translator.pose_fps))

    def read(self, upload: Upload, options: Options) -> Answer:
        source = Source(upload.path, crop=options.crop, layout=options.layout, fps=options.fps)
        track = None
        try:
            track = self._track(source)
            translation = self._translator.translate_track(track, source, cut=options.cut)
        except ClipError as error:
            translation = Translation(upload.name, None, reason=str(error))
        return Answer(_as_named(translation, upload), source, track)

    def _track(self, source: Source) -> Track:
        _check_length(source, loading.source_info(source).duration_s or 0)
        fps = self._translator.pose_fps
        if loading.is_pose_source(source):
            return loading.load_track(source, fps, cache=False)
        pieces, duration_s = [], 0.0
        for piece in loading.stream_track(source, fps, cache=False):
            if self._closing.is_set():
                raise stopping()
            pieces.append(piece.points)
            duration_s += piece.duration_s
            _check_length(source, duration_s)  # A browser's recording states no length.
        return extracted_track(source, np.concatenate(pieces), fps)


def _check_length(source: Source, duration_s: float) -> None:
    if duration_s > LONGEST_S:
        raise ClipError(
            f"{source.path}: the server reads up to {LONGEST_S / 60:g} minutes. "
            "For a longer clip, use `signloom translate --subtitles`."
        )


def _as_named(translation: Translation, upload: Upload) -> Translation:
    """With the client's name for the file wherever our path to it stands."""

    def renamed(text: str) -> str:
        return text.replace(str(upload.path), upload.name)

    reason, notes = translation.reason, tuple(map(renamed, translation.notes))
    return replace(translation, input=upload.name, reason=reason and renamed(reason), notes=notes)
