"""Frames in, cues out: the one path by which every command and page reaches a model."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from signloom.models.search import SearchSettings
from signloom.pose.loading import DEFAULT_FPS, is_pose_source
from signloom.pose.track import Track
from signloom.translation import activity
from signloom.translation.confidence import NO_WORDS, REASONS, Calibration
from signloom.translation.decoding import decode
from signloom.translation.glosses import timed_glosses
from signloom.translation.phrases import PhraseList, Phrases
from signloom.translation.result import Cue, Translation
from signloom.translation.segmentation import Segment, Segmenter
from signloom.translation.sentence_ends import first_end
from signloom.translation.sources import open_tracks, streamed, video_duration_s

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

    def span(self, segment: Segment | None) -> Source:
        if segment is None:
            return self.source
        start_s = (self.source.start_s or 0) + segment.offset_s
        return replace(self.source, start_s=start_s, end_s=start_s + segment.track.duration_s)

    def translation(self, model_notes: tuple[str, ...]) -> Translation:
        name, notes = str(self.source.path), tuple(self.notes.values())
        if self.error:
            readable = isinstance(self.error, NoSigningError)
            return Translation(name, None, reason=str(self.error), notes=notes, readable=readable)
        result = Translation.of(name, self.cues, notes)
        return replace(result, notes=result.notes + model_notes) if result.text else result


type Overrides = Mapping[str, object] | Sequence[str]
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
        self.listed = None if phrases is None else PhraseList(phrases, self.model)
        self.phrases = self.listed.texts if self.listed else ()
        self.search = _overridden(self.model.settings.search, overrides)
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
            self._find_end if self.calibration.sentence_ends else None,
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
        return self._translate(sources, self._frames(sources, cut), cut, glosses)

    def translate_track(
        self, track: Track, source: Source, *, cut: bool = False, glosses: bool = False
    ) -> Translation:
        """For poses that the caller has taken from `source`, at `pose_fps`. Nothing is cached."""
        self._check_glosses(glosses)
        whole = not self.reads_poses and self._is_one_sentence(track.duration_s, cut)
        frames = None if whole else [self._checked(track)]
        return self._translate([source], [frames], cut, glosses)[0]

    def _frames(self, sources: Sequence[Source], cut: bool) -> Iterator[Iterable[Track] | None]:
        """Each source's poses. A model that does not read them needs them only to cut a video."""
        if self.reads_poses:
            yield from open_tracks(sources, self.pose_fps, self.segmenter.longest_s)
            return
        for source in sources:
            if self.reads == "features" or is_pose_source(source):
                yield None
                continue
            whole = self._is_one_sentence(duration_s := video_duration_s(source), cut)
            yield None if whole else streamed(source, self.pose_fps, duration_s)

    def _is_one_sentence(self, duration_s: float | None, cut: bool) -> bool:
        return not cut and duration_s is not None and duration_s <= self.segmenter.longest_s

    def _translate(
        self,
        sources: Sequence[Source],
        frames: Iterable[Iterable[Track] | None],
        cut: bool,
        glosses: bool,
    ) -> list[Translation]:
        inputs = [_Input(source) for source in sources]
        for jobs in batched(self._jobs(inputs, frames, cut), _SEGMENTS_AT_ONCE, strict=False):
            for (each, _), cue in zip(jobs, self._read(jobs, glosses), strict=True):
                each.cues.append(cue)
        return [each.translation(self.calibration.notes) for each in inputs]

    def _jobs(
        self, inputs: list[_Input], frames: Iterable[Iterable[Track] | None], cut: bool
    ) -> Iterator[_Job]:
        for each, pieces in zip(inputs, frames, strict=True):
            if pieces is None:
                yield each, None
                continue
            try:
                for segment in self.segmenter.of_file(each.noting(pieces), cut):
                    yield each, segment
            except ClipError as error:
                each.error = error.with_traceback(None)

    def _read(self, jobs: Sequence[_Job], glosses: bool) -> list[Cue]:
        """A cue for each job."""
        clips, settings = self._open(jobs), self.model.settings.input
        cues, read = [], []
        for index, (each, segment) in enumerate(jobs):
            each.note(clips.notes.get(index, ()))
            error = clips.errors.get(index)
            if error and segment is None:
                each.error = error
            first_s = each.span(segment).start_s or 0
            read.append((first_s, first_s + clips.lengths[index] / settings.fps))
            zero_s = each.source.start_s or 0
            span = (zero_s + segment.start_s, zero_s + segment.end_s) if segment else read[-1]
            start_s, end_s = (round(min(time_s, each.source.end_s or time_s), 3) for time_s in span)
            cues.append(Cue(start_s, end_s, "", 0, False, str(error)))
        for group in by_length(clips, range(len(jobs)), settings.frames_at_once):
            encoded = self.model.encode(clips.batch(group))
            for index, cue in zip(group, self._decode(encoded), strict=True):
                cues[index] = replace(cue, start_s=cues[index].start_s, end_s=cues[index].end_s)
            if glosses:
                spans = [read[index] for index in group]
                timed = timed_glosses(self.model, encoded, [cues[index] for index in group], spans)
                for index, each_timed in zip(group, timed, strict=True):
                    cues[index] = replace(cues[index], glosses=each_timed)
        return cues

    def _decode(self, encoded: list[Encoded]) -> Iterator[Cue]:
        """Without their times."""
        sentences, evidence = decode(self.model, encoded, self.search, self.listed)
        novelty = self.calibration.novelty(encoded[0])
        verdict = self.calibration.judge(evidence, novelty, bool(self.listed))
        for own, confidence, answered, reason in zip(
            sentences, *(column.tolist() for column in verdict), strict=True
        ):
            if answered and own and own[0]:
                doubt = REASONS[reason]
                yield Cue(0, 0, own[0], round(confidence, 3), bool(doubt), doubt, tuple(own[1:]))
            else:
                yield Cue(0, 0, "", 0, False, NO_WORDS if answered else REASONS[reason])

    def sentence_end(self, encoded: Encoded, frames: Tensor) -> Tensor:
        """The frames of the first sentence in one clip of `frames`, or 0 if it may be all one."""
        assert encoded.label_logits is not None and self.calibration.sentence_ends
        overdue = frames > self.provenance.longest_clip_s * self.pose_fps
        logits, mask = encoded.label_logits[0].float().cpu(), encoded.mask[0].cpu()
        step = first_end(logits, mask, self.calibration.sentence_ends, overdue)
        # The signs that it spots in unfamiliar signing mean nothing.
        is_familiar = self.calibration.excess(self.calibration.novelty(encoded))[0] == 0
        return (step * self.model.networks[0].encoder.stride).round().long() * is_familiar

    @torch.inference_mode()
    def _find_end(self, track: Track) -> Tensor:
        clips = self._open_tracks([track])
        if clips.errors:
            return torch.tensor(0)
        encoded = self.model.networks[0].encode(clips.batch([0]).to(self.model.device))
        return self.sentence_end(encoded, torch.tensor(len(track.points)))

    def _open(self, jobs: Sequence[_Job]) -> Clips:
        if self.reads_poses:
            return self._open_tracks(segment.track for _, segment in jobs if segment)
        return self.model.settings.input.open([each.span(segment) for each, segment in jobs])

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


def _overridden(search: SearchSettings, overrides: Overrides) -> SearchSettings:
    if not isinstance(overrides, Mapping):
        overrides = dict(each.partition("=")[::2] for each in overrides)
    values = search.model_dump()
    for key, value in overrides.items():
        table, _, name = key.strip().partition(".")
        if table != "search" or name not in values:
            known = ", ".join(f"search.{name}" for name in values)
            raise UsageError(f"--set can change {known} of a trained model, but not {key}.")
        values[name] = value
    return search.parse(values, "--set")


def load(model: str | Path, *, phrases: Phrases = None) -> Translator:
    """With `phrases`, a file or a list, each answer is one of them or none."""
    return Translator(model, phrases=phrases)
