"""Crops, windows and the alignment of samples with frames."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gazeprobe.data.gaze import Samples, Status, Track, nearest_frames
from gazeprobe.data.geometry import Crop
from gazeprobe.data.windows import Segment, window_starts
from gazeprobe.measures.frames import cell_times
from gazeprobe.measures.lookup import at_own_points

SEEDS = st.integers(0, 2**32 - 1)


def test_egteas_crop():
    assert Crop.centred((640, 480), 256, 224) == Crop(341, 256, 58, 16, 224)
    assert Crop.centred((480, 640), 256, 224) == Crop(256, 341, 16, 58, 224)
    assert Crop.centred((1088, 1080), 224, 224) == Crop(226, 224, 1, 0, 224)


@given(st.integers(16, 4000), st.integers(16, 4000), st.integers(8, 64), st.integers(0, 7), SEEDS)
def test_a_point_follows_its_pixel_through_the_crop(width, height, resize, margin, seed):
    crop = Crop.centred((width, height), resize, resize - margin)
    assert min(crop.width, crop.height) == resize
    assert abs(max(crop.width, crop.height) - max(width, height) * resize / min(width, height)) <= 0.5
    pixel = np.random.default_rng(seed).integers(crop.side, size=2)
    xy = crop.to_picture((pixel + 0.5) / crop.side)
    resized = np.zeros((crop.height, crop.width))
    resized[int(xy[1] * crop.height), int(xy[0] * crop.width)] = 1
    assert crop.cut(resized)[pixel[1], pixel[0]] == 1
    np.testing.assert_allclose(crop.from_picture(xy) * crop.side, pixel + 0.5)


@given(st.integers(1, 3000), st.integers(1, 130))
def test_cover_takes_the_fewest_windows_that_reach_every_frame(length, span):
    starts = window_starts(length, span, "cover")
    assert {frame for start in starts for frame in range(start, start + span)} >= set(range(length))
    assert (len(starts) - 1) * span < length
    assert max(starts) == max(length - span, 0)


@given(st.integers(1, 3000), st.integers(1, 130), st.integers(1, 30))
def test_identical_windows_keep_their_weight(length, span, count):
    wanted = np.floor(np.linspace(0, max(length - span, 0), count) + 1e-9)
    assert sorted(window_starts(length, span, count).elements()) == wanted.tolist()


def test_a_short_clip_repeats_its_last_frame():
    assert Segment(0, 10, 15, 0, (10,), (1,)).frames(0, 5, 2).tolist() == [10, 12, 14, 14, 14]


def test_a_cells_time_is_the_mean_of_its_frames():
    assert cell_times(np.arange(0, 64, 2.0), 4).tolist() == [7, 23, 39, 55]
    np.testing.assert_allclose(cell_times(np.arange(8.0), 3), [5 / 6, 3.5, 37 / 6])


def test_a_swept_blob_peaks_within_half_a_cell_and_an_edge_cell_at_its_centre():
    across = (np.arange(224) + 0.5) / 224
    for position in np.linspace(16, 208, 49):
        cells = np.exp(-0.5 * ((across * 224 - position) / 16) ** 2).reshape(7, 32).mean(1)
        values = at_own_points(np.broadcast_to(cells, (224, 1, 7)), np.c_[across, across], "linear")
        # Corner-aligned upsampling would put the outermost cells' values at the border, 16 pixels out.
        innermost = min(across[values >= values.max() - 1e-12] * 224, key=lambda x: abs(x - 112))
        assert abs(innermost - position) <= 16.5
        assert abs(innermost % 32 - 16) <= 0.51 or position % 32 == 0


@given(SEEDS, st.integers(1, 40))
def test_a_sample_goes_to_the_nearest_frame_within_a_tenth_of_a_second(seed, count):
    rng = np.random.default_rng(seed)
    frames = np.cumsum(rng.uniform(0.004, 0.4, count))
    times = rng.uniform(-0.5, frames[-1] + 0.5, 50)
    gaps = np.abs(times[:, None] - frames)
    assert (nearest_frames(times, frames) == np.where(gaps.min(1) <= 0.1, gaps.argmin(1), -1)).all()


@given(SEEDS, st.integers(0, 80))
def test_a_frames_point_is_the_mean_of_its_usable_samples_in_any_order(seed, count):
    rng = np.random.default_rng(seed)
    frame, xy = rng.integers(-2, 14, count), rng.uniform(-0.2, 1.2, (count, 2))
    xy[rng.random(count) < 0.1] = np.nan
    event = rng.choice([Status.USABLE, Status.SACCADE, Status.OTHER_EVENT, Status.BLINK], count).astype(np.uint8)
    track = Track.from_samples(Samples(frame, xy, event, True), np.arange(12.0))
    for events, admitted in (("fixations", event == Status.USABLE), ("all", event != Status.BLINK)):
        for index in range(12):
            usable = xy[(frame == index) & admitted & (xy >= 0).all(1) & (xy < 1).all(1)]
            np.testing.assert_allclose(track.xy(events)[index], usable.mean(0) if len(usable) else [np.nan] * 2)
            assert (track.statuses(events, slice(12))[index] == Status.USABLE) == bool(len(usable))
            assert (track.status[index] == Status.NO_SAMPLE) == (index not in frame)
