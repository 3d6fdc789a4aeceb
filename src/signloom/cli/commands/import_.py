from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from signloom.cli.options import CropText
from signloom.progress import say


def command(
    kind: Annotated[
        str, Argument(metavar="KIND", help="phoenix14t, gsl, lsat, how2sign, elan or subtitles.")
    ],
    source: Annotated[Path, Argument(metavar="SOURCE", help="A folder, or one annotation file.")],
    output: Annotated[Path, Option("-o", "--output", metavar="CORPUS", help="The table to write.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a table that differs.")] = False,
    tier: Annotated[list[str] | None, Option(help="elan: the tier of translations.")] = None,
    gloss_tier: Annotated[list[str] | None, Option(help="elan: a tier of glosses.")] = None,
    participant: Annotated[str | None, Option(help="elan: only this person's tiers.")] = None,
    video: Annotated[str | None, Option(help="elan, subtitles: the video to use.")] = None,
    signer: Annotated[str | None, Option(help="elan, subtitles: who signs.")] = None,
    crop: CropText = None,
    offset: Annotated[float | None, Option(help="subtitles: seconds that signing lags.")] = None,
    padding: Annotated[float | None, Option(help="subtitles: seconds to add at each end.")] = None,
    translations: Annotated[Path | None, Option(help="gsl: the id|text|gloss file.")] = None,
    signer_dependent: Annotated[
        bool, Option("--signer-dependent", help="gsl: take the GSL-SD split.")
    ] = False,
    seed: Annotated[int | None, Option(help="lsat: the seed of the split. Default: 0.")] = None,
    use_videos: Annotated[
        bool, Option("--use-videos", help="lsat: point at the mp4 clips, not the keypoints.")
    ] = False,
) -> None:
    """Make a table from a public corpus, ELAN files or subtitles."""
    from signloom.corpus.importers import import_corpus

    options = {
        "tier": tier or None,
        "gloss_tier": gloss_tier or None,
        "participant": participant,
        "video": video,
        "signer": signer,
        "crop": crop,
        "offset": offset,
        "padding": padding,
        "translations": translations,
        "signer_dependent": signer_dependent or None,
        "seed": seed,
        "use_videos": use_videos or None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    imported = import_corpus(kind, source, output, overwrite=overwrite, **given)
    for problem in imported.problems:
        say(f"Left out: {problem}")
    print("\n".join(imported.summary()))
    raise Exit(1 if imported.problems else 0)
