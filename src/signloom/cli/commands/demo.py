from pathlib import Path
from typing import Annotated

from typer import Option

EXAMPLES_SHOWN = 5


def command(
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="DIR", help="Where to put the corpus, model and report."),
    ] = Path("signloom-demo"),
) -> None:
    """Train on generated signers and translate one who was held out. Needs no download."""
    from signloom.cli.evaluation_text import print_evaluation
    from signloom.studies.demo import SYNTHETIC, demo

    result = demo(output)
    for row in result.test.rows[:EXAMPLES_SHOWN]:
        print(f"{row.clip.id}\n  signed:     {row.clip.text}\n  translated: {row.hypothesis}")
    print_evaluation(result.test)
    print(SYNTHETIC)
    print(f"The model is in {result.model}, and the report in {result.report}.")
