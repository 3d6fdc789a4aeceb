"""Training clips whose batches carry their keypoint masks and their diffusion edits."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from signloom.augment import mask
from signloom.augment.edit.folder import EditFolder
from signloom.corpus.clip import Clip
from signloom.errors import ClipError, SignloomError
from signloom.inputs.pixel_clips import PixelClips
from signloom.inputs.pixels import Pixels
from signloom.media.source import Source


class ViewClips:
    def __init__(
        self,
        clips: PixelClips,
        records: Sequence[Clip],
        protect: mask.Protect,
        edits: EditFolder | None,
    ) -> None:
        self.lengths, self.errors, self.notes = clips.lengths, clips.errors, dict(clips.notes)
        self._clips = clips
        usable = [index for index in range(len(records)) if index not in clips.errors]
        self._edits: dict[int, Source | None] = {}
        if edits:
            found = edits.videos([records[index] for index in usable], clips.settings.fps)
            self._edits = dict(zip(usable, found, strict=True))
        self._boxes: dict[int, Tensor] = {}
        faults = []
        sources = [records[index].source for index in usable]
        for index, boxes in zip(
            usable, mask.clip_boxes(sources, clips.settings.fps, protect), strict=True
        ):
            self._boxes[index] = mask.for_frames(boxes, self.lengths[index])
            if isinstance(boxes, ClipError):
                faults.append(f"{records[index].id}: {boxes}")
                note = f"{boxes} So its view leaves it as it is. {mask.NO_KEYPOINTS_ADVICE}"
                self.notes[index] = (*self.notes.get(index, ()), note)
            elif edits and self._edits[index] is None:
                note = "`signloom edit` left it out, so its view starts from the original."
                self.notes[index] = (*self.notes.get(index, ()), note)
        if 2 * len(faults) > len(usable):
            raise SignloomError(
                f"{len(faults)} of {len(usable)} training clips have no keypoints for the mask. "
                f"First, {faults[0]} {mask.NO_KEYPOINTS_ADVICE} To train with no mask, give "
                "--set view.mask=false --set view.edits=false."
            )

    def batch(self, indices: Sequence[int]) -> Pixels:
        signs = self._clips.batch(indices)
        signs = replace(signs, protected=torch.cat([self._boxes[index] for index in indices]))
        if not self._edits:
            return signs
        edited = [
            self._clips.read_again(index, video) if (video := self._edits[index]) else frames
            for index, frames in zip(indices, signs.by_clip(signs.frames), strict=True)
        ]
        return replace(signs, edited=torch.cat(edited))
