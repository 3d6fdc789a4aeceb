"""Starting and stopping the server."""

import atexit
import socket
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from signloom.errors import SignloomError, UsageError, needs_extra
from signloom.progress import say

HOST = "127.0.0.1"
PORT = 7860
MAX_UPLOAD_MB = 200


def serve(
    model: str | Path, *, port: int = PORT, max_upload_mb: float = MAX_UPLOAD_MB, wait: bool = True
) -> Server:
    """Serve the page and the HTTP call until Ctrl-C. Port 0 takes any free port.

    With `wait` off, return the running server, to `stop()` or to use in a `with` block.
    """
    if not 0 <= port <= 65535:
        raise UsageError(f"The port must be from 0 to 65535, not {port}.")
    if not 0 < max_upload_mb <= 1e6:
        raise UsageError(f"The upload limit must be above 0 and up to 1e6 MB, not {max_upload_mb}.")
    server = Server(model, port, round(max_upload_mb * 1e6))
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

    def __init__(self, model: str | Path, port: int, max_upload_bytes: int) -> None:
        self._undo = ExitStack()
        try:
            self._start(model, self._undo.enter_context(_listen(port)), max_upload_bytes)
        except BaseException:
            self.stop()
            raise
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

    def _start(self, model: str | Path, listener: socket.socket, max_upload_bytes: int) -> None:
        from signloom.translation.translator import Translator

        translator = Translator(model)
        with needs_extra("serve"):
            import uvicorn

            from signloom.app.api import build_api
            from signloom.app.desk import Desk
            from signloom.app.guard import Guard
            from signloom.app.reader import Reader

            desk = Desk()
            self._undo.callback(desk.close)
            reader = Reader(translator, desk.closing)
            warm = desk.queue(reader.warm_up)  # MediaPipe loads on another core, beside Gradio.
            from signloom.app.page import mount_page

        app = build_api(desk, reader)
        mount_page(app, desk, reader, translator.provenance)
        config = uvicorn.Config(
            Guard(app, max_upload_bytes),
            ws="none",
            proxy_headers=False,
            log_config=None,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        self.url, self.uploads = f"http://{HOST}:{listener.getsockname()[1]}", desk.folder
        self._thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        self._thread.start()

        @self._undo.callback
        def shut_down() -> None:
            desk.closing.set()
            server.should_exit = True
            self._thread.join()

        warm.result()
        while not server.started:
            if not self._thread.is_alive():
                raise SignloomError("The web server did not start; its error is printed above.")
            time.sleep(0.01)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise SignloomError(
            f"Port {port} is in use, or not allowed. Choose another with --port; 0 takes any."
        ) from error
    # Otherwise each reply's body waits up to 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
