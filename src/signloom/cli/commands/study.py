from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from signloom import ranks
from signloom.cli import options
from signloom.errors import SignloomError

if TYPE_CHECKING:
    from signloom.studies.run import Study


def command(
    name: Annotated[
        str, Argument(metavar="NAME|FILE", help="robustness, sdda, paraphrase, or a TOML file.")
    ],
    corpus: options.CorpusPath,
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="DIR", help="The folder for the runs and the report."),
    ],
    only: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="Train only this condition.")
    ] = None,
    folds: Annotated[
        list[str] | None,
        Option("--fold", metavar="FOLD", help="A fold's or signer's name, split, or each-signer."),
    ] = None,
    seeds: Annotated[
        list[int] | None, Option("--seed", metavar="N", help="Use this seed, not the study's.")
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="Fit each run's training steps into this time.")
    ] = None,
    overrides: options.Overrides = None,
    paraphrases: options.Paraphrases = None,
    edits: options.Edits = None,
    tokenize: options.Tokenize = None,
    judge: options.Judge = None,
    base_url: options.BaseUrl = None,
    dry_run: options.DryRun = False,
    layout: options.Layout = None,
    fps: options.SourceFps = None,
) -> None:
    """Compare conditions over folds and seeds, and write a report. Run it again to resume.

    --only, --fold, --seed and --set can be repeated.
    """
    from signloom.cli.score_tables import print_table
    from signloom.studies.run import study

    result = study(
        name,
        corpus,
        output,
        only=only or (),
        folds=folds or (),
        seeds=seeds or (),
        minutes=minutes,
        overrides=overrides or (),
        paraphrases=paraphrases,
        edits=edits,
        tokenize=tokenize,
        judge=judge,
        base_url=base_url,
        dry_run=dry_run,
        layout=layout,
        fps=fps,
    )
    if ranks.rank() > 0:
        return
    if dry_run:
        _print_plan(result)
    for table in result.tables.values():
        if table.name not in ("examples", "conditions", "runs"):
            print(table.title)
            print_table([table.header, *table.texts, [""] * len(table.header)])
    if result.report:
        print(f"The report is in {result.report}.")
    if result.failures:
        raise SignloomError("\n".join(["Not all of the study could be done.", *result.failures]))


def _print_plan(result: Study) -> None:
    from signloom.cli.score_tables import print_table

    rows = [["Condition", "Fold", "Seed", "Minutes"]]
    for run in result.runs:
        minutes = "finished" if run.finished else f"{run.estimated_minutes:.1f}"
        rows.append([run.condition, run.fold, str(run.seed), minutes])
    print_table(rows)
    left = [run.estimated_minutes or 0 for run in result.runs if not run.finished]
    total = f"{sum(left) / 60:.1f} hours" if sum(left) > 120 else f"{sum(left):.1f} minutes"
    print(f"{len(left)} of {len(result.runs)} runs are left: roughly {total} of training here.")
    for note in result.notes:
        print(note)
