"""Workbooks, Windows paths, folders of frames, and any spelling of a table."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import gazeprobe
from analyses.tasks import write_table
from gazeprobe import GazeprobeError
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.probing import probe
from gazeprobe.data.sources import read_study, require_runnable
from gazeprobe.data.tables import read_table
from tests.nets import blob_model
from tests.studies import blob_study, number_of, numbered


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return Path(path)


def runnable(path):
    require_runnable(study := read_study(Path(path)))
    return study


@given(
    st.lists(st.tuples(*[st.integers(-(10**6), 10**6)] * 2), min_size=1, max_size=9),
    st.sampled_from([",", ";", "\t", "xlsx"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\n\n", "\r"]),
    st.sampled_from([[], ["Day 2"], ["x", ""]]),
    st.sampled_from([str.upper, str.title, " {} ".format]),
    st.booleans(),
)
def test_any_spelling_gives_the_numbers(tmp_path_factory, rows, separator, mark, end, title, case, commas):
    values, path = np.array(rows) / 100, tmp_path_factory.getbasetemp() / "table.csv"
    if separator == "xlsx":
        path = workbook(
            path.with_suffix(".xlsx"), data=[*([line] for line in title), [case("x"), "y"], *values.tolist()]
        )
    else:
        cells = [[f"{value:.2f}".replace(".", "," if commas else ".") for value in row] for row in values]
        lines = [separator.join(f'"{cell}"' for cell in row) for row in [[case("x"), "y"], *cells]]
        path.write_bytes((mark + end.join(title + lines)).encode())
    table = read_table(path, is_header={"x", "y"}.issubset, needs="x and y")
    np.testing.assert_array_equal(np.c_[table.numbers("x"), table.numbers("y")], values)


def test_workbooks_give_the_clean_result_and_two_fitting_sheets_are_refused():
    clean = runnable(blob_study(Path("study"), [12]))
    gaze = np.loadtxt("study/c0.csv", delimiter=",", skiprows=1).tolist()
    workbook(
        "study/g.xlsx",
        notes=[["by P0"]],
        gaze=[["Day 1"], [], [None, "Frame", "X (px)", "Y (px)"], *([None, *row] for row in gaze)],
    )
    listed = [["Video", "Gaze", "Label"], ["c0.mp4", "g.xlsx", 1.0]]
    study = runnable(workbook("study/m.xlsx", clips=listed))
    np.testing.assert_allclose(*(one.tracks["0:c0"].fixation_xy for one in (study, clean)))
    assert study.clips[0].label == "1"
    with pytest.raises(GazeprobeError, match="sheets 'train', 'test'"):
        runnable(workbook("study/m.xlsx", train=listed, test=listed))
    Path("study/m.xlsx").write_text("video,gaze")
    with pytest.raises(GazeprobeError, match="not a workbook"):
        runnable("study/m.xlsx")


def test_milliseconds_are_read_when_the_heading_says_so():
    blob_study(Path(), [12])
    write_table("c0.csv", "Time [ms],x,y", [(1000 * frame / 24, 10 + frame, 20) for frame in range(12)])
    np.testing.assert_allclose(runnable("manifest.csv").tracks["0:c0"].fixation_xy[:, 0] * 96, 10 + np.arange(12))


def test_windows_paths_are_found_under_the_manifest_and_never_mixed_up():
    for folder in ("P1", "P2", "."):
        blob_study(Path(folder), [9])
    rows = [(rf"D:\Lab\Study\{name}\C0.MP4", rf"{name}\c0.csv", "red") for name in ("P1", "p2")]
    study = runnable(write_table("m.csv", "video,gaze,label", rows))
    assert [clip.video for clip in study.clips] == [Path(name, "c0.mp4").resolve() for name in ("P1", "P2")]
    Path("P2/c0.mp4").unlink()
    with pytest.raises(GazeprobeError, match="1 video not found"):
        runnable("m.csv")


def as_frames(video, names="img_{}.png"):
    folder = video.with_suffix("")
    folder.mkdir()
    with FrameReader(probe(video)) as reader:
        for number, picture in enumerate(reader.read(range(len(reader.video))), 1):
            Image.fromarray(picture).save(folder / names.format(number))


def test_folders_of_frames_give_their_videos_result_and_seconds_need_fps():
    manifest = blob_study(Path(), [12, 20], people=1, look=lambda path, rng: path + rng.normal(0, 6, path.shape))
    wanted = gazeprobe.hitrate(model=blob_model(), data=manifest)
    for video in Path().glob("*.mp4"):
        as_frames(video)
    manifest.write_text(manifest.read_text().replace(".mp4", ""))
    got = gazeprobe.hitrate(model=blob_model(), data=manifest)
    np.testing.assert_allclose(got.rows, wanted.rows, atol=1e-6)
    assert got.per_frame["seconds"].isna().all()
    assert len(gazeprobe.overlay(got.path, out="o.png").frames) == 12
    with pytest.raises(GazeprobeError, match="Add fps"):
        gazeprobe.lag(got.path)
    write_table("c0.csv", "time,x,y", [(0.25, 40, 30)])
    with pytest.raises(GazeprobeError, match=r"given by time\. Add fps"):
        runnable(manifest)
    study = runnable(write_table("m.csv", "video,gaze,label,fps", [("c0", "c0.csv", "red", 20)]))
    assert np.flatnonzero(study.tracks["0:c0"].status == 0).tolist() == [5]


def test_frames_go_by_their_numbers_and_a_gap_or_a_bad_picture_is_named():
    Path("v").mkdir()
    for number, picture in enumerate(numbered(12)):
        for name in (f"{number}.jpg", f"flow_x_{number}.jpg"):
            Image.fromarray(picture).save(f"v/{name}")
    with FrameReader(probe(Path("v"))) as reader:
        assert [number_of(picture) for picture in reader.read([10, 2, 11])] == [10, 2, 11]
        Path("v/3.jpg").write_bytes(Path("v/3.jpg").read_bytes()[:-200])
        with pytest.raises(GazeprobeError, match=r"3\.jpg is missing, damaged"):
            next(reader.read([3]))
    Path("v/3.jpg").unlink()
    with pytest.raises(GazeprobeError, match=r"4\.jpg follows 2\.jpg"):
        probe(Path("v"))
