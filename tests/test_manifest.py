"""Manifests and plain gaze tables, as people save them."""

import json
from pathlib import Path

import numpy as np
import pytest

import gazeprobe
from gazeprobe import GazeprobeError, limits
from gazeprobe.data.labels import class_indices
from gazeprobe.data.sources import read_study, require_runnable
from gazeprobe.data.study import Clip
from tests.studies import numbered, write_video

GAZE = "time,x,y,event,confidence\n" + "".join(f"{i / 24:.3f},{10.5 + i},20.25,fixation,0.9\n" for i in range(24))
MANIFEST = "video,gaze,label\nv.mp4,g.csv,cut\n"


@pytest.fixture(autouse=True)
def _video(_in_empty_folder):
    write_video(Path("v.mp4"), numbered(24))


def read(gaze=GAZE, manifest=MANIFEST, **options):
    Path("g.csv").write_bytes(gaze if isinstance(gaze, bytes) else gaze.encode())
    Path("m.csv").write_bytes(manifest.encode())
    study = read_study(Path("m.csv"), **options)
    require_runnable(study)
    return study


def pixels(study):
    return next(iter(study.tracks.values())).fixation_xy * (96, 64)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n"),
        lambda text: text.replace(",", ", ").replace("\n", " \n\n"),
        lambda text: "\ufeff" + text.replace("time", "TIME").replace("video", "Video").replace("fix", "FIX"),
        lambda text: "Study 3, day 2\n,,\n" + text + ",,,\n",
        lambda text: (
            "sep=;\n" + text.replace(",", ";").replace(".", ",").replace(",mp4", ".mp4").replace(",csv", ".csv")
        ),
        lambda text: "".join('"' + line.replace(",", '","') + '",\n' for line in text.splitlines()),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(change):
    study = read(change(GAZE), change(MANIFEST))
    np.testing.assert_allclose(pixels(study), [(10.5 + i, 20.25) for i in range(24)])
    assert [(clip.name, clip.label, clip.length) for clip in study.clips] == [("v", "cut", 24)]


def rows(header, row, count=24):
    return header + "\n" + "".join(row(i) + "\n" for i in range(count))


@pytest.mark.parametrize(
    ("gaze", "cause"),
    [
        ("", "is empty"),
        ("x,y\n1,2\n", "no header with frame or time"),
        (GAZE.encode("utf-16"), "not UTF-8"),
        ("frame,x,y,X\n0,1,2,3\n", "two columns named 'x'"),
        ("frame,x,y\n0,10,20\n1,ten,20\n", "line 3: x is 'ten'"),
        ("frame,x,y\n0,10,5,20,5\n", "5 values under 3 headings"),
        ('frame,x,y\n0,"1,234",20\n', "decimals or thousands"),
        ('frame,x,y\n0,"10,20\n1,10,20\n', "unclosed quote"),
        ("frame,x,y\n0.5,10,20\n", "not a whole number"),
        ("frame,x,y,confidence\n0,10,20,85\n", "Divide percentages"),
        ("frame,x,y,event\n0,10,20,1\n", "labels no fixation"),
        (rows("frame,x,y", lambda i: f"{i},0.4,0.6"), "look like fractions"),
        (rows("frame,x_norm,y_norm", lambda i: f"{i},40,30"), "If they are pixels"),
        (rows("frame,x,y", lambda i: f"{i},{90 + i},70"), "calibration area"),
        (rows("time,x,y", lambda i: f"{i * 42},40,30"), "milliseconds, call the column time_ms"),
        (rows("time,x,y", lambda i: f"{1.7e9 + i / 24},40,30"), "device's clock"),
    ],
)
def test_a_bad_or_ambiguous_gaze_table_is_named_with_its_cause(gaze, cause):
    with pytest.raises(GazeprobeError, match=rf"g\.csv.*{cause}"):
        read(gaze)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("file,label\nv.mp4,cut\n", "no header with the columns of a manifest"),
        ("video,gaze,label\n", "lists 0 clips"),
        (MANIFEST + "v.mp4,g.csv,cut\n", "line 3: clip 'v' repeats line 2"),
        ("video,gaze,participant,start\nv.mp4,g.csv,A,0\nv.mp4,g.csv,,0.5\n", "line 3: participant is empty"),
        ("video,gaze,start,end\nv.mp4,g.csv,0.5,0.2\n", "start < end"),
        ("video,gaze,start,end\nv.mp4,g.csv,0,20\n", "past the video's end"),
        ("video,gaze,split,start\nv.mp4,g.csv,train,0\nv.mp4,g.csv,test,0.5\n", "several splits.*train, test, all"),
        ("video,label\nv.mp4,cut\n", "no gaze file in the manifest"),
        ("video,gaze\ng.csv,g.csv\n", "cannot be read"),
    ],
)
def test_a_bad_manifest_is_named_with_its_cause(manifest, cause):
    with pytest.raises(GazeprobeError, match=rf"(?s)m\.csv.*{cause}"):
        read(manifest=manifest)


def test_samples_go_by_their_frame_and_never_by_their_row():
    got = pixels(read("frame,x,y\n7,70,7\n2,20,2\n2,30,4\n99,9,9\n"))
    np.testing.assert_allclose(got[[2, 7]], [(25, 3), (70, 7)])
    assert np.isnan(np.delete(got, [2, 7], axis=0)).all()


def test_video_at_another_rate_is_aligned_by_time():
    write_video(Path("v.mp4"), numbered(30), rate=30)
    got = pixels(read(rows("time,x,y", lambda i: f"{i / 300},{5 + i / 4},20", 300)))
    np.testing.assert_allclose(got[1:29, 0], 5 + np.arange(1, 29) / 30 * 75, atol=0.2)


def test_every_frame_is_counted_under_one_reason():
    samples = ["40,30,fixation,1", "0,0,fixation,1", "40,30,fixation,0.59", "40,30,blink,1", "96,30,fixation,1"]
    samples += ["-1,30,fixation,1", "40,30,saccade,1", "40,30,,1", ",,fixation,1", "40,30,fixation,0.6"]
    read(rows("frame,x,y,event,confidence", lambda i: f"{i},{samples[i]}", 10))
    counts = {"untracked": 3, "blink": 1, "outside_picture": 2, "no_sample": 14, "no_gaze_file": 0, "total": 24}
    assert gazeprobe.check("m.csv").frames.to_dict() == counts | {"usable": 2, "saccade": 1, "other_event": 1}
    assert gazeprobe.check("m.csv", events="all").frames.to_dict() == counts | {
        "usable": 4,
        "saccade": 0,
        "other_event": 0,
    }


def test_start_and_end_cut_half_open_clips_from_one_recording():
    study = read(
        manifest="video,gaze,start,end,Room\nv.mp4,g.csv,,0.5,a\nv.mp4,g.csv,0.5,0.667,b\n.\\v.mp4,g.csv,0.667,,c\n"
    )
    assert [(clip.start, clip.stop, clip.metadata["room"]) for clip in study.clips] == [
        (0, 12, "a"),
        (12, 16, "b"),
        (16, 24, "c"),
    ]
    assert len(study.tracks) == 1


def test_spellings_of_one_participant_or_split_are_one():
    study = read(
        manifest="video,gaze,participant,split,start\nv.mp4,g.csv,P1,Test,0\nv.mp4,g.csv,p1 ,test,0.5\n", split="TEST"
    )
    assert [clip.participant for clip in study.clips] == ["P1", "P1"]


def test_check_lists_every_missing_file_and_still_counts(cli):
    read()
    Path("m.csv").write_text(MANIFEST + "a.mp4,g.csv,cut\nb.mp4,h.csv,cut\n")
    result = cli("check", "--data", "m.csv", "--format", "json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["clips"], report["frames"]["usable"]) == (1, 3, 24)
    assert [Path(item).name for problem in report["problems"] for item in problem["items"]] == [
        "a.mp4",
        "b.mp4",
        "h.csv",
    ]
    assert cli("check", "--data", "m.csv", "--skip-missing").exit_code == 0


@pytest.mark.parametrize(
    ("limit", "cause"), [("TABLE_BYTES", "limit"), ("RECORDING_FRAMES", "limit"), ("CLIPS", "takes 1 to")]
)
def test_sizes_past_a_limit_are_refused(monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 0)
    with pytest.raises(GazeprobeError, match=cause):
        read()


@pytest.mark.parametrize(
    ("labels", "classes", "wanted"),
    [
        (["Cut_Onion", "wash", "fry"], ["wash", "cut onion"], [1, 0, -1]),
        (["1", "0", "2"], ["wash", "cut"], [1, 0, -1]),
        (["1", "2", "0"], ["1", "2", "3"], [0, 1, -1]),
        (["a", "A", "a "], ["A", "a"], [1, 0, -1]),
    ],
)
def test_labels_match_by_name_or_index(labels, classes, wanted):
    assert class_indices([Clip("", "", 0, 1, Path(), 0, label) for label in labels], classes).tolist() == wanted
