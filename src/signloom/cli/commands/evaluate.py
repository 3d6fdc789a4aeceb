from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from signloom.cli import options
from signloom.cli.output import print_json
from signloom.progress import say


def command(
    model: options.ModelPath,
    corpus: options.CorpusPath,
    split: Annotated[str, Option(metavar="train|dev|test|all", help="Which clips.")] = "test",
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Write each hypothesis and reference here."),
    ] = None,
    phrases: options.Phrases = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the search, as in search.beams=1."),
    ] = None,
    tokenize: options.Tokenize = None,
    judge: options.Judge = None,
    base_url: options.BaseUrl = None,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Score a model on a corpus, overall and by signer."""
    from signloom.cli.evaluation_text import print_evaluation
    from signloom.evaluation.evaluate import evaluate

    result = evaluate(
        model,
        corpus,
        split=split,
        output=output,
        phrases=phrases,
        overrides=overrides or (),
        tokenize=tokenize,
        judge=judge,
        base_url=base_url,
        layout=layout,
        fps=fps,
        overwrite=overwrite,
    )
    for problem in result.problems:
        say(f"Not scored, {problem}")
    if json:
        print_json(result.as_dict())
    else:
        print_evaluation(result)
    if result.judgement:
        result.judgement.require("the translations")
    raise Exit(1 if result.problems else 0)
