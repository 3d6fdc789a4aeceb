from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from signloom.cli import options
from signloom.cli.output import show_row
from signloom.progress import one_line, say


def command(
    inputs: Annotated[
        list[Path], Argument(metavar="CORPUS|VIDEO...", help="A table of clips, or videos.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where the poses and their table go.")
    ],
    fps: Annotated[
        float | None, Option(help="Poses a second. Default: as many as the default recipe uses.")
    ] = None,
    crop: options.CropText = None,
    layout: options.Layout = None,
    source_fps: Annotated[
        float | None, Option(help="The frame rate of arrays and frame folders.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn videos into .pose files, with a table to train on."""
    from signloom.corpus.extract import extract

    result = extract(
        inputs,
        output,
        fps=fps,
        crop=crop,
        layout=layout,
        source_fps=source_fps,
        overwrite=overwrite,
    )
    for message in (*result.notes, *result.failures):
        say(one_line(message))
    counts = f"{result.written} written, {result.kept} already there, {len(result.failures)} failed"
    show_row(f"Pose files: {counts}." + (f" Table: {result.table}" if result.table else ""))
    if result.failures:
        raise Exit(1)
