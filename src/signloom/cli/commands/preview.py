from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from signloom.cli import options
from signloom.cli.output import show_row
from signloom.progress import say


def command(
    input: Annotated[Path, Argument(help="A video, a folder of frames or a pose file.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="An .mp4, or a .png of six frames.")
    ],
    crop: options.CropText = None,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
    start: Annotated[float | None, Option(metavar="SECONDS", help="Start here.")] = None,
    end: Annotated[float | None, Option(metavar="SECONDS", help="Stop here.")] = None,
    member: Annotated[str | None, Option(help="The entry to draw, in an .npz or .h5 file.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw the skeleton that a model sees over a clip."""
    from signloom.pose.preview import preview

    result = preview(
        input,
        output,
        crop=crop,
        layout=layout,
        fps=fps,
        start_s=start,
        end_s=end,
        member=member,
        overwrite=overwrite,
    )
    for note in result.notes:
        say(note)
    found = (f"{part.replace('_', ' ')} {share:.0%}" for part, share in result.found.items())
    show_row(f"Wrote {result.path}. Found in {result.frames} frames: {', '.join(found)}.")
