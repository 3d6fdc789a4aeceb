"""Files to sentences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean

from signloom.annotations.subtitles import clock
from signloom.errors import ClipError, UsageError
from signloom.inputs.keypoint_clips import KeypointClips, KeypointInput
from signloom.inputs.signs import Clips, by_length
from signloom.media.source import CropOption, Source, crop_from
from signloom.models import folder as model_folder
from signloom.pose.loading import DEFAULT_FPS, is_pose_source
from signloom.pose.track import Track
from signloom.translation.confidence import Calibration
from signloom.translation.familiarity import impressions
from signloom.translation.passages import Cutter, Passage, noting, open_tracks
from signloom.translation.result import Cue as Cue
from signloom.translation.result import Translation as Translation
from signloom.translation.subtitles import check_destination, write_subtitles

FAR_LONGER = 1.5
"""An input of this many times the longest training clip is cut into sentences."""
_PASSAGES_AT_ONCE = 256


@dataclass
class _Draft:
    """One input's translation while its passages come in."""

    name: str
    source: Source
    cues: list[Cue] = field(default_factory=list)
    alternatives: Sequence[str] = ()
    notes: dict[str, str] = field(default_factory=dict)
    skipped: list[tuple[float, str]] = field(default_factory=list)
    """When each passage without a sentence starts, and why it has none."""
    error: str | None = None

    def finish(self, model_notes: tuple[str, ...]) -> Translation:
        notes = tuple(dict.fromkeys(self.notes.values()))
        if self.error or not self.cues:
            reason = self.error or min(self.skipped)[1]
            return Translation(self.name, None, reason=reason, notes=notes)
        cues = tuple(sorted(self.cues, key=lambda cue: cue.start_s))
        notes += tuple(f"No sentence at {clock(at)}. {why}" for at, why in sorted(self.skipped))
        doubts = [cue.reason for cue in cues if cue.doubtful]
        if doubts and cues[1:]:
            doubts = [f"Doubtful sentences: {len(doubts)} of {len(cues)}."]
        return Translation(
            self.name,
            "\n".join(cue.text for cue in cues),
            round(fmean(cue.confidence for cue in cues), 3),
            doubtful=bool(doubts),
            reason=doubts[0] if doubts else None,
            alternatives=() if cues[1:] else tuple(self.alternatives),
            notes=notes + model_notes,
            cues=cues,
        )


class Translator:
    """A loaded model. It keeps no state between calls."""

    def __init__(self, folder: str | Path) -> None:
        self.model = model_folder.load(Path(folder))
        self.provenance = model_folder.load_provenance(Path(folder))
        self.calibration = Calibration.load(Path(folder))
        reads_poses = isinstance(self.model.settings.input, KeypointInput)
        self.pose_fps = self.model.settings.input.fps if reads_poses else DEFAULT_FPS
        """The frame rate of the poses that it needs."""
        self._cutter = Cutter(
            self.provenance.typical_clip_s,
            FAR_LONGER * self.provenance.longest_clip_s,
            self.calibration.figures.rest_s,
            self.calibration.figures.signs_move,
            reads_poses,
        )

    def translate(
        self,
        path: str | Path,
        *,
        crop: CropOption = None,
        layout: str | None = None,
        fps: float | None = None,
        cut: bool = False,
    ) -> Translation:
        return self.translate_all([path], crop=crop, layout=layout, fps=fps, cut=cut)[0]

    def translate_all(
        self,
        paths: Sequence[str | Path],
        *,
        crop: CropOption = None,
        layout: str | None = None,
        fps: float | None = None,
        cut: bool = False,
    ) -> list[Translation]:
        """A long input is cut at its pauses. With `cut`, a short one is too."""
        crop = crop_from(crop)
        sources = [Source(Path(path), crop=crop, layout=layout, fps=fps) for path in paths]
        drafts = [_Draft(str(path), source) for path, source in zip(paths, sources, strict=True)]
        tracks = open_tracks(sources, self.pose_fps, self._cutter.longest_s)
        return self._translate(drafts, tracks, cut)

    def translate_track(self, track: Track, source: Source, *, cut: bool = False) -> Translation:
        """For poses that the caller has taken from `source`, at `pose_fps`. Nothing is cached."""
        if self._cutter.needs_poses and track.fps != self.pose_fps:
            raise UsageError(f"The model reads poses at {self.pose_fps:g} fps, not {track.fps:g}.")
        return self._translate([_Draft(str(source.path), source)], [[track]], cut)[0]

    def _translate(
        self, drafts: list[_Draft], tracks: Iterable[Iterable[Track]], cut: bool
    ) -> list[Translation]:
        passages = self._passages(drafts, tracks, cut)
        while some := list(islice(passages, _PASSAGES_AT_ONCE)):
            self._read(some)
        return [draft.finish(self.calibration.notes) for draft in drafts]

    def _passages(
        self, drafts: list[_Draft], tracks: Iterable[Iterable[Track]], cut: bool
    ) -> Iterator[tuple[_Draft, Passage]]:
        for draft, pieces in zip(drafts, tracks, strict=True):
            try:
                for passage in self._cutter.passages(noting(pieces, draft.notes), cut):
                    yield draft, passage
            except ClipError as error:
                draft.error = str(error)

    def _open(self, passages: list[tuple[_Draft, Passage]]) -> Clips:
        settings = self.model.settings.input
        if isinstance(settings, KeypointInput):
            return KeypointClips(settings, (passage.read.track for _, passage in passages))
        return settings.open([passage.read.of(draft.source) for draft, passage in passages])

    def _read(self, passages: list[tuple[_Draft, Passage]]) -> None:
        clips = self._open(passages)
        for index, (draft, passage) in enumerate(passages):
            draft.notes |= {note: note for note in clips.notes.get(index, ())}
            if error := clips.errors.get(index):
                draft.skipped.append((passage.start_s, str(error)))
        frames = self.model.settings.input.frames_at_once
        for group in by_length(clips, range(len(passages)), frames):
            signs = clips.batch(group)
            encoded = self.model.encode(signs)
            results = zip(group, self.model.read(encoded), impressions(signs, encoded), strict=True)
            for index, reading, impression in results:
                draft, passage = passages[index]
                text, *draft.alternatives = dict.fromkeys(reading.sentences)
                if not text.strip():
                    draft.skipped.append((passage.start_s, "The model found no words for it."))
                    continue
                confidence, doubt = self.calibration.judge(reading.hypotheses[0], impression)
                span = round(passage.start_s, 3), round(passage.end_s, 3)
                draft.cues.append(Cue(*span, text, round(confidence, 3), bool(doubt), doubt))


def load(model: str | Path) -> Translator:
    return Translator(model)


def translate(
    model: str | Path,
    inputs: str | Path | Sequence[str | Path],
    *,
    subtitles: str | Path | None = None,
    crop: CropOption = None,
    layout: str | None = None,
    fps: float | None = None,
) -> list[Translation]:
    """Translate each input. `subtitles` is an .srt, .vtt or .eaf file to write for one input."""
    paths = [inputs] if isinstance(inputs, str | Path) else inputs
    crop = crop_from(crop)
    if subtitles is None:
        return load(model).translate_all(paths, crop=crop, layout=layout, fps=fps)
    if len(paths) != 1:
        raise UsageError(f"--subtitles takes one input at a time, not {len(paths)}.")
    media = Path(paths[0])
    check_destination(Path(subtitles), media)
    result = load(model).translate(paths[0], crop=crop, layout=layout, fps=fps, cut=True)
    if result.cues:
        is_video = media.is_file() and not is_pose_source(Source(media))
        write_subtitles(subtitles, result.cues, media if is_video else None)
    return [result]
