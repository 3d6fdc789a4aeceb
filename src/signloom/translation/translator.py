"""Frames in, cues out: the one path by which every command and page reaches a model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from signloom.errors import ClipError, NoSigningError, UsageError
from signloom.inputs.keypoints import KeypointInput
from signloom.inputs.signs import Clips, by_length
from signloom.media.source import CropOption, Source, crop_from
from signloom.models import folder as model_folder
from signloom.models.network import Encoded
from signloom.models.search import SearchSettings, log_mean
from signloom.pose.loading import DEFAULT_FPS, source_info
from signloom.pose.readers import source_kind
from signloom.pose.track import Track
from signloom.progress import progress
from signloom.settings import Overrides, parse_overrides
from signloom.translation import activity, sentence_ends
from signloom.translation.confidence import NO_WORDS, REASONS, Calibration
from signloom.translation.decoding import decode
from signloom.translation.glosses import with_glosses
from signloom.translation.phrases import PhraseList, Phrases
from signloom.translation.result import Cue, Translation
from signloom.translation.segmentation import Segment, Segmenter, Span
from signloom.translation.sources import open_tracks, streamed

FAR_LONGER = 1.5
"""An input of this many times the longest training clip is cut into sentences."""
_SEGMENTS_AT_ONCE = 768
"""They are sorted by length into batches, so more of them means less padding."""


@dataclass
class _Input:
    """A source, and its translation so far."""

    source: Source
    cues: list[Cue] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    error: ClipError | None = None

    def note(self, notes: Iterable[str]) -> None:
        """Of notes that differ only in a time, the first is kept."""
        for note in notes:
            self.notes.setdefault(re.sub(r"\d+", "", note), note)

    def noting(self, frames: Iterable[Track]) -> Iterator[Track]:
        for piece in frames:
            self.note(piece.notes)
            yield piece

    def part(self, span: Span) -> Source:
        start_s, end_s = self.in_file(span)
        return replace(self.source, start_s=start_s, end_s=end_s)

    def in_file(self, span: Span) -> Span:
        """Frames are whole, so the last may reach past the end of the source's own span."""
        start_s, end_s = (round((self.source.start_s or 0) + time_s, 3) for time_s in span)
        return start_s, min(end_s, self.source.end_s or end_s)

    def translation(self, model_notes: tuple[str, ...]) -> Translation:
        name, notes = str(self.source.path), tuple(self.notes.values())
        if self.error:
            readable = isinstance(self.error, NoSigningError)
            return Translation(name, None, reason=str(self.error), notes=notes, readable=readable)
        result = Translation.of(name, self.cues, notes)
        return replace(result, notes=result.notes + model_notes) if result.text else result


type _Segments = Iterator[Segment | Track | None]
type _Job = tuple[_Input, Segment | None]
"""One sentence to read. With no segment, it is the whole of the source."""


class Translator:
    """A loaded model. It keeps no state between calls, so threads can share it."""

    def __init__(
        self,
        folder: str | Path,
        *,
        phrases: Phrases = None,
        overrides: Overrides = (),
    ) -> None:
        """`overrides` change the search, as in {"search.beams": 1}."""
        self.model = model_folder.load(Path(folder))
        self.provenance = model_folder.load_provenance(Path(folder))
        self.calibration = Calibration.load(Path(folder))
        self.search = _overridden(self.model.settings.search, overrides)
        self.model.settings = self.model.settings.model_copy(update={"search": self.search})
        counts = self.calibration.label_counts
        self.grammar = None if counts is None else sentence_ends.grammar(counts)
        self.listed = None if phrases is None else PhraseList(phrases, self.model)
        self.phrases = self.listed.texts if self.listed else ()
        settings = self.model.settings.input
        self.reads_poses = settings.reads_poses
        self.reads = (
            "poses" if self.reads_poses else "video" if settings.needs_video else "features"
        )
        self.pose_fps = settings.fps if self.reads_poses else DEFAULT_FPS
        """The frame rate of the poses that it needs."""
        self.segmenter = Segmenter(
            self.pose_fps,
            self.provenance.typical_clip_s,
            FAR_LONGER * self.provenance.longest_clip_s,
            self.calibration.figures.rest_s,
            activity.BRISK * self.calibration.figures.signs_move,
            self._find_end if self.reads_poses and self.grammar is not None else None,
        )

    def cues(self, frames: Iterable[Track], *, glosses: bool = False) -> Iterator[Cue]:
        """Each sentence of a live stream as soon as it has ended, in bounded memory.

        `frames` are consecutive poses at `pose_fps`, in pieces of any size. A cue with no text
        stands for signing that got no sentence.
        """
        if not self.reads_poses:
            raise UsageError("This model does not read poses, so it cannot translate live.")
        self._check_glosses(glosses)
        camera = _Input(Source(Path()))
        segments = self.segmenter.of_stream(map(self._checked, frames))
        return (cue for segment in segments for cue in self._read([(camera, segment)], glosses))

    def translate(
        self,
        path: str | Path,
        *,
        crop: CropOption = None,
        layout: str | None = None,
        fps: float | None = None,
        cut: bool = False,
        glosses: bool = False,
    ) -> Translation:
        [result] = self.translate_all(
            [path], crop=crop, layout=layout, fps=fps, cut=cut, glosses=glosses
        )
        return result

    def translate_all(
        self,
        paths: Sequence[str | Path],
        *,
        crop: CropOption = None,
        layout: str | None = None,
        fps: float | None = None,
        cut: bool = False,
        glosses: bool = False,
    ) -> list[Translation]:
        """A long input is cut into sentences. With `cut`, a short one is too."""
        crop = crop_from(crop)
        sources = [Source(Path(path), crop=crop, layout=layout, fps=fps) for path in paths]
        results = self.translate_sources(sources, cut=cut, glosses=glosses)
        return [replace(each, input=str(path)) for each, path in zip(results, paths, strict=True)]

    def translate_sources(
        self, sources: Sequence[Source], *, cut: bool = False, glosses: bool = False
    ) -> list[Translation]:
        """Files or spans of files. Times are those of the whole file."""
        self._check_glosses(glosses)
        inputs = [_Input(source) for source in sources]
        if not self.reads_poses:
            return self._translate(inputs, (self._spans(each, cut) for each in inputs), glosses)
        frames = open_tracks(sources, self.pose_fps, self.segmenter.longest_s)
        segments = (
            self.segmenter.of_file(each.noting(pieces), cut)
            for each, pieces in zip(inputs, frames, strict=True)
        )
        return self._translate(inputs, segments, glosses)

    def translate_track(
        self, track: Track, source: Source, *, cut: bool = False, glosses: bool = False
    ) -> Translation:
        """For poses that the caller has taken from `source`, at `pose_fps`. Nothing is cached."""
        self._check_glosses(glosses)
        each, frames = _Input(source), [self._checked(track)]
        if self.reads_poses:
            segments: _Segments = self.segmenter.of_file(each.noting(frames), cut)
        else:
            segments = self._spans(each, cut, frames)
        return self._translate([each], [segments], glosses)[0]

    def _spans(self, each: _Input, cut: bool, frames: Iterable[Track] | None = None) -> _Segments:
        """For a model that does not read poses. It needs them only to cut a long video."""
        kind = source_kind(each.source)
        duration_s = source_info(each.source).duration_s
        is_short = duration_s is not None and duration_s <= self.segmenter.longest_s
        if kind != self.reads or (is_short and not cut):
            yield None  # If the kind is wrong, opening it says what the model needs.
        elif kind == "features":
            yield from self.segmenter.of_features(duration_s or 0, partial(self._find_end_s, each))
        else:
            frames = frames or streamed(each.source, self.pose_fps, duration_s)
            yield from self.segmenter.of_file(each.noting(frames), cut)

    @torch.inference_mode()
    def _translate(
        self, inputs: list[_Input], segments: Iterable[_Segments], glosses: bool
    ) -> list[Translation]:
        for found in batched(_flattened(inputs, segments), _SEGMENTS_AT_ONCE, strict=False):
            jobs = list(self._trimmed(found))
            for (each, _), cue in zip(jobs, self._read(jobs, glosses), strict=True):
                each.cues.append(cue)
        return [each.translation(self.calibration.notes) for each in inputs]

    def _trimmed(self, found: Sequence[tuple[_Input, Segment | Track | None]]) -> Iterator[_Job]:
        clips = self.segmenter.of_clips([one for _, one in found if isinstance(one, Track)])
        for each, one in found:
            segment = next(clips) if isinstance(one, Track) else one
            if isinstance(segment, NoSigningError):
                each.error = segment
            else:
                yield each, segment

    def _read(self, jobs: Sequence[_Job], glosses: bool) -> list[Cue]:
        """A cue for each job."""
        clips, settings = self._open(jobs), self.model.settings.input
        cues, read = [], []
        for index, (each, segment) in enumerate(jobs):
            each.note(clips.notes.get(index, ()))
            error = clips.errors.get(index)
            if segment is None:
                whole = 0, clips.lengths[index] / settings.fps
                each.error, segment = error, Segment(whole, whole)
            read.append(each.in_file(segment.read))
            cues.append(
                Cue(*each.in_file(segment.signed), "", 0, False, str(error) if error else None)
            )
        with progress("Translating", len(jobs)) if jobs[1:] else nullcontext() as advance:
            for group in by_length(clips, range(len(jobs)), settings.frames_at_once):
                encoded = self.model.encode(clips.batch(group))
                found = list(self._decode(encoded, [cues[index] for index in group]))
                if glosses:
                    found = with_glosses(self.model, encoded, found, [read[i] for i in group])
                for index, cue in zip(group, found, strict=True):
                    cues[index] = cue
                if advance:
                    advance(len(group))
        return cues

    def _decode(self, encoded: list[Encoded], timed: list[Cue]) -> Iterator[Cue]:
        sentences, evidence = decode(self.model, encoded, self.listed)
        novelty = self.calibration.novelty(encoded[0])
        verdict = self.calibration.judge(evidence, novelty, bool(self.listed))
        for cue, own, confidence, answered, index in zip(
            timed, sentences, *(column.tolist() for column in verdict), strict=True
        ):
            span, reason = (cue.start_s, cue.end_s), REASONS[index]
            if answered and own and own[0]:
                yield Cue(*span, own[0], round(confidence, 3), bool(reason), reason, tuple(own[1:]))
            else:
                yield Cue(*span, "", 0, False, NO_WORDS if answered else reason)

    def sentence_end(self, encoded: list[Encoded], frames: Tensor) -> Tensor:
        """The frames of the first sentence in one clip of `frames`, or 0 if it may be all one."""
        assert self.grammar is not None
        fps, stride = self.model.settings.input.fps, self.model.networks[0].encoder.stride
        longest = self.provenance.longest_clip_s * fps
        logits = [each.label_logits[0] for each in encoded if each.label_logits is not None]
        posteriors = log_mean(logits).exp().cpu()
        starts = stride * torch.arange(posteriors.shape[0])
        mask = encoded[0].mask[0].cpu() & (starts <= FAR_LONGER * longest)
        sign_steps, overdue = self.calibration.figures.sign_s * fps / stride, frames > longest
        return stride * sentence_ends.first_end(posteriors, mask, self.grammar, sign_steps, overdue)

    def _find_end(self, track: Track) -> Tensor:
        return self._end_in(self._open_tracks([track]))

    def _find_end_s(self, each: _Input, span: Span) -> float:
        clips = self.model.settings.input.open([each.part(span)])
        if clips.errors:
            raise clips.errors[0]
        return int(self._end_in(clips)) * (span[1] - span[0]) / clips.lengths[0]

    @torch.inference_mode()
    def _end_in(self, clips: Clips) -> Tensor:
        if clips.errors or self.grammar is None:
            return torch.tensor(0)
        encoded = self.model.encode(clips.batch([0]))
        return self.sentence_end(encoded, torch.tensor(clips.lengths[0]))

    def _open(self, jobs: Sequence[_Job]) -> Clips:
        if self.reads_poses:
            return self._open_tracks(one.track for _, one in jobs if one and one.track)
        sources = [each.part(segment.read) if segment else each.source for each, segment in jobs]
        return self.model.settings.input.open(sources)

    def _open_tracks(self, tracks: Iterable[Track]) -> Clips:
        return cast(KeypointInput, self.model.settings.input).open_tracks(tracks)

    def _checked(self, track: Track) -> Track:
        if track.fps != self.pose_fps:
            raise UsageError(f"The model reads poses at {self.pose_fps:g} fps, not {track.fps:g}.")
        return track

    def _check_glosses(self, wanted: bool) -> None:
        if wanted and not self.model.glosses:
            raise UsageError(
                "This model knows no glosses. For --glosses, train on a table with a gloss column."
            )


def _flattened(
    inputs: list[_Input], segments: Iterable[_Segments]
) -> Iterator[tuple[_Input, Segment | Track | None]]:
    """An input that raises an error keeps it, and the others go on."""
    for each, own in zip(inputs, segments, strict=True):
        try:
            yield from ((each, segment) for segment in own)
        except ClipError as error:
            each.error = error.with_traceback(None)


def _overridden(search: SearchSettings, overrides: Overrides) -> SearchSettings:
    values = search.model_dump()
    for key, value in parse_overrides(overrides).items():
        table, _, name = key.partition(".")
        if table != "search" or name not in values:
            known = ", ".join(f"search.{name}" for name in values)
            raise UsageError(f"--set can change {known} of a trained model, but not {key}.")
        values[name] = value
    return search.parse(values, "--set")


def load(model: str | Path, *, phrases: Phrases = None) -> Translator:
    """With `phrases`, a file or a list, each answer is one of them or none."""
    return Translator(model, phrases=phrases)
