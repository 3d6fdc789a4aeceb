"""Headless Chromium with a fake camera, for the tests and benchmarks of the pages."""

import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import av
from playwright.sync_api import sync_playwright

from signloom.media.frames import read_frames
from signloom.media.source import Source

CHROMIUM = shutil.which("chromium")
AXE = Path(__file__).resolve().parents[1] / "node_modules" / "axe-core" / "axe.min.js"
OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FPS = 25


@contextmanager
def chromium(camera):
    """Its camera is refused to a page until the page's context is granted it."""
    flags = [
        *(*OFFLINE, "--disable-gpu", "--deny-permission-prompts"),
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera.path}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


class FakeCamera:
    """A video of one picture, which Chromium reads again and again while we write over it.

    So it signs when it is told to, however slow the machine is.
    """

    def __init__(self, path, width=210, height=260):
        self.path, self._size = path, (width, height)
        self._header = f"YUV4MPEG2 W{width} H{height} F{FPS}:1 Ip A1:1 C420jpeg\nFRAME\n".encode()
        path.touch()
        self.show_nobody()

    def show_nobody(self):
        self.show(bytes([128]) * (self._size[0] * self._size[1] * 3 // 2))

    def pictures(self, video):
        frames = (av.VideoFrame.from_ndarray(p, "rgb24") for p in read_frames(Source(video), FPS))
        return [f.reformat(*self._size, "yuv420p").to_ndarray().tobytes() for f in frames]

    def show(self, picture):
        with self.path.open("r+b") as file:
            file.write(self._header + picture)

    def sign(self, pictures):
        """Play them at their speed. The last one stays, as a signer who has stopped moving."""
        for picture in pictures:
            self.show(picture)
            time.sleep(1 / FPS)
