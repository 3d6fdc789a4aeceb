from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from signloom.cli.options import CropText, Layout, Overwrite, SourceFps
from signloom.cli.output import show
from signloom.progress import say

KINDS = (
    "folders, elan or subtitles; the files of signjoey, mska, unisign or multimodalhugs; "
    "or the corpus phoenix14t, gsl, lsat, how2sign or csl-daily."
)


def command(
    kind: Annotated[str, Argument(metavar="KIND", help=KINDS)],
    source: Annotated[Path, Argument(metavar="SOURCE", help="A folder, or one annotation file.")],
    output: Annotated[Path, Option("-o", "--output", metavar="CORPUS", help="The table to write.")],
    overwrite: Overwrite = False,
    pattern: Annotated[
        str | None, Option(help='folders: what the paths mean, such as "{signer}/{text}/*".')
    ] = None,
    glosses: Annotated[
        bool, Option("--glosses", help="folders: the names are glosses, not sentences.")
    ] = False,
    signer: Annotated[str | None, Option(help="folders, elan, subtitles: who signs.")] = None,
    tier: Annotated[list[str] | None, Option(help="elan: the tier of translations.")] = None,
    gloss_tier: Annotated[list[str] | None, Option(help="elan: a tier of glosses.")] = None,
    participant: Annotated[str | None, Option(help="elan: only this person's tiers.")] = None,
    video: Annotated[
        str | None,
        Option(help="elan, subtitles: the video to use. For elan also a part of a linked name."),
    ] = None,
    crop: CropText = None,
    offset: Annotated[float | None, Option(help="subtitles: seconds that signing lags.")] = None,
    padding: Annotated[float | None, Option(help="subtitles: seconds to add at each end.")] = None,
    language: Annotated[
        str | None, Option(help="subtitles, multimodalhugs: only the texts with this tag.")
    ] = None,
    match: Annotated[
        str | None,
        Option(help="signjoey, mska, unisign, multimodalhugs: only files with this in their path."),
    ] = None,
    media: Annotated[
        Path | None, Option(help="unisign, multimodalhugs, csl-daily: the folder of the clips.")
    ] = None,
    keypoints: Annotated[
        Path | None, Option(help="signjoey: SLRT's keypoint pickle, in place of features.")
    ] = None,
    times_in_frames: Annotated[
        bool, Option("--times-in-frames", help="multimodalhugs: times are not milliseconds.")
    ] = False,
    layout: Layout = None,
    fps: SourceFps = None,
    translations: Annotated[Path | None, Option(help="gsl: the id|text|gloss file.")] = None,
    signer_dependent: Annotated[
        bool, Option("--signer-dependent", help="gsl: take the GSL-SD split.")
    ] = False,
    seed: Annotated[int | None, Option(help="lsat: the seed of the split. Default: 0.")] = None,
    use_videos: Annotated[
        bool, Option("--use-videos", help="lsat: point at the mp4 clips, not the keypoints.")
    ] = False,
) -> None:
    """Make a table from folders, ELAN files, subtitles, another toolkit's files or a corpus."""
    # Pass on only the options that were given: an importer refuses those of the others.
    given = {
        name: value for name, value in locals().items() if value is not None and value is not False
    }
    from signloom.corpus.importers import import_corpus

    imported = import_corpus(**given)
    for problem in imported.problems:
        say(f"Left out: {problem}")
    show("\n".join(imported.summary()))
    raise Exit(1 if imported.problems else 0)
