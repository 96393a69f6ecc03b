"""EGTEA Gaze+: a generated download in both BeGaze versions, and the real labels and gaze."""

import json
from pathlib import Path

import numpy as np
import pytest

import gazeprobe
from analyses.tasks import blob_pictures
from gazeprobe.data.geometry import Crop, inside
from gazeprobe.data.sources import read_study
from gazeprobe.data.windows import plan_segments
from gazeprobe.measures.hitrate import disc_hit_rates
from tests.nets import BlobNet, wrap
from tests.studies import numbered, write_video

OLD, NEW = "OP01-R01-Salad", "P02-R01-Salad"
CLIPS = [f"{OLD}-4300-5100-F000101-F000124", f"{NEW}-4300-5100-F000101-F000124"]


def write_begaze(path, new, rate=24):
    """30 Hz samples whose x is 4 × their frame. The old version stops at frame 199, the new at 114."""
    lines = ["## [BeGaze]", "## Calibration Area:\t1280\t960", "##"]
    eyes = "L POR X [px]\tL POR Y [px]" + "\tB POR X [px]\tB POR Y [px]" * new
    lines.append(f"Time\tType\tTrial\t{eyes}\tFrame\tAux1\t{'B' if new else 'L'} Event Info")
    for sample in range(144 if new else 250):
        frame = sample * rate // 30
        x, y = {103: ("NaN", "NaN") if new else (0, 0), 104: (2e6, 480)}.get(frame, (4 * frame, 480))
        event = {105: "Blink", 106: "Saccade", 107: "-"}.get(frame, "Fixation")
        position, code = ("9\t9\t", f"00:00:{frame // rate:02d}:{frame % rate:02d}") if new else ("", frame)
        lines.append(f"{7_000_000 + sample * 33_333}\tSMP\t1\t{position}{x}\t{y}\t{code}\t\t{event}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("\r\n".join(lines).encode())


@pytest.fixture
def download():
    root = Path("egtea")
    (labels := root / "action_annotation").mkdir(parents=True)
    for kind, text in {
        "action": "Turn on tap 1\nCut big onion 2",
        "verb": "Turn on 1\nCut 2",
        "noun": "tap 1\nonion 2",
    }.items():
        (labels / f"{kind}_idx.txt").write_text(text)
    for split in ("test_split1", "test_split2", "test_split3", "train_split1"):
        lines = [f"{CLIPS[0]} 2 2 2 1", f"{CLIPS[1]} 1 1 1"]
        (labels / f"{split}.txt").write_text("\n".join(lines if split.endswith("1") else lines[:1]))
    write_begaze(root / f"gaze_data/gaze_data/{OLD}.txt", new=False)
    write_begaze(root / f"gaze_data/gaze_data/{NEW}-GazeData.txt", new=True)
    for name, recording in zip(CLIPS, (OLD, NEW), strict=True):
        write_video(root / "cropped_clips" / recording / f"{name}.mp4", numbered(24))
    return root


@pytest.mark.parametrize("offset", [0, -1])
def test_both_versions_are_aligned_by_frame_and_scaled_by_the_calibration_area(download, offset):
    study = read_study(download, split="test1", gaze_offset=offset)
    for clip, last in zip(study.clips, (124, 114), strict=True):
        source = np.arange(101, 125) + offset
        wanted = np.where(np.isin(source, range(103, 108)) | (source > last), np.nan, source * 4 / 1280)
        np.testing.assert_allclose(study.tracks[clip.recording].fixation_xy[clip.start : clip.stop, 0], wanted)


def test_labels_count_from_one_and_keep_their_spaces(download):
    first = read_study(download, split="test2").clips[0]
    assert (first.label, first.participant) == ("Cut big onion", "OP01")
    assert first.metadata == {"action": "Cut big onion", "verb": "Cut", "noun": "onion, tap"}


def test_check_counts_each_reason_and_names_the_partly_covered_clip(download):
    result = gazeprobe.check(download, split="test1")
    reasons = dict.fromkeys(("saccade", "other_event", "outside_picture", "blink", "untracked"), 2)
    assert result.frames.to_dict() == {"total": 48, "usable": 28, "no_sample": 10, "no_gaze_file": 0, **reasons}
    assert result.ok
    assert [problem.items for problem in result.problems] == [(CLIPS[1],)]


def test_an_analysis_needs_a_split(download):
    with pytest.raises(gazeprobe.GazeprobeError, match="test1, test2, test3, train1"):
        gazeprobe.hitrate(model=wrap(BlobNet()), data=download)


@pytest.mark.parametrize(("frames", "rate"), [(30, 30), (24, 30), (20, 24)])
def test_video_that_was_reencoded_or_recut_is_refused(download, frames, rate):
    write_video(download / "cropped_clips" / OLD / f"{CLIPS[0]}.mp4", numbered(frames), rate=rate)
    with pytest.raises(gazeprobe.GazeprobeError, match=f"{frames} frames at {rate} a second, not 24 at 24"):
        gazeprobe.hitrate(model=wrap(BlobNet()), data=download, split="test2")


@pytest.mark.parametrize("new", [False, True])
def test_an_export_is_refused_for_video_of_another_rate(new):
    write_begaze(Path("g.txt"), new, rate=30)
    Path("m.csv").write_text("video,gaze\nv.mp4,g.txt\n")
    write_video(Path("v.mp4"), numbered(100), rate=30)
    assert gazeprobe.check("m.csv").frames["usable"] == 100
    write_video(Path("v.mp4"), numbered(80), rate=24)
    assert "counts 30 frames a second, but its video has 24" in gazeprobe.check("m.csv").problems[0].items[0]


def test_real_counts(real_data, cli):
    result = cli("check", "--data", real_data / "egtea", "--split", "test1", "--format", "json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1  # it has no video
    assert (report["clips"], report["classes"], report["frames"]["total"]) == (2022, 106, 206_649)
    assert (report["clips_with_gaze_file"], report["frames_with_gaze_file"], report["frames"]["usable"]) == (
        142,
        13_791,
        8464,
    )
    assert report["median_gaze"] == pytest.approx([0.499, 0.678], abs=0.0005)


def test_real_recordings_that_end_early(real_data):
    result = gazeprobe.check(real_data / "egtea")
    found = {problem.kind: problem.items for problem in result.problems}
    assert len(result.clips) == 10_321
    assert [
        sum(name.startswith(key) for name in found["no_gaze"]) for key in ("OP01-R06", "OP03-R01", "OP03-R07", "")
    ] == [24, 42, 2, 68]
    assert [name[:8] for name in found["partial_gaze"]] == ["OP03-R07"]
    assert [("OP03-R01" in item, "out of order" in item) for item in found["suspicious_gaze"]] == [(True, True)]


def test_real_window_counts_and_disc(real_data):
    study = read_study(real_data / "egtea", split="test1")
    assert [plan_segments(study.clips, 64, windows)[-1].rows.stop for windows in (10, "cover")] == [8966, 4172]
    gaze = np.concatenate([study.tracks[clip.recording].fixation_xy[clip.start : clip.stop] for clip in study.clips])
    gaze = Crop.centred((640, 480), 256, 224).from_picture(gaze)
    gaze = gaze[inside(gaze)]
    within_radius = np.hypot(*(gaze - np.median(gaze, axis=0)).T) <= (0.1 / np.pi) ** 0.5
    assert disc_hit_rates(gaze, np.array([0.1]))[0] == pytest.approx(within_radius.mean(), abs=0.002)


@pytest.fixture(scope="module")
def other_parser(real_data):
    """Another parser's gaze for 20 clips, as fractions of the picture."""
    return {
        path.stem: np.load(path).astype(float) for path in sorted((real_data / "egtea_per_clip_gaze").glob("*.npy"))
    }


@pytest.mark.parametrize(("offset", "low", "high"), [(0, 0.9, 1), (1, 0, 0.1), (-1, 0, 0.1)])
def test_real_gaze_agrees_with_another_parser_at_no_other_offset(real_data, other_parser, offset, low, high):
    study = read_study(real_data / "egtea", split="all", gaze_offset=offset)
    gaps = np.concatenate(
        [
            np.hypot(*((study.tracks[c.recording].fixation_xy[c.start : c.stop] - other_parser[c.name]) * (640, 480)).T)
            for c in study.clips
            if c.name in other_parser
        ]
    )
    share = (gaps[np.isfinite(gaps)] <= 1).mean()
    print(f"offset {offset}: {share:.1%} of {np.isfinite(gaps).sum()} frames within a pixel")
    assert low <= share <= high


def test_a_model_that_finds_a_blob_drawn_at_real_gaze_hits(real_data, other_parser):
    for folder in ("action_annotation", "gaze_data"):
        Path(folder).symlink_to(real_data / "egtea" / folder)
    for name, xy in other_parser.items():
        pictures = blob_pictures(xy * (160, 120), size=(160, 120))
        write_video(Path("cropped_clips", "-".join(name.split("-")[:3]), f"{name}.mp4"), pictures)
    model = wrap(BlobNet((8, 14, 14)), resize=128, crop=112)
    model.net.fc.bias.data[0] = 1
    result = gazeprobe.hitrate(model=model, data=".", split="all", skip_missing=True, target="predicted")
    print(result)
    assert (result.settings["clips"], result.settings["skipped_clips"]) == (20, 10_301)
    assert result.rows["hit_rate"][0] >= 0.95
    assert "10,301 clips left out" in result.warnings[0]
