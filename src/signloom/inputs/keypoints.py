"""Keypoints: from pose files, or from video through the tracker."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from statistics import fmean
from typing import Literal, Self, cast

import numpy as np
import torch
from pydantic import PositiveFloat, field_validator
from torch import Tensor

from signloom.errors import ClipError, NoSigningError
from signloom.inputs import normalise
from signloom.inputs.signs import (
    Array,
    Clips,
    Frames,
    InputKind,
    Loaded,
    SideJudge,
    by_length,
    pad_frames,
    survey_of,
    within_budget,
)
from signloom.media.source import Source
from signloom.plugins import register
from signloom.pose import skeleton
from signloom.pose.loading import DEFAULT_FPS, load_tracks
from signloom.pose.track import Track
from signloom.tensors import constant, padding_mask, take

BodyPart = Literal["hands", "body", "face"]
PART_POINTS: dict[BodyPart, slice] = {
    "hands": skeleton.HANDS,
    "body": skeleton.BODY,
    "face": skeleton.FACE,
}
LONGEST_FILLED_GAP_S = 0.25
CLEAR_LEAD = 0.15
"""A signer's mean `right_lead` that is nearer to 0 does not show which hand leads."""
FRAMES_NORMALISED_AT_ONCE = 1024
"""More would not fit in the processor's cache."""


def skeleton_indices(parts: Sequence[BodyPart]) -> list[int]:
    """Where each point of a batch with these parts stands in the full skeleton."""
    return [i for part in parts for i in range(PART_POINTS[part].start, PART_POINTS[part].stop)]


_FLIP = torch.tensor([-1.0, 1.0])
_OPPOSITES = {
    parts: torch.tensor([used.index(point) for point in skeleton.MIRROR[used].tolist()])
    for count in (1, 2, 3)
    for parts in combinations(PART_POINTS, count)
    for used in [skeleton_indices(parts)]
}


@dataclass(frozen=True)
class Keypoints(Frames):
    points: Tensor
    """(clips, frames, points, 2): x and y in shoulder widths from the neck, y down."""
    seen: Tensor
    """(clips, frames, points). Where it is False the point is finite but means nothing."""
    parts: tuple[BodyPart, ...]
    """The parts, in the order of their points. The hands come first."""

    @property
    def vectors(self) -> Tensor:
        return (self.points * self.seen[..., None]).flatten(2)

    def span(self, part: BodyPart) -> slice:
        before = len(skeleton_indices(self.parts[: self.parts.index(part)]))
        return slice(before, before + len(skeleton_indices([part])))

    def part(self, part: BodyPart) -> tuple[Tensor, Tensor]:
        return self.points[:, :, self.span(part)], self.seen[:, :, self.span(part)]

    def hands(self) -> tuple[Tensor, Tensor]:
        """Points (clips, frames, left/right, 21, 2), and whether each hand is seen."""
        points, seen = self.part("hands")
        return points.unflatten(2, (2, -1)), seen[..., :: normalise.HAND_JOINTS]

    def with_part(self, part: BodyPart, points: Tensor) -> Self:
        span, middle = self.span(part), points.flatten(2, -2)
        pieces = self.points[:, :, : span.start], middle, self.points[:, :, span.stop :]
        return replace(self, points=torch.cat(pieces, 2))

    def mirrored(self, chosen: Tensor) -> Self:
        opposite, chosen = _OPPOSITES[self.parts], chosen[:, None, None]
        flipped = take(self.points, 2, opposite) * constant(_FLIP, chosen.device)
        seen = (chosen & take(self.seen, 2, opposite)) | (~chosen & self.seen)
        return replace(self, points=torch.where(chosen[..., None], flipped, self.points), seen=seen)


@register
class KeypointInput(InputKind):
    kind: str = "keypoints"
    fps: PositiveFloat = DEFAULT_FPS
    parts: tuple[BodyPart, ...] = ("hands", "body", "face")
    """The parts to use. Training leaves out those that most of its clips lack."""
    lead_with_right: bool | Literal["learnt"] = True
    """Mirror a clip in which the left hand moves more, or with "learnt", in which the network
    finds that it leads. False keeps left and right apart."""
    required: tuple[BodyPart, ...] = ()
    """Set by training: the parts that its clips always had, and that an input must have."""
    estimator: str | None = None
    """Set by training: where most of its points came from."""

    gives = Keypoints
    reads_poses = True

    @field_validator("parts")
    @classmethod
    def _hands_first(cls, parts: tuple[BodyPart, ...]) -> tuple[BodyPart, ...]:
        return tuple(part for part in PART_POINTS if part in {"hands", *parts})

    @property
    def vector_size(self) -> int:
        return 2 * len(skeleton_indices(self.parts))

    @property
    def learns_side(self) -> bool:
        return self.lead_with_right == "learnt"

    def lead_alike(
        self, clips: Clips, signers: Sequence[str | None], judge: SideJudge | None = None
    ) -> None:
        """All of a signer's clips vote.

        The hands' heights often mislead in one clip, so without a judge the unnamed vote as one.
        """
        readable = range(len(signers)) if self.learns_side else ()
        votes: dict[str | int | None, dict[int, float]] = defaultdict(dict)
        for group in by_length(clips, readable, self.frames_at_once):
            signs = self.collate([clips.read(i) for i in group])
            leads = judge(signs) if judge else normalise.right_lead(*signs.hands())
            for index, lead in zip(group, leads.tolist(), strict=True):
                votes[signers[index] or (index if judge else None)][index] = lead
        overall = sum(lead for own in votes.values() for lead in own.values())
        for own in votes.values():
            lead = fmean(own.values())
            # A signer who holds both hands level follows the others, who share their camera.
            if (lead if judge or abs(lead) >= CLEAR_LEAD else overall) < 0:
                for index in own:
                    clips.rewrite(index, self.turned(clips.read(index)))

    def turned(self, frames: Array) -> Array:
        return cast(Array, frames[:, _OPPOSITES[self.parts]] * _FLIP.numpy())

    def fitted(self, sources: Sequence[Source]) -> Self:
        found: Counter[BodyPart] = Counter()
        estimators: Counter[str] = Counter()
        for track in load_tracks(survey_of(sources), self.fps):
            if isinstance(track, Track) and "hands" in (own := parts_in(track)):
                found.update(own)
                estimators[track.estimator] += 1
        parts = tuple(part for part in self.parts if 2 * found[part] >= found["hands"])
        estimator = max(estimators, key=estimators.__getitem__, default=None)
        return self.model_copy(update={"parts": parts, "estimator": estimator, "required": ()})

    def open_training(self, sources: Sequence[Source], extra: Sequence[Source] = ()) -> Clips:
        clips = super().open_training(sources, extra)
        kind = cast(Self, clips.kind)
        starts = [skeleton_indices(kind.parts).index(PART_POINTS[p].start) for p in kind.parts]
        always = np.ones(len(starts), bool)
        for index in set(range(len(sources))) - clips.errors.keys():
            always &= np.logical_or.reduceat(~np.isnan(clips.read(index)[..., 0]).all(0), starts)
        clips.kind = kind.model_copy(update={"required": tuple(compress(kind.parts, always))})
        return clips

    def normalised(self, raw: Tensor, mask: Tensor) -> Keypoints:
        """From (clips, frames, skeleton.POINTS, 2) at `fps`, with NaN where a point is missing.

        With an encoder after it, this is the whole way from a tracker's points to features.
        `lengths` stays empty, as an exported graph cannot turn `mask` into a list.
        """
        points = torch.cat([raw[:, :, PART_POINTS[part]] for part in self.parts], 2)
        seen = (points[..., 0] + points[..., 1]).isfinite() & mask[..., None]
        points, seen = normalise.complete_hands(torch.where(seen[..., None], points, 0.0), seen)
        points, seen = normalise.fill_gaps(points, seen, int(LONGEST_FILLED_GAP_S * self.fps))
        shoulders = [normalise.BOTH_HANDS + i for i in skeleton.SHOULDERS if "body" in self.parts]
        points = normalise.centre_and_scale(points, seen, shoulders) * seen[..., None]
        signs = Keypoints([], mask, points, seen, self.parts)
        if self.lead_with_right is True:
            return signs.mirrored(normalise.left_hand_leads(points, seen))
        return signs

    def open_tracks(self, tracks: Iterable[Track | ClipError]) -> Clips:
        return Clips(self, self._load_tracks(tracks))

    def load(self, sources: Sequence[Source]) -> Iterator[Loaded]:
        return self._load_tracks(load_tracks(sources, self.fps))

    def _load_tracks(self, tracks: Iterable[Track | ClipError]) -> Iterator[Loaded]:
        def frames(clip: Loaded) -> int:
            return 0 if isinstance(clip, ClipError) else len(clip[0])

        for group in within_budget(map(self._checked, tracks), frames, FRAMES_NORMALISED_AT_ONCE):
            rows = self._rows([clip[0] for clip in group if not isinstance(clip, ClipError)])
            for clip in group:
                yield clip if isinstance(clip, ClipError) else (next(rows), clip[1])

    def _rows(self, raw: list[Array]) -> Iterator[Array]:
        signs = self.normalised(pad_frames(raw), padding_mask([len(clip) for clip in raw]))
        points = torch.where(signs.seen[..., None], signs.points, torch.nan).numpy()
        yield from (row[: len(clip)] for row, clip in zip(points, raw, strict=True))

    def _checked(self, track: Track | ClipError) -> Loaded:
        if isinstance(track, ClipError):
            return track
        found, notes = parts_in(track), track.notes
        if "hands" not in found:
            return NoSigningError("No hands were found." if found else "Nobody was found in view.")
        if lacking := [part for part in self.required if part not in found]:
            return NoSigningError(
                f"These {track.estimator} points have {', '.join(found)} but no "
                f"{' or '.join(lacking)}, and the model is trained on {self.estimator} points "
                f"with {', '.join(self.required)}."
            )
        if self.estimator not in (None, track.estimator):
            notes += (
                f"{track.estimator} points were mapped by name to the model's {self.estimator}.",
            )
        return track.points, notes

    @property
    def splicer(self) -> Callable[[Array, Array], Array]:
        return self.splice

    def splice(self, take: Array, replaced: Array) -> Array:
        """The face stays, as it carries grammar that glosses do not record, such as a question."""
        if "face" not in self.parts:
            return take
        face = len(skeleton_indices(self.parts[:-1]))
        frames = np.arange(len(take)) * len(replaced) // len(take)
        return np.concatenate([take[:, :face], replaced[frames, face:]], 1)

    def collate(self, clips: Sequence[Array]) -> Keypoints:
        points, lengths = pad_frames(clips, np.nan), [len(clip) for clip in clips]
        seen = torch.from_numpy(~np.isnan(points.numpy()[..., 0]))
        return Keypoints(lengths, padding_mask(lengths), points.nan_to_num_(), seen, self.parts)


def parts_in(track: Track) -> list[BodyPart]:
    seen = np.isfinite(track.points[..., 0]).any(0)
    return [part for part, points in PART_POINTS.items() if seen[points].any()]
