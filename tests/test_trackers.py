"""Each tracker's files: generated ones with a planted path, and real ones against a count made here."""

import csv
import gzip
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gazeprobe
from analyses.tasks import write_table
from gazeprobe.data.gaze import Track
from gazeprobe.data.sources import read_study, require_runnable
from gazeprobe.data.trackers import read_gaze
from gazeprobe.data.video import Video
from tests.studies import write_video

FRAMES, RATE, EPOCH = 30, 25, 1_685_088_812_484_000_000
TIMES = np.arange(FRAMES) / RATE


def nanoseconds(seconds):
    return EPOCH + np.round(np.asarray(seconds) * 1e9).astype(np.int64)


def json_lines(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("".join(json.dumps(entry) + "\n" for entry in entries).encode()))


def begaze(folder, seconds, xy, lost):
    rows = [
        (round(1e6 * t), "SMP", *(np.zeros(2) if bad else point * (1280, 960)), f"00:00:{f // RATE:02}:{f % RATE:02}")
        for t, point, bad in zip(seconds, xy, lost, strict=True)
        if (f := round(t * RATE)) >= 0
    ]
    header = "## [BeGaze]\n## Calibration Area:\t1280\t960\nTime\tType\tB POR X [px]\tB POR Y [px]\tFrame\n"
    (folder / "scene.txt").write_text(header + "".join("\t".join(map(str, row)) + "\n" for row in rows))
    return folder / "scene.txt", folder / "scene.mp4"


def pupil_cloud(folder, seconds, xy, lost):
    write_table(folder / "world_timestamps.csv", "section id,timestamp [ns]", [("s", t) for t in nanoseconds(TIMES)])
    rows = zip(nanoseconds(seconds), *(xy * (1600, 1200)).T, 1.0 - lost, strict=True)
    return write_table(folder / "gaze.csv", "timestamp [ns],gaze x [px],gaze y [px],worn", rows), folder / "0-9.mp4"


def neon(folder, seconds, xy, lost):
    nanoseconds(TIMES).tofile(folder / "Neon Scene Camera v1 ps1.time")
    for part, own in enumerate(np.array_split(np.arange(len(xy)), 11), 1):
        nanoseconds(seconds[own]).tofile(folder / f"gaze ps{part}.time")
        (xy[own] * (1600, 1200)).astype("<f4").tofile(folder / f"gaze ps{part}.raw")
        np.where(lost[own], 0, 255).astype("u1").tofile(folder / f"worn ps{part}.raw")
    return folder / "gaze ps1.raw", folder / "Neon Scene Camera v1 ps1.mp4"


def tobii2(folder, seconds, xy, lost):
    clock = (85_000_000 + np.round(seconds * 1e6).astype(int)).tolist()
    entries = [{"ts": t, "s": int(bad), "gp": list(point)} for t, point, bad in zip(clock, xy, lost, strict=True)]
    others = [{"ts": 85_640_000, "s": 0, "vts": 640_000}, {"ts": 1, "s": 0, "evts": 5}, {"ts": 1, "s": 0, "gp3": [1]}]
    json_lines(path := folder / "segments/1/livedata.json.gz", (entries + others)[::-1])
    return path, path.with_name("fullstream.mp4")


def tobii3(folder, seconds, xy, lost):
    data = ({} if bad else {"gaze2d": list(point)} for point, bad in zip(xy, lost, strict=True))
    json_lines(path := folder / "gazedata.gz", ({"type": "gaze", "timestamp": t, "data": next(data)} for t in seconds))
    return path, folder / "scenevideo.mp4"


def ego4d(folder, seconds, xy, lost):
    rows = [(t, 10583.0, 0.1 if bad else 1, x, 1 - y) for t, (x, y), bad in zip(seconds, xy, lost, strict=True)]
    header = "canonical_timestamp_s,world_index,confidence,norm_pos_x,norm_pos_y"
    return write_table(folder / "uid.csv", header, rows), folder / "uid.mp4"


TRACKERS = [begaze, pupil_cloud, neon, tobii2, tobii3, ego4d]


def planted(write, folder, seed=0):
    """Three samples a frame, around the frame's time; and each frame's mean tracked point."""
    rng = np.random.default_rng(seed)
    seconds = np.sort(np.repeat(TIMES, 3) + rng.uniform(-0.019, 0.019, 3 * FRAMES))
    xy, lost = rng.uniform(0.05, 0.95, (3 * FRAMES, 2)), rng.random(3 * FRAMES) < 0.4
    kept = np.ma.masked_array(xy, np.c_[lost, lost]).reshape(FRAMES, 3, 2)
    folder.mkdir(exist_ok=True)
    return *write(folder, seconds, xy, lost), kept.mean(axis=1).filled(np.nan)


def scene(path, size=(64, 48), frames=FRAMES):
    write_video(path, np.zeros((frames, size[1], size[0], 3), np.uint8), rate=RATE)


@pytest.mark.parametrize("write", TRACKERS)
def test_a_trackers_folder_gives_the_planted_path_alone_or_in_a_manifest(write):
    gaze, video, wanted = planted(write, Path("recording"))
    scene(video)
    rows = [(video, "recording", "a", 0, 0.5), (video, gaze, "b", 0.5, 1)]
    for data in (Path("recording"), write_table("m.csv", "video,gaze,label,start,end", rows)):
        require_runnable(study := read_study(Path(data)))
        (track,) = study.tracks.values()
        np.testing.assert_allclose(track.fixation_xy, wanted, atol=1e-6)


@given(st.sampled_from(TRACKERS), st.integers(0, 2**32), st.integers(1, 400))
def test_any_path_is_recovered_on_a_video_of_any_scale(tmp_path_factory, write, seed, scale):
    gaze, path, wanted = planted(write, tmp_path_factory.mktemp("tracker"), seed)
    samples = read_gaze(gaze, Video(path, TIMES, (4 * scale, 3 * scale), (False,) * 3, None, np.zeros(1), (0, 0)))
    track = Track.from_samples(samples, TIMES)
    np.testing.assert_allclose(track.fixation_xy, wanted, atol=1e-6)


def test_neons_events_label_its_samples_and_each_part_of_its_video_is_a_clip():
    gaze, video, _ = planted(neon, Path("recording"))
    for part in gaze.parent.glob("worn*"):
        part.unlink()
    for part, own in enumerate(np.split(TIMES, 2), 1):
        nanoseconds(own).tofile(video.with_name(f"Neon Scene Camera v1 ps{part}.time"))
        scene(video.with_name(f"Neon Scene Camera v1 ps{part}.mp4"), frames=15)
    edges = nanoseconds(TIMES - 0.02).tolist()
    np.array([edges[2], edges[4]]).tofile("recording/blinks ps1.raw")
    movements = [(1, edges[0], edges[20], [0] * 10), (0, edges[20], edges[23], [0] * 10)]
    np.array(movements, "<i4,<i8,<i8,(10,)<f4").tofile("recording/fixations ps1.raw")
    checked = gazeprobe.check("recording")
    assert checked.clips["usable"].tolist() == [13, 5]
    assert checked.frames[["blink", "saccade", "other_event"]].tolist() == [2, 3, 7]


def problems(data):
    return " ".join(item for problem in gazeprobe.check(data).problems for item in problem.items)


def test_what_would_misplace_gaze_is_refused():
    gaze, video, _ = planted(pupil_cloud, Path("cloud"))
    scene(video, (96, 54))
    assert "shape of neither" in problems("cloud")
    scene(video, frames=FRAMES + 9)
    assert "lists 30 frames" in problems("cloud")
    scene(video)
    write_table(gaze, "timestamp [ns],gaze x [px],gaze y [px]", [("1.68509E+18", 5, 5)] * 9)
    assert "spreadsheet has rounded" in problems("cloud")

    gaze, *_ = planted(tobii3, Path("tobii"))
    gaze.write_bytes(gaze.read_bytes()[:-200])
    assert "cut short" in problems("tobii")


@pytest.mark.parametrize("yaw", ["yaw_rads_cpf", "left_yaw_rads_cpf"])
def test_aria_is_refused_with_what_to_export(cli, yaw):
    write_table("general_eye_gaze.csv", f"tracking_timestamp_us,{yaw},pitch_rads_cpf", [(1, 0.1, 0.1)])
    for data in (".", "general_eye_gaze.csv"):
        ran = cli("check", "--data", data)
        assert ran.exit_code == 1
        assert all(words in " ".join(ran.stdout.split()) for words in ("angles, not pixels", "export a table of time"))


def place(x, y, width=1, height=1):
    return (
        "untracked"
        if x == y == 0 or np.isnan(x)
        else "usable"
        if 0 <= x < width and 0 <= y < height
        else "outside_picture"
    )


def real_statuses(folder):
    def table(name, **options):
        return csv.DictReader((line for line in (folder / name).open() if not line.startswith("##")), **options)

    def entries(name):
        return map(json.loads, gzip.decompress((folder / name).read_bytes()).splitlines())

    if folder.name == "begaze37":
        for row in table("recording.txt", delimiter="\t"):
            yield place(float(row["B POR X [px]"]), float(row["B POR Y [px]"]), 1280, 960)
    elif folder.name == "neon":
        yield from (place(*xy, 1600, 1200) for xy in np.fromfile(folder / "gaze ps1.raw", "<f4").reshape(-1, 2))
    elif folder.name == "pupil_cloud":
        for row in table("gaze.csv"):
            found = (
                "blink" if row["blink id"] else place(float(row["gaze x [px]"]), float(row["gaze y [px]"]), 1088, 1080)
            )
            yield "other_event" if found == "usable" and not row["fixation id"] else found
    elif folder.name == "tobii_glasses2":
        for entry in (entry for entry in entries("segments/1/livedata.json.gz") if "gp" in entry):
            yield "untracked" if entry["s"] else place(*entry["gp"])
    else:
        yield from (place(*entry["data"].get("gaze2d", (0, 0))) for entry in entries("gazedata.gz"))


@pytest.mark.parametrize(
    ("name", "frames"),
    [("begaze37", 54 * 24 + 12), ("neon", 292), ("pupil_cloud", 516), ("tobii_glasses2", 0), ("tobii_glasses3", 0)],
)
def test_real_recordings_without_video_are_counted(real_data, name, frames):
    checked = gazeprobe.check(real_data / "trackers" / name)
    counted = Counter(real_statuses(real_data / "trackers" / name))
    assert checked.samples[checked.samples > 0].to_dict() == {"total": counted.total(), **counted}
    assert checked.frames["total"] == frames
    assert [problem.kind for problem in checked.problems if problem.severity == "error"] == ["missing_video"]
