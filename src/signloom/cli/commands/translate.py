from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from signloom.cli.options import CropText, Json, Layout, ModelPath, SourceFps
from signloom.cli.output import print_json
from signloom.progress import say


def command(
    model: ModelPath,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Videos, frame folders or pose files.")
    ],
    subtitles: Annotated[
        Path | None,
        Option(metavar="FILE", help="Cut the input at its pauses, and write .srt, .vtt or .eaf."),
    ] = None,
    crop: CropText = None,
    layout: Layout = None,
    fps: SourceFps = None,
    json: Json = False,
) -> None:
    """Translate videos, frame folders or pose files. A doubtful sentence is marked (?)."""
    from signloom.annotations.subtitles import clock
    from signloom.translation.translator import translate

    results = translate(model, inputs, subtitles=subtitles, crop=crop, layout=layout, fps=fps)
    if json:
        print_json([result.as_dict() for result in results])
    said: set[str] = set()
    for result in results:
        for cue in () if json else result.cues:
            name = [result.input] if inputs[1:] else []
            times = [clock(cue.start_s), clock(cue.end_s)] if result.cues[1:] else []
            print(*name, *times, cue.marked_text, sep="\t", flush=True)
        for remark in filter(None, [result.reason, *(n for n in result.notes if n not in said)]):
            named = remark.startswith(f"{Path(result.input)}:")
            say(remark if named else f"{result.input}: {remark}")
        said.update(result.notes)
    raise Exit(any(result.text is None for result in results))
