"""Pupil Player exports."""

from pathlib import Path

import numpy as np
import pytest

import gazeprobe
from analyses.tasks import blob_pictures, write_table
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.probing import probe
from gazeprobe.data.sources import read_study
from gazeprobe.display.overlays import GAZE_COLOUR
from tests.nets import BlobNet, blob_model, wrap
from tests.studies import wander, write_video


@pytest.fixture
def export():
    """A trimmed export at a variable rate, whose gaze lies on a blob."""
    rng, folder = np.random.default_rng(0), Path("recording/exports/000")
    times, path = np.cumsum([0, *rng.uniform(0.02, 0.05, 39)]), wander(40, rng)
    write_video(folder / "world.mp4", blob_pictures(path), times=times)
    write_table(folder / "world_timestamps.csv", "# timestamps [seconds],pts", [(65 + time, 0) for time in times])
    samples = [(65.004 + times[i], 1910 + i, 0.3 if i == 5 else 1, x / 96, 1 - y / 64) for i, (x, y) in enumerate(path)]
    samples.append((65.04 + times[-1], 1950, 1, 0.9, 0.9))  # of the first frame after the trim
    write_table(folder / "gaze_positions.csv", "gaze_timestamp,world_index,confidence,norm_pos_x,norm_pos_y", samples)
    return folder, 65.004 + times, path


def test_gaze_is_flipped_and_put_on_the_trimmed_videos_frames(export):
    _, _, path = export
    path[5] = np.nan
    (track,) = read_study(Path("recording")).tracks.values()
    np.testing.assert_allclose(track.fixation_xy * (96, 64), path)


def test_exported_fixations_and_blinks_label_the_samples(export):
    folder, times, _ = export
    write_table(
        folder / "fixations.csv", "id,start_timestamp,duration", [(1, times[10], 1000 * (times[19] - times[10]))]
    )
    write_table(folder / "blinks.csv", "id,start_timestamp,duration", [(1, times[18], times[21] - times[18])])
    assert gazeprobe.check(folder).frames[["usable", "blink", "other_event"]].tolist() == [8, 4, 27]
    assert gazeprobe.check(folder, events="all").frames["usable"] == 35


def test_unlabelled_and_labelled_exports_run(export):
    whole = gazeprobe.hitrate(model=blob_model(), data=export[0])
    assert (whole.frames["scored"], whole.rows["hit_rate"][0], whole.settings["target"]) == (39, 1, "predicted")
    write_table("m.csv", "video,gaze,label,start,end", [(export[0] / "world.mp4", export[0], "red", 0.5, 1)])
    cut = gazeprobe.hitrate(model=blob_model(), data="m.csv")
    assert (cut.rows["hit_rate"][0], cut.summary["value"]["accuracy"]) == (1, 1)


def test_video_from_another_export_is_refused(export):
    write_video(export[0] / "world.mp4", blob_pictures(export[2][:30]))
    assert "lists 40 frames" in gazeprobe.check(export[0]).problems[0].items[0]


def test_drawn_gaze_lands_on_the_marker_in_the_real_video(real_data):
    folder = real_data / "trackers/pupil_player"
    drawn = gazeprobe.overlay(model=wrap(BlobNet()), data=folder, out="o.mp4", events="all")
    gaps = []
    with FrameReader(probe(folder / "world.mp4")) as source, FrameReader(probe(drawn.path)) as ours:
        for before, after, outcome in zip(
            source.read(range(58)), ours.read(range(58)), drawn.frames["outcome"], strict=True
        ):
            assert outcome == "scored"
            ring = np.argwhere(np.abs(after.astype(int) - GAZE_COLOUR).sum(2) < 120).mean(0)
            marker = np.argwhere(np.abs(before.astype(int) - (255, 0, 120)).sum(2) < 110)  # Player's magenta gaze trail
            gaps += [np.hypot(*(np.median(marker, axis=0) - ring))] if len(marker) else []
    print(f"{len(gaps)} markers; pixels from the ring: median {np.median(gaps):.1f}, largest {max(gaps):.1f}")
    assert len(gaps) > 40
    assert np.median(gaps) < 2
    assert max(gaps) < 30  # inside the ring; in a saccade the trail is a line
