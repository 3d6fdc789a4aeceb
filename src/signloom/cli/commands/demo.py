from pathlib import Path
from typing import Annotated

from typer import Option

from signloom.cli import options
from signloom.cli.output import show

EXAMPLES_SHOWN = 5


def command(
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="DIR", help="Where to put the corpus, model and report."),
    ] = Path("signloom-demo"),
    overwrite: options.Overwrite = False,
) -> None:
    """Train on generated signers and translate one who was held out. Needs no download."""
    from signloom.cli.evaluation_text import print_evaluation
    from signloom.studies.demo import SYNTHETIC, demo

    result = demo(output, overwrite=overwrite)
    for row in result.test.rows[:EXAMPLES_SHOWN]:
        show(f"{row.clip.id}\n  signed:     {row.clip.text}\n  translated: {row.hypothesis}")
    print_evaluation(result.test)
    show(SYNTHETIC)
    show(f"The model is in {result.model}, and the report in {result.report}.")
