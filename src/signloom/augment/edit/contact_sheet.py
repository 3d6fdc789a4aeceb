"""One picture to judge a run of edits by."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps

from signloom.augment import mask
from signloom.augment.edit.folder import CONTACT_SHEET, EditFolder
from signloom.files import atomic
from signloom.media.frames import read_frames
from signloom.media.source import Source

CLIPS = 6
CELL_PX, TITLE_PX = 192, 20
TITLE = "SYNTHETIC EDITS. Left to right, twice: original, protected area (bright), edit."


def write_contact_sheet(
    folder: EditFolder, clips: Sequence[tuple[Source, Source, mask.Boxes]], fps: float
) -> None:
    """Two moments from each (original, edit, boxes)."""
    sheet = Image.new("RGB", (6 * CELL_PX, TITLE_PX + len(clips) * CELL_PX))
    ImageDraw.Draw(sheet).text((4, 4), TITLE)
    for row, (original, edited, boxes) in enumerate(clips):
        cells = []
        for moment in len(boxes) // 3, 2 * len(boxes) // 3:
            before, after = (
                list(islice(read_frames(source, fps, CELL_PX), moment + 1))[-1]
                for source in (original, edited)
            )
            kept = mask.protected_pixels(torch.from_numpy(boxes[[moment]]), *before.shape[:2])
            cells += [before, np.where(kept[0].numpy(), before, before // 4), after]
        for column, cell in enumerate(cells):
            picture = ImageOps.pad(Image.fromarray(cell), (CELL_PX, CELL_PX))
            sheet.paste(picture, (column * CELL_PX, TITLE_PX + row * CELL_PX))
    with atomic(folder.path / CONTACT_SHEET) as partial:
        sheet.save(partial)
