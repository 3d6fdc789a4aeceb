import signal
from pathlib import Path
from typing import Annotated

from typer import Option

from signloom.app.server import MAX_UPLOAD_MB, PORT, serve
from signloom.cli.options import ModelPath, Phrases

Port = Annotated[int, Option(help="The port on 127.0.0.1; 0 takes a free one.")]
AddToTable = Annotated[
    bool,
    Option("--overwrite", help="Add to a clips.csv that was edited, or written by someone else."),
]


def command(
    model: ModelPath,
    phrases: Phrases = None,
    collect: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep clips that visitors confirm or correct, if they agree."),
    ] = None,
    overwrite: AddToTable = False,
    port: Port = PORT,
    max_upload_mb: Annotated[float, Option(help="The largest file to accept.")] = MAX_UPLOAD_MB,
) -> None:
    """Translate a camera or files on a web page, or over HTTP, on this computer only."""
    stop_cleanly_when_killed()
    serve(
        model,
        phrases=phrases,
        collect=collect,
        overwrite=overwrite,
        port=port,
        max_upload_mb=max_upload_mb,
    )


def stop_cleanly_when_killed() -> None:
    """Being killed or losing the terminal must delete unfinished uploads, as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
