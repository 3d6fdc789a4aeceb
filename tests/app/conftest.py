import socket
import time

import httpx
import numpy as np
import pytest
from chromium import CHROMIUM, FakeCamera, chromium

import signloom
from signloom.media.writing import write_video


@pytest.fixture(scope="module")
def server(toy_model):
    with signloom.serve(toy_model, port=0, max_upload_mb=2, wait=False) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    return FakeCamera(tmp_path_factory.mktemp("camera") / "camera.y4m")


@pytest.fixture(scope="module")
def browser(camera):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with chromium(camera) as running:
        yield running


@pytest.fixture(scope="session")
def poses(toy_corpus):
    return sorted((toy_corpus.parent / "clips").glob("signer-2-*.pose"))


@pytest.fixture(scope="session")
def eventually():
    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait_for


@pytest.fixture(scope="module", autouse=True)
def nothing_leaves_the_machine():
    """Stop, and then fail on, any look-up or connection that is not for 127.0.0.1."""
    attempts = []

    def local_only(function, host_in):
        def checked(*arguments, **keywords):
            if (host := host_in(arguments)) not in ("127.0.0.1", b"127.0.0.1"):
                attempts.append(host)
                raise OSError("not on this machine")
            return function(*arguments, **keywords)

        return checked

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", local_only(socket.getaddrinfo, lambda a: a[0]))
        patch.setattr(
            socket.socket, "connect", local_only(socket.socket.connect, lambda a: a[1][0])
        )
        yield
    assert not attempts


@pytest.fixture(scope="session")
def blank_take(tmp_path_factory):
    """The bytes of a video of two seconds."""
    path = tmp_path_factory.mktemp("blank") / "take.mp4"
    write_video(path, np.zeros((20, 64, 64, 3), np.uint8), 10)
    return path.read_bytes()
