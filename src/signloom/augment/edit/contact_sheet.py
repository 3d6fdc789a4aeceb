"""A picture of the first few edits beside their originals, so that a bad run is seen early."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps

from signloom import outputs, ranks
from signloom.augment import mask
from signloom.media.frames import read_frames
from signloom.media.pictures import Picture
from signloom.media.source import Source

CLIPS, CELL_PX, TITLE_PX = 6, 192, 20
TITLE = "SYNTHETIC EDITS. Left to right, twice: original, protected area (bright), edit."


class ContactSheet:
    def __init__(self, path: Path, fps: float, overwrite: bool) -> None:
        self._path, self._fps = path, fps
        self._rows: list[list[Picture]] = []
        # A sheet that someone has marked up stays, and is no reason to refuse the run.
        may_replace = overwrite or not path.exists() or outputs.is_ours(path)
        self._is_drawn = ranks.rank() == 0 and may_replace
        if self._is_drawn:
            outputs.check(path, overwrite)

    def add(self, original: Source, edit: Source, boxes: mask.Boxes) -> None:
        """Write the sheet with a row for this clip, unless it is full."""
        if not self._is_drawn or len(self._rows) == CLIPS:
            return
        cells = []
        for frame in len(boxes) // 3, 2 * len(boxes) // 3:
            before, after = self._picture(original, frame), self._picture(edit, frame)
            kept = mask.protected_pixels(torch.from_numpy(boxes[[frame]]), *before.shape[:2])
            cells += [before, np.where(kept[0].numpy(), before, before // 4), after]
        self._rows.append(cells)
        self._write()

    def _picture(self, source: Source, frame: int) -> Picture:
        *_, picture = islice(read_frames(source, self._fps, CELL_PX), frame + 1)
        return picture

    def _write(self) -> None:
        rows = self._rows
        sheet = Image.new("RGB", (len(rows[0]) * CELL_PX, TITLE_PX + len(rows) * CELL_PX))
        ImageDraw.Draw(sheet).text((4, 4), TITLE)
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                picture = ImageOps.pad(Image.fromarray(cell), (CELL_PX, CELL_PX))
                sheet.paste(picture, (column * CELL_PX, TITLE_PX + row * CELL_PX))
        with outputs.writing(self._path) as partial:
            sheet.save(partial)
