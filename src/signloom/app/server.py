"""`serve` and `record`: starting and stopping their server."""

import atexit
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from signloom.errors import SignloomError, UsageError, needs_extra
from signloom.progress import say

if TYPE_CHECKING:
    from fastapi import FastAPI

    from signloom.app.uploads import UploadQueue

HOST = "127.0.0.1"
PORT = 7860
MAX_UPLOAD_MB = 200


def serve(
    model: str | Path,
    *,
    phrases: str | Path | Sequence[str] | None = None,
    collect: str | Path | None = None,
    overwrite: bool = False,
    port: int = PORT,
    max_upload_mb: float = MAX_UPLOAD_MB,
    wait: bool = True,
) -> Server:
    """Serve the page and the HTTP call until Ctrl-C. Port 0 takes any free port.

    `collect` is a folder for the clips that visitors confirm or correct.
    With `wait` off, return the running server, to `stop()` or to use in a `with` block.
    """
    if not 0 < max_upload_mb <= 1e6:
        raise UsageError(f"The upload limit must be above 0 and up to 1e6 MB, not {max_upload_mb}.")
    max_upload_bytes = round(max_upload_mb * 1e6)

    def build(queue: UploadQueue) -> FastAPI:
        from signloom.app.about import describe
        from signloom.app.collecting import add_collecting_routes
        from signloom.app.corpus_folder import CorpusFolder
        from signloom.app.translating import translating_app
        from signloom.corpus.sentences import read_sentences
        from signloom.translation.translator import load

        corpus = None if collect is None else CorpusFolder(Path(collect), overwrite)
        translator = load(model, phrases=phrases)
        about = describe(translator, Path(model), collects=corpus is not None)
        about["max_upload_bytes"] = max_upload_bytes
        app = translating_app(translator, about, queue)
        if corpus:
            if translator.reads == "features":
                raise UsageError("--collect keeps poses or video, and this model reads features.")
            listed = read_sentences(phrases) if isinstance(phrases, str | Path) else []
            add_collecting_routes(app, translator, queue, corpus, listed)
        return app

    return _run(Server(build, "index.html", port, max_upload_bytes), wait)


def record(
    sentences: str | Path,
    output: str | Path,
    *,
    takes: int = 1,
    overwrite: bool = False,
    port: int = PORT,
    wait: bool = True,
) -> Server:
    """Serve a page on which signers record each sentence `takes` times, into the folder `output`.

    `port` and `wait` are as in `serve`.
    """
    if not 1 <= takes <= 100:
        raise UsageError(f"--takes must be from 1 to 100, not {takes}.")

    def build(queue: UploadQueue) -> FastAPI:
        from signloom.app.corpus_folder import CorpusFolder
        from signloom.app.recording import recording_app
        from signloom.corpus.sentences import read_sentences

        wanted = read_sentences(sentences)
        return recording_app(wanted, takes, queue, CorpusFolder(Path(output), overwrite))

    return _run(Server(build, "record.html", port, MAX_UPLOAD_MB * 10**6), wait)


def _run(server: Server, wait: bool) -> Server:
    if wait:
        with server, suppress(KeyboardInterrupt):
            say(f"Open {server.url} in a browser on this computer. Ctrl-C stops the server.")
            server.wait()
    return server


class Server:
    """It answers from the moment that it is made."""

    url: str
    uploads: Path
    """The folder that holds each clip while it is being read."""

    def __init__(
        self, build: Callable[[UploadQueue], FastAPI], page: str, port: int, max_upload_bytes: int
    ) -> None:
        with ExitStack() as undo:
            listener = undo.enter_context(_listen(port))
            with needs_extra("serve"):
                import python_multipart  # noqa: F401 - Starlette would miss it only at an upload.
                import uvicorn
                import websockets  # noqa: F401 - Likewise uvicorn, at the first camera.

                from signloom.app.camera import MAX_MESSAGE_BYTES
                from signloom.app.guard import with_page
                from signloom.app.uploads import UploadQueue

            queue = UploadQueue()
            undo.callback(queue.close)
            config = uvicorn.Config(
                with_page(build(queue), page, max_upload_bytes),
                lifespan="off",
                ws_max_size=MAX_MESSAGE_BYTES,
                ws_per_message_deflate=False,
                proxy_headers=False,
                log_config=None,
                timeout_graceful_shutdown=2,
            )
            server = uvicorn.Server(config)
            self.url, self.uploads = f"http://{HOST}:{listener.getsockname()[1]}", queue.folder
            self._thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            self._thread.start()

            @undo.callback
            def shut_down() -> None:
                server.should_exit = True
                self._thread.join()

            while not server.started:
                if not self._thread.is_alive():
                    raise SignloomError("The web server did not start; its error is printed above.")
                time.sleep(0.01)
            self._undo = undo.pop_all()
        atexit.register(self.stop)

    def wait(self) -> None:
        while self._thread.is_alive():
            time.sleep(0.2)  # On Windows, Ctrl-C does not interrupt a join.

    def stop(self) -> None:
        """Close the port, give up unfinished clips and delete them."""
        atexit.unregister(self.stop)
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"The port must be from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise SignloomError(
            f"Port {port} is in use, or not allowed. Choose another with --port; 0 takes any."
        ) from error
    # Otherwise each reply's body waits up to 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
