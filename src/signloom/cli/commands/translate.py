from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from signloom.cli import options
from signloom.cli.output import print_json, show, show_row
from signloom.progress import one_line, say


def command(
    model: options.ModelPath,
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="Videos, frame folders, pose or feature files, or one table of them.",
        ),
    ],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Write a table, or .srt, .vtt or .eaf."),
    ] = None,
    subtitles: Annotated[
        Path | None,
        Option(metavar="FILE", help="Cut the input into sentences, and write .srt, .vtt or .eaf."),
    ] = None,
    phrases: options.Phrases = None,
    glosses: Annotated[
        bool, Option("--glosses", help="Also give each gloss, with its start and end.")
    ] = False,
    segments: Annotated[
        Path | None,
        Option(metavar="FILE", help="Translate the spans of this ELAN or subtitle file."),
    ] = None,
    tier: Annotated[
        str | None, Option(metavar="NAME", help="The ELAN tier that holds the spans.")
    ] = None,
    crop: options.CropText = None,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Translate clips, long recordings or a table's rows. A doubtful sentence is marked (?)."""
    from signloom.annotations.subtitles import clock
    from signloom.text.tables import csv_text
    from signloom.translation.translate import translate

    results = translate(
        model,
        inputs,
        output=output,
        subtitles=subtitles,
        phrases=phrases,
        glosses=glosses,
        segments=segments,
        tier=tier,
        crop=crop,
        layout=layout,
        fps=fps,
        overwrite=overwrite,
    )
    if json:
        print_json([result.as_dict() for result in results])
    elif results.table and not output:
        show(csv_text(*results.table).replace("\r\n", "\n").rstrip("\n"))
    said: set[str] = set()
    for result in results:
        for cue in () if json or results.table else result.cues:
            name = [result.input] if inputs[1:] else []
            timed = segments or result.cues[1:]
            times = [clock(cue.start_s), clock(cue.end_s)] if timed else []
            show_row(*name, *times, cue.marked_text, *[cue.gloss] * glosses)
        reason = None if results.table and result.text else result.reason
        for remark in filter(None, [reason, *(note for note in result.notes if note not in said)]):
            named = remark.startswith(f"{Path(result.input)}:")
            say(one_line(remark if named else f"{result.input}: {remark}"))
        said.update(result.notes)
    raise Exit(not all(result.text and result.readable for result in results))
