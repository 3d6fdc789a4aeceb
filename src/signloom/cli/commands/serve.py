import signal
from typing import Annotated

from typer import Option

from signloom.app.server import MAX_UPLOAD_MB, PORT, serve
from signloom.cli.options import ModelPath


def command(
    model: ModelPath,
    port: Annotated[int, Option(help="The port on 127.0.0.1; 0 takes a free one.")] = PORT,
    max_upload_mb: Annotated[float, Option(help="The largest file to accept.")] = MAX_UPLOAD_MB,
) -> None:
    """Translate clips on a web page or over HTTP, on this computer only."""
    # Being killed or losing the terminal must delete unfinished uploads, as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    serve(model, port=port, max_upload_mb=max_upload_mb)
