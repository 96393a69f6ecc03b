"""Decoding, on generated files whose pixels spell the frame's number, and on awkward real ones."""

import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analyses.tasks import blob_pictures
from gazeprobe import GazeprobeError
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.encoding import write_mp4
from gazeprobe.data.probing import probe
from tests.conftest import program
from tests.studies import number_of, numbered, write_video

B_FRAMES = {"crf": "15", "g": "12", "bf": "3", "x264-params": "b-adapt=0:scenecut=0:open-gop=1"}
UNEVEN = np.cumsum([0, *np.random.default_rng(0).uniform(0.01, 0.09, 59)])
KINDS = {
    "b-frames.mp4": {"options": B_FRAMES},
    "b-frames.avi": {"options": B_FRAMES},
    "b-frames.ts": {"options": B_FRAMES},
    "no-timestamps.h264": {"options": B_FRAMES},
    "no-frame-count.mkv": {"options": B_FRAMES},
    "variable-rate.mp4": {"options": B_FRAMES, "times": UNEVEN},
    "late-start.mp4": {"options": B_FRAMES, "times": 3 + np.arange(60) / 24},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "keyint=12:log-level=none"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2", "g": "12"}},
}


@pytest.mark.parametrize("name", KINDS)
def test_seeking_gives_the_frame_asked_for(name):
    video = probe(write_video(Path(name), numbered(60), **KINDS[name]))
    times = KINDS[name].get("times", np.arange(60) / 24)
    np.testing.assert_allclose(video.time, times - times[0], atol=0.001)
    wanted = [*np.random.default_rng(0).permutation(60), 59, 59, *range(60)]
    with FrameReader(video) as reader:
        assert [number_of(picture) for picture in reader.read(wanted)] == wanted


def test_frames_that_an_edit_list_hides_are_not_counted():
    video = probe(write_video(Path("cut.mp4"), numbered(30), times=(np.arange(30) - 5) / 24, options=B_FRAMES))
    with FrameReader(video) as reader:
        assert [number_of(picture) for picture in reader.read(range(len(video)))] == list(range(5, 30))


@pytest.mark.parametrize("index", [-1, 10])
def test_a_frame_past_the_end_is_an_error(index):
    with (
        FrameReader(probe(write_video(Path("v.mp4"), numbered(10)))) as reader,
        pytest.raises(GazeprobeError, match="0 to 9"),
    ):
        next(reader.read([index]))


def brightest(picture):
    row, column = np.unravel_index(picture[..., 0].argmax(), picture.shape[:2])
    return column, row


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_video_is_shown_the_way_up_that_it_asks(degrees, mirrored):
    pictures = blob_pictures(np.array([[20.0, 12.0]] * 3), sigma=3)
    path = write_video(
        Path("v.mp4"), pictures, prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored)
    )
    wanted = np.rot90(pictures[0], degrees // 90)[:, :: -1 if mirrored else 1]
    with FrameReader(probe(path)) as reader:
        got = next(reader.read([1]))
    assert got.shape == wanted.shape
    np.testing.assert_allclose(brightest(got), brightest(wanted), atol=2)


def test_non_square_pixels_are_widened():
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    video = probe(write_video(Path("v.mp4"), blob_pictures(np.array([[20.0, 12.0]] * 3), sigma=3), prepare=widen))
    assert video.size == (192, 64)
    with FrameReader(video) as reader:
        np.testing.assert_allclose(brightest(next(reader.read([0]))), (40, 12), atol=3)


def test_written_video_keeps_its_colours_and_times():
    colour = np.full((32, 32, 3), (200, 40, 90), np.uint8)
    write_mp4(Path("v.mp4"), [(time, colour) for time in UNEVEN], 20)
    video = probe(Path("v.mp4"))
    np.testing.assert_allclose(video.time, UNEVEN, atol=1e-4)
    with FrameReader(video) as reader:
        np.testing.assert_allclose(next(reader.read([7])), colour, atol=2)


@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_file_cut_short_is_named(keep):
    write_mp4(Path("v.mp4"), enumerate(np.random.default_rng(0).integers(0, 255, (30, 64, 64, 3), np.uint8)), 1)
    whole = Path("v.mp4").read_bytes()
    Path("v.mp4").write_bytes(whole[: int(len(whole) * keep)])
    with pytest.raises(GazeprobeError, match=r"v\.mp4"):
        probe(Path("v.mp4"))


@pytest.mark.parametrize(
    ("name", "frames", "size"),
    [
        ("videos/decord/unordered.mov", 4, (50, 50)),
        ("videos/decord/video_90.mov", 3, (320, 568)),
        ("videos/decord/video_180.mov", 3, (568, 320)),
        ("videos/mediabunny/sar_2x1.mp4", 150, (1280, 360)),
        ("videos/moviepy/no_duration.webm", 74, (1280, 720)),
        ("videos/torchcodec/h264_10bits.mp4", 30, (200, 200)),
        ("videos/torchcodec/h265_video.mp4", 10, (128, 128)),
        ("actions/PS7A2P1T1.avi", 72, (640, 480)),
    ],
)
def test_real_video_gives_the_same_frames_sought_as_in_order(real_data, name, frames, size):
    video = probe(real_data / name)
    with av.open(str(video.path)) as container:
        assert len(video) == sum(1 for _ in container.decode(video=0)) == frames
    assert video.size == size
    wanted = np.random.default_rng(0).permutation(frames)[:5]
    with FrameReader(video) as reader:
        in_order = np.stack(list(reader.read(range(frames), (48, 48))))
        assert (np.stack(list(reader.read(wanted, (48, 48)))) == in_order[wanted]).all()


def test_every_real_video_shows_what_ffmpeg_shows(real_data):
    paths = [path for path in sorted((real_data / "videos").glob("*/*")) if path.name != "LICENSE"]
    assert len(paths) == 10
    for path in paths:
        command = [
            program("ffmpeg"),
            "-i",
            path,
            "-vf",
            "scale=64:64:flags=bilinear+full_chroma_int",
            "-fps_mode",
            "passthrough",
            "-f",
            "rawvideo",
        ]
        raw = subprocess.run([*command, "-pix_fmt", "rgb24", "-"], capture_output=True, check=True).stdout
        wanted = np.frombuffer(raw, np.uint8).reshape(-1, 64, 64, 3).astype(float)
        with FrameReader(probe(path)) as reader:
            got = np.stack(list(reader.read(range(len(reader.video)), (64, 64)))).astype(float)
        assert got.shape == wanted.shape, path
        error = np.abs(got - wanted).mean()
        assert error < 4, path
        assert error <= min(np.abs(np.roll(got, 1, axis=0) - wanted).mean(), np.abs(got[:, ::-1] - wanted).mean()), path


@pytest.fixture(scope="module")
def in_order(tmp_path_factory):
    pictures = blob_pictures(np.random.default_rng(0).uniform(20, 40, (60, 2)))
    video = probe(write_video(tmp_path_factory.mktemp("video") / "v.mp4", pictures, options=B_FRAMES))
    with FrameReader(video) as reader:
        return video, list(reader.read(range(60)))


@given(st.lists(st.tuples(st.sets(st.integers(0, 59), max_size=12), st.integers(0, 12)), max_size=4))
def test_leaving_out_unwanted_frames_changes_no_pixel_also_after_an_abandoned_read(in_order, reads):
    video, pictures = in_order
    with FrameReader(video) as reader:
        for frames, taken in reads:
            for frame, picture in zip(sorted(frames)[:taken], reader.read(sorted(frames)), strict=False):
                np.testing.assert_array_equal(picture, pictures[frame])
