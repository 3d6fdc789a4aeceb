import subprocess
import sys

import numpy as np
import torch

from signloom.errors import NoSigningError
from signloom.inputs import pixels
from signloom.inputs.pixels import PixelInput
from signloom.media.source import Source
from signloom.media.writing import write_video

INPUT = PixelInput(fps=5, size=32)


def brightening(path, frames=20, shape=(40, 64, 3), step=10):
    write_video(path, (np.full(shape, step * i, np.uint8) for i in range(frames)), 10)
    return Source(path)


def test_frames_are_taken_by_time_and_scaled_from_minus_one_to_one(tmp_path):
    signs = INPUT.open([brightening(tmp_path / "a.mp4")]).batch([0])
    assert signs.frames.shape == (10, 32, 32, 3)
    wanted = torch.arange(10) * 20 / 127.5 - 1
    torch.testing.assert_close(signs.scaled().mean((1, 2, 3)), wanted, atol=0.03, rtol=0)


def test_clips_past_the_store_are_decoded_again_to_the_same_frames(training_clips, monkeypatch):
    sources = [clip.source for clip in training_clips]
    stored = INPUT.open(sources).batch([3, 0, 1])
    monkeypatch.setattr(pixels, "DISK_SHARE", 0)
    assert torch.equal(INPUT.open(sources).batch([3, 0, 1]).frames, stored.frames)


def test_training_decodes_a_clip_once_for_all_runs_and_translation_keeps_nothing(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("SIGNLOOM_CACHE", str(tmp_path / "cache"))
    source, decoded, decode = brightening(tmp_path / "a.mp4"), [], PixelInput.decode
    monkeypatch.setattr(PixelInput, "decode", lambda *own: decoded.append(own) or decode(*own))
    frames = INPUT.open([source]).batch([0]).frames
    assert not list(tmp_path.rglob("*.npy"))
    for _ in range(2):
        assert torch.equal(INPUT.open([source], lasting=True).batch([0]).frames, frames)
    assert len(decoded) == 2
    brightening(source.path, step=5)
    assert not torch.equal(INPUT.open([source], lasting=True).batch([0]).frames, frames)


def test_each_bad_clip_has_its_cause_and_the_rest_go_on(tmp_path, training_clips, monkeypatch):
    monkeypatch.setattr(pixels, "MOST_FRAMES", 12)
    (tmp_path / "text.mp4").write_text("not a video")
    sources = [
        Source(tmp_path / "text.mp4"),
        Source(training_clips[0].source.path.with_suffix(".pose")),
        brightening(tmp_path / "still.mp4", step=0),
        brightening(tmp_path / "long.mp4", frames=25),
        brightening(tmp_path / "good.mp4"),
    ]
    clips = INPUT.open(sources)
    assert clips.lengths == [0, 0, 0, 0, 10]
    assert "not a video" in str(clips.errors[0])
    assert "this model reads video" in str(clips.errors[1])
    assert isinstance(clips.errors[2], NoSigningError)
    assert "up to 2.4 s" in str(clips.errors[3])


def test_a_picture_of_another_shape_than_in_training_is_remarked(tmp_path, training_clips):
    square = training_clips[0].source
    clips = INPUT.fitted([square]).open([square, brightening(tmp_path / "wide.mp4")])
    assert list(clips.notes) == [1]
    assert "64×40" in clips.notes[1][0]


def test_keypoint_models_need_no_video_library():
    code = "import sys, signloom.training.train; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torchvision", "transformers", "diffusers"} & set(loaded)
