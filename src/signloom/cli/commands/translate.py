from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit

from signloom.cli.options import CropText, Json, Layout, ModelPath, SourceFps, parse_crop
from signloom.cli.output import print_json


def command(
    model: ModelPath,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Videos or pose files.")],
    crop: CropText = None,
    layout: Layout = None,
    fps: SourceFps = None,
    json: Json = False,
) -> None:
    """Translate videos, frame folders or pose files."""
    from signloom.translation.translator import load

    results = load(model).translate_all(inputs, crop=parse_crop(crop), layout=layout, fps=fps)
    if json:
        print_json([asdict(result) for result in results])
    else:
        for result in results:
            print(result.text or result.reason)
    raise Exit(any(result.text is None for result in results))
