from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from signloom import ranks
from signloom.cli import options
from signloom.cli.output import print_table, show
from signloom.errors import SignloomError

if TYPE_CHECKING:
    from signloom.studies.study import Study


def command(
    name: Annotated[
        str,
        Argument(metavar="NAME|FILE", help="robustness, parts, sdda, paraphrase, or a TOML file."),
    ],
    corpus: Annotated[
        list[Path],
        Argument(metavar="CORPUS...", help="A table of clips. Of several, each is one fold."),
    ],
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="DIR", help="The folder for the runs and the report."),
    ],
    only: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="Train only this condition.")
    ] = None,
    folds: Annotated[
        list[str] | None,
        Option("--fold", metavar="FOLD", help="A fold, signer or table, split, or each-signer."),
    ] = None,
    seeds: Annotated[
        list[int] | None, Option("--seed", metavar="N", help="Train this seed, not the study's.")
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
    overwrite: options.Overwrite = False,
) -> None:
    """Compare conditions over folds and seeds, and write a report. Run it again to resume.

    --only, --fold, --seed and --set can be repeated. The report has every finished run.
    """
    from signloom.studies.study import study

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
        overwrite=overwrite,
    )
    if ranks.rank() > 0:
        return
    if dry_run:
        _print_plan(result)
    for table in result.tables.values():
        if table.name not in ("examples", "conditions", "runs"):
            show(table.title)
            print_table([table.header, *table.texts])
            show()
    if result.report:
        show(f"The report is in {result.report}.")
    if result.failures:
        raise SignloomError("\n".join(["Not all of the study could be done.", *result.failures]))


def _print_plan(result: Study) -> None:
    rows = [["Condition", "Fold", "Seed", "Minutes"]]
    for run in result.runs:
        minutes = "finished" if run.finished else f"{run.estimated_minutes:.1f}"
        rows.append([run.condition, run.fold, str(run.seed), minutes])
    print_table(rows)
    left = [run.estimated_minutes or 0 for run in result.runs if not run.finished]
    total = f"{sum(left) / 60:.1f} hours" if sum(left) > 120 else f"{sum(left):.1f} minutes"
    show(f"{len(left)} of {len(result.runs)} runs are left: roughly {total} of training here.")
    for note in result.notes:
        show(note)
