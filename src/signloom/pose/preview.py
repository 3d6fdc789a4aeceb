"""A track drawn over its video, to check by eye what a model is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from signloom import outputs
from signloom.errors import UsageError
from signloom.media.frames import probe, read_frames
from signloom.media.pictures import Picture
from signloom.media.source import CropOption, Source, crop_from
from signloom.media.writing import write_video
from signloom.pose import skeleton
from signloom.pose.limbs import COLOURS, limbs
from signloom.pose.loading import DEFAULT_FPS, load_track
from signloom.pose.readers import is_pose_source
from signloom.pose.track import Points, Track

_SIDE_PX = 640
_BACKGROUND = (32, 36, 44)
_SHEET_COLUMNS, _SHEET_FRAMES = 3, 6
_LINES = [
    (skeleton.INDEX[part, one], skeleton.INDEX[part, other], colour)
    for part, colour in COLOURS.items()
    for one, other in limbs(part)
]


@dataclass(frozen=True)
class Preview:
    path: Path
    frames: int
    found: dict[str, float]
    """For each part of the skeleton, the share of frames in which it was found."""
    notes: tuple[str, ...]


def preview(
    input: str | Path,
    output: str | Path,
    *,
    crop: CropOption = None,
    layout: str | None = None,
    fps: float | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    member: str | None = None,
    overwrite: bool = False,
) -> Preview:
    """Draw the skeleton of a video, frame folder or pose file, as an .mp4 or a .png of six frames.

    `fps` is the rate of an input that does not record its own.
    """
    input, output = Path(input), Path(output)
    if output.suffix.lower() not in (".mp4", ".png"):
        raise UsageError(f"A preview's name must end in .mp4 or .png, unlike {output}.")
    if input.resolve() in (output.resolve(), output.resolve().parent):
        raise UsageError(f"Writing {output} would change the input. Choose another place.")
    outputs.check(output, overwrite, [input])
    source = Source(input, start_s, end_s, crop_from(crop), fps, layout, member)
    track = load_track(source, DEFAULT_FPS)
    with outputs.writing(output) as partial:
        _write_overlay(source, track, partial)
    seen = ~np.isnan(track.points[..., 0])
    found = {part: float(seen[:, rows].any(axis=1).mean()) for part, rows in skeleton.PARTS.items()}
    return Preview(output, len(seen), found, track.notes)


def _write_overlay(source: Source, track: Track, path: Path) -> None:
    """Draw the track over the source's pictures, or on a plain background if it has none."""
    points, backgrounds = _on_plain(track) if is_pose_source(source) else _on_video(source, track)
    scenes = zip(points, backgrounds, strict=False)
    if path.suffix.lower() != ".png":
        write_video(path, (np.asarray(_draw(*scene)) for scene in scenes), track.fps)
        return
    chosen = set(((np.arange(_SHEET_FRAMES) + 0.5) * len(points) / _SHEET_FRAMES).astype(int))
    _write_sheet(path, [_draw(*scene) for frame, scene in enumerate(scenes) if frame in chosen])


def _on_video(source: Source, track: Track) -> tuple[Points, Iterator[Picture]]:
    clip = probe(source)
    scale = _SIDE_PX / max(clip.width or 1, clip.height or 1)
    return track.points * scale, read_frames(source, track.fps, _SIDE_PX)


def _on_plain(track: Track) -> tuple[Points, Iterator[Picture]]:
    """Fit the picture to the points: they may be in any unit, and stated sizes are often wrong."""
    drawn = track.points[:, sorted({point for line in _LINES for point in line[:2]})]
    seen = drawn[~np.isnan(drawn).any(axis=2)]
    low, high = np.percentile(seen, [0.1, 99.9], axis=0) if len(seen) else np.zeros((2, 2))
    scale = 0.9 * _SIDE_PX / (max(high - low) or 1)
    points = (track.points - (low + high) / 2) * scale + _SIDE_PX / 2
    return points, repeat(np.full((_SIDE_PX, _SIDE_PX, 3), _BACKGROUND, np.uint8))


def _draw(points: NDArray[np.float32], background: Picture) -> Image.Image:
    image = Image.fromarray(background)
    scale = _SIDE_PX / max(image.size)
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    canvas = ImageDraw.Draw(image)
    drawable = (np.abs(points) < 10 * _SIDE_PX).all(axis=1)
    for one, other, colour in _LINES:
        if drawable[one] and drawable[other]:
            canvas.line([*points[one].tolist(), *points[other].tolist()], colour, width=2)
    return image


def _write_sheet(path: Path, images: list[Image.Image]) -> None:
    width, height = images[0].size
    columns, rows = min(len(images), _SHEET_COLUMNS), -(-len(images) // _SHEET_COLUMNS)
    sheet = Image.new("RGB", (columns * width, rows * height), _BACKGROUND)
    for place, image in enumerate(images):
        sheet.paste(image, (place % columns * width, place // columns * height))
    sheet.save(path)
