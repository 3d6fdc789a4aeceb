from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from signloom.app.server import PORT, record
from signloom.cli.commands.serve import AddToTable, Port, stop_cleanly_when_killed


def command(
    sentences: Annotated[
        Path,
        Argument(
            metavar="SENTENCES", help="One on each line, or a table with text and gloss columns."
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The corpus to start or to go on with.")
    ],
    takes: Annotated[int, Option(help="How often each signer signs each sentence.")] = 1,
    overwrite: AddToTable = False,
    port: Port = PORT,
) -> None:
    """Record a corpus with a camera, on a web page on this computer."""
    stop_cleanly_when_killed()
    record(sentences, output, takes=takes, overwrite=overwrite, port=port)
