from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from signloom.cli.options import (
    BaseUrl,
    CorpusPath,
    DevSigners,
    DryRun,
    Json,
    NoHoldout,
    Overwrite,
    TestSigners,
)
from signloom.cli.output import print_json, show
from signloom.errors import SignloomError


def command(
    corpus: CorpusPath,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The file to write or add to.")
    ],
    llm: Annotated[str | None, Option("--llm", metavar="NAME", help="The LLM to ask.")] = None,
    base_url: BaseUrl = None,
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Filter paraphrases made elsewhere.")
    ] = None,
    filter: Annotated[
        str,
        Option(metavar="meaning|paper", help="The meaning guard, or the paper's surface filter."),
    ] = "meaning",
    test_signers: TestSigners = None,
    dev_signers: DevSigners = None,
    no_holdout: NoHoldout = False,
    dry_run: DryRun = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write the training sentences in other words, for `train --paraphrases`."""
    from signloom.augment.paraphrase.generate import paraphrase

    report = paraphrase(
        corpus,
        output,
        llm=llm,
        base_url=base_url,
        source=source,
        filter=filter,
        dry_run=dry_run,
        test_signers=test_signers,
        dev_signers=dev_signers,
        no_holdout=no_holdout,
        overwrite=overwrite,
    )
    if json:
        print_json(asdict(report))
    else:
        show(report.plan() if dry_run else report.summary(output))
    if report.failed:
        raise SignloomError(
            f"{llm} gave no usable reply for {report.failed:,} of {report.sentences:,} sentences. "
            "Run the command again to ask for only those."
        )
    if report.rows_left_out:
        raise Exit(1)
