from pathlib import Path
from typing import Annotated

from typer import Option

from signloom import ranks
from signloom.cli import options
from signloom.cli.output import show
from signloom.errors import SignloomError


def command(
    corpus: options.CorpusPath,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model's folder.")],
    test_signers: options.TestSigners = None,
    dev_signers: options.DevSigners = None,
    no_holdout: options.NoHoldout = False,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="A built-in recipe or a TOML file.")
    ] = None,
    overrides: options.Overrides = None,
    paraphrases: options.Paraphrases = None,
    edits: options.Edits = None,
    from_model: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")
    ] = None,
    extra: Annotated[
        list[Path] | None,
        Option(
            metavar="TABLE",
            help="Also learn from unlabelled clips, dictionary clips or glossed text. Repeatable.",
        ),
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="After scoring, train the model to keep on every clip.")
    ] = False,
    minutes: Annotated[
        float | None, Option(metavar="N", help="Fit the training steps into this time.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For weights, order and augmentation.")] = 0,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
    sign_language: Annotated[
        str | None, Option(metavar="NAME", help="The sign language, for the model's pages.")
    ] = None,
    about: Annotated[
        str | None, Option(metavar="TEXT", help="What the model is for, for its pages.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace another run or model in the output folder.")
    ] = False,
) -> None:
    """Train a translator on a table of clips. Run it again to resume."""
    from signloom.cli.evaluation_text import print_evaluation
    from signloom.training.train import train

    result = train(
        corpus,
        output,
        recipe=recipe,
        overrides=overrides or (),
        test_signers=test_signers,
        dev_signers=dev_signers,
        no_holdout=no_holdout,
        paraphrases=paraphrases,
        edits=edits,
        from_model=from_model,
        extra=extra or (),
        refit=refit,
        minutes=minutes,
        seed=seed,
        layout=layout,
        fps=fps,
        sign_language=sign_language,
        about=about,
        overwrite=overwrite,
    )
    if ranks.rank() > 0:
        return
    if result.test:
        print_evaluation(result.test)
    show(f"The model is in {result.folder}.")
    if result.problems:
        raise SignloomError(f"Rows of the table left out, as listed above: {len(result.problems)}.")
