import shutil
import subprocess
import wave
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
from numbered_video import number_of, numbered_picture, write_numbered
from PIL import Image

from signloom.errors import ClipError
from signloom.media.frames import FrameReader, probe, read_frames
from signloom.media.info import MediaInfo
from signloom.media.source import Crop, Source
from signloom.media.video import Video
from signloom.media.writing import write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *arguments], check=True)
    return arguments[-1]


def numbers(source, fps):
    return [number_of(picture) for picture in read_frames(source, fps)]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "Gebärde 手話: 1.MP4"
    return write_numbered(path, np.arange(1000) / 25, movflags="+faststart")


def test_frame_k_is_the_picture_at_start_plus_k_over_fps(video):
    assert numbers(Source(video), 12.5) == list(range(0, 1000, 2))
    assert numbers(Source(video, 30.2, 30.6), 12.5) == [755, 757, 759, 761, 763]
    assert numbers(Source(video, 39.9, 40.2), 50) == [997, 998, 998, 999, 999]
    assert probe(Source(video)) == MediaInfo(96, 32, 25, 40)
    assert probe(Source(video, 38, crop=Crop(2, 2, 10, 20))) == MediaInfo(10, 20, 25, 2)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "live.webm"])
def test_variable_rate_does_not_drift_over_an_hour(tmp_path, name):
    times_s = np.cumsum([0, *np.random.default_rng(0).choice([0.4, 2, 9.6], 900)])
    live = {"codec": "libvpx", "live": "1"} if name == "live.webm" else {"options": {"bf": "0"}}
    path = write_numbered(tmp_path / name, times_s, **live)
    assert (probe(Source(path)).duration_s is None) == (name == "live.webm")
    expected = np.searchsorted(times_s, 3300.1 + np.arange(20), "right") - 1
    assert numbers(Source(path, 3300.1, 3320.1), 1) == expected.tolist()
    with pytest.raises(ClipError, match="past the end"):
        numbers(Source(path, 4500, 4501), 1)


def test_avi_with_reordered_frames_and_cut_short(tmp_path):
    path = tmp_path / "a.avi"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"g": "50"})
        stream.cctx.width, stream.cctx.height = 96, 32
        for number in range(500):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(numbered_picture(number), "rgb24"))
            )
        container.mux(stream.encode())
    assert numbers(Source(path), 25) == list(range(500))
    assert numbers(Source(path, 14, 14.2), 25) == list(range(350, 355))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ClipError, match=r"cut short|damaged"):
        numbers(Source(path), 25)


def test_ntsc_rate_is_not_taken_for_30(tmp_path):
    path = write_numbered(tmp_path / "a.mp4", np.arange(2100) * 1001 / 30000)
    assert numbers(Source(path, 69, 70), 2) == [2067, 2082]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
@needs_ffmpeg
def test_rotation_and_pixel_shape_agree_with_ffmpeg(tmp_path, degrees, mirrored):
    picture = np.zeros((32, 48, 3), np.uint8)
    picture[:16, :16] = 255
    path = tmp_path / "phone.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25)
        stream.cctx.width, stream.cctx.height = 48, 32
        stream.codec_context.sample_aspect_ratio = 2
        stream.set_display_rotation(degrees, hflip=mirrored)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    ffmpeg("-i", path, tmp_path / "shown.png")
    size = (32, 96) if degrees % 180 else (96, 32)
    expected = np.asarray(Image.open(tmp_path / "shown.png").resize(size), float)
    (got,) = read_frames(Source(path), 25)
    assert (probe(Source(path)).width, probe(Source(path)).height) == size
    assert np.abs(got - expected).mean() < 4
    (cropped,) = read_frames(Source(path, crop=Crop(3, 5, 20, 25)), 25)
    assert np.array_equal(cropped, got[5:30, 3:23])


@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_time_starts_with_the_sound_if_the_picture_comes_later(tmp_path, name):
    pictures = write_numbered(tmp_path / "pictures.mp4", np.arange(500) / 25)
    sound = "-f", "lavfi", "-i", "sine=d=23:r=48000"
    path = ffmpeg(*sound, "-itsoffset", "3", "-i", pictures, "-c:v", "copy", tmp_path / name)
    assert probe(Source(path)).duration_s == pytest.approx(23, abs=0.04)
    assert numbers(Source(path, 0.03, 6), 1) == [0, 0, 0, 0, 25, 50]
    assert numbers(Source(path, 20.03, 22), 1) == [425, 450]


@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.mpg", "a.m2v", "a.flv"])
def test_every_frame_is_read_once_whatever_the_container(tmp_path, name):
    pictures = write_numbered(tmp_path / "pictures.mp4", np.arange(400) / 25)
    sound = () if name == "a.m2v" else ("-f", "lavfi", "-i", "sine=d=16")
    path = ffmpeg("-i", pictures, *sound, "-q:v", "2", tmp_path / name)
    assert probe(Source(path)).duration_s == pytest.approx(16, abs=0.1)
    assert numbers(Source(path), 25) == list(range(400))
    assert numbers(Source(path, 15.8, 16), 25) == list(range(395, 400))


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".ts", ".mpg"])
@pytest.mark.parametrize("starts_s", [(0, 0), (0, 3600), (95435, 20)])
def test_a_clock_that_restarts_jumps_or_wraps_runs_on(tmp_path, suffix, starts_s):
    pictures = write_numbered(tmp_path / "pictures.mp4", np.arange(400) / 25)
    parts = [
        ffmpeg("-i", pictures, "-output_ts_offset", str(start_s), tmp_path / f"{n}{suffix}")
        for n, start_s in enumerate(starts_s)
    ]
    path = tmp_path / f"joined{suffix}"
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    assert probe(Source(path)).duration_s == pytest.approx(32)
    assert numbers(Source(path), 25) == 2 * list(range(400))
    assert numbers(Source(path, 15.92, 16.08), 25) == [398, 399, 0, 1]
    assert numbers(Source(path, 30, 32), 1) == [350, 375]


@needs_ffmpeg
def test_interlaced_movement_is_not_combed(tmp_path):
    fields = np.zeros((600, 64, 96, 3), np.uint8)
    for number, field in enumerate(fields):
        field[:, number % 10 * 8 :][:, :16] = 255
    write_video(tmp_path / "fields.mp4", fields, 50)
    weave = "-vf", "interlace=lowpass=0", "-flags", "+ilme+ildct", "-g", "25", "-sc_threshold", "0"
    path = ffmpeg("-i", tmp_path / "fields.mp4", *weave, tmp_path / "a.mp4")
    got = np.array(list(read_frames(Source(path), 25)))
    assert np.abs(got - fields[::2].astype(float)).mean(axis=(1, 2, 3)).max() < 3
    assert np.array_equal(list(read_frames(Source(path, 11, 11.2), 25)), got[275:280])


@needs_ffmpeg
@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_hdr_has_the_colours_of_ordinary_video(tmp_path, transfer):
    skin = 200, 140, 110
    Image.new("RGB", (32, 32), skin).save(tmp_path / "skin.png")
    to_hdr = f"zscale=pin=709:tin=709:m=2020_ncl:p=2020:t={transfer}:npl=203,format=yuv420p10le"
    tags = "-color_primaries", "bt2020", "-color_trc", transfer, "-colorspace", "bt2020nc"
    path = ffmpeg("-i", tmp_path / "skin.png", "-vf", to_hdr, *tags, tmp_path / "a.mp4")
    (picture,) = read_frames(Source(path), 25)
    assert np.abs(picture - np.array(skin)).max() < 10


def test_sixteen_bit_grey_frames_keep_their_shades(tmp_path):
    Image.fromarray(np.array([[0, 100 * 257, 65535]], np.uint16)).save(tmp_path / "1.png")
    (picture,) = read_frames(Source(tmp_path), 25)
    assert picture.tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


def test_max_side_applies_after_the_crop(video):
    assert next(read_frames(Source(video), 1, 48)).shape == (16, 48, 3)
    assert next(read_frames(Source(video, crop=Crop(0, 0, 16, 32)), 1, 16)).shape == (16, 8, 3)


def test_overlapping_spans_decode_the_video_once(video, monkeypatch):
    decoded, decode = [], Video._decode
    monkeypatch.setattr(Video, "_decode", lambda *a: (decoded.append(1) or s for s in decode(*a)))
    with closing(FrameReader()) as reader:
        for start_s in range(0, 38, 2):
            pictures = reader.read(Source(video, start_s, start_s + 3), 1)
            assert list(map(number_of, pictures)) == [25 * (start_s + n) for n in range(3)]
        assert len(decoded) <= 1000
        assert number_of(next(reader.read(Source(video, 12, 13), 1))) == 300


def test_a_frame_folder_is_read_in_numeric_order(tmp_path):
    for number in range(1, 11):
        Image.fromarray(numbered_picture(number)).save(tmp_path / f"{number}.PNG")
    for clutter in ("Thumbs.db", "._1.png", "notes.txt"):
        (tmp_path / clutter).write_text("clutter")
    assert numbers(Source(tmp_path), 25) == list(range(1, 11))
    assert numbers(Source(tmp_path, 0.3, 0.9, fps=10), 5) == [4, 6, 8]
    (tmp_path / "7.PNG").write_text("damaged")
    with pytest.raises(ClipError, match=r"7\.PNG: cannot be read"):
        numbers(Source(tmp_path), 25)


def write_sound(path, video):
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))


def write_playlist(path, video):
    shutil.copy(video, path.with_name("other.mp4"))
    path.write_text("ffconcat version 1.0\nfile other.mp4\n")


def cut_short(path, video):
    with av.open(str(video)) as container:
        boundary = [packet.pos for packet in container.demux()][500]
    path.write_bytes(video.read_bytes()[:boundary])


def cut_before_its_index(path, video):
    whole = write_numbered(path, np.arange(100) / 25).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])


def damaged(path, video):
    with av.open(str(video)) as container:
        start, end = [packet.pos for packet in container.demux()][400:601:200]
    whole = video.read_bytes()
    path.write_bytes(whole[:start] + b"\xff" * (end - start) + whole[end:])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path, video: None, "no such file"),
        (lambda path, video: path.touch(), "is empty"),
        (lambda path, video: path.mkdir(), "no pictures"),
        (lambda path, video: path.write_text("some text"), "is a text file"),
        (lambda path, video: path.write_text("<!DOCTYPE html><HTML>"), "is a web page"),
        (lambda path, video: path.write_bytes(bytes(range(256))), "format is unknown"),
        (lambda path, video: Image.new("RGB", (9, 9)).save(path, "JPEG"), "is one picture"),
        (lambda path, video: Image.new("RGB", (9, 9)).save(path, "PNG"), "is one picture"),
        (cut_before_its_index, "cut short: its index is missing"),
        (damaged, "damaged after 1[0-9].[0-9] s"),
        (lambda path, video: path.write_bytes(video.read_bytes()[:-999]), "cut short, at 3"),
        (cut_short, "cut short"),
        (write_sound, "only sound"),
        (write_playlist, "playlist"),
        (lambda path, video: write_video(path, [np.zeros((2, 8200, 3), "u1")], 1), "limit is 8192"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, video, make, cause):
    make(tmp_path / "bad.mp4", video)
    with pytest.raises(ClipError, match=rf"bad\.mp4: .*({cause})"):
        list(read_frames(Source(tmp_path / "bad.mp4"), 1))


def test_a_url_is_refused_before_anything_is_opened(monkeypatch):
    monkeypatch.setattr(av, "open", None)
    with pytest.raises(ClipError, match="URL is never opened"):
        probe(Source(Path("https://example.invalid/a.mp4")))


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"start_s": 39, "end_s": 41}, "past the end, at 40.00 s"),
        ({"start_s": 3, "end_s": 2}, "before it ends"),
        ({"crop": Crop(90, 0, 10, 10)}, "does not fit in the 96×32"),
    ],
)
def test_a_span_or_crop_outside_the_video_is_refused(video, part, cause):
    with pytest.raises(ClipError, match=cause):
        probe(Source(video, **part))


def test_written_video_reads_back_with_even_sides(tmp_path):
    write_video(tmp_path / "a.mp4", (numbered_picture(n)[:31, :95] for n in range(5)), 12.5)
    assert probe(Source(tmp_path / "a.mp4")) == MediaInfo(96, 32, 12.5, 0.4)
    assert numbers(Source(tmp_path / "a.mp4"), 12.5) == list(range(5))


def test_a_failed_write_leaves_nothing(tmp_path):
    def frames():
        yield from map(numbered_picture, range(60))
        raise ClipError("broken")

    with pytest.raises(ClipError):
        write_video(tmp_path / "a.mp4", frames(), 25)
    assert not list(tmp_path.iterdir())
