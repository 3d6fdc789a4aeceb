from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from signloom.cli.options import BaseUrl, Json, Judge, Tokenize
from signloom.cli.output import print_json


def command(
    reference: Annotated[
        Path, Argument(metavar="REFERENCE", help="The correct sentences, one a line.")
    ],
    hypotheses: Annotated[
        list[Path], Argument(metavar="HYPOTHESIS...", help="Translations, line for line.")
    ],
    more_references: Annotated[
        list[Path] | None,
        Option("--reference", metavar="FILE", help="Another file of correct sentences."),
    ] = None,
    tokenize: Tokenize = None,
    judge: Judge = None,
    base_url: BaseUrl = None,
    json: Json = False,
) -> None:
    """Score files of translations, and test each against the first."""
    from signloom.cli import score_tables as tables
    from signloom.evaluation.score import score

    results = score(
        reference,
        hypotheses,
        more_references=more_references or (),
        tokenize=tokenize,
        judge=judge,
        base_url=base_url,
    )
    if json:
        print_json([result.as_dict() for result in results])
    else:
        for result in results:
            tables.print_scores(f"{result.file} ({result.sentences} sentences)", result)
            if result.judgement:
                tables.print_judgement(result.judgement)
            if result.comparison:
                tables.print_comparison(results[0].file, result.comparison)
            if result.preference:
                tables.print_preference(result.preference)
            print()
        tables.print_signature(results[0])
    for result in results:
        if result.judgement:
            result.judgement.require(result.file)
        if result.preference:
            result.preference.require(f"{result.file} against {results[0].file}")
