"""The command's tables, figure and overlays."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gazeprobe
from analyses.tasks import write_table
from gazeprobe import progress
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.probing import probe
from gazeprobe.display.overlays import GAZE_COLOUR
from gazeprobe.display.text import Table, render_document
from tests.nets import BlobNet, blob_model, wrap
from tests.studies import blob_study
from tests.test_store import BUILDER


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noisy")
    data = blob_study(folder, (20, 30, 25, 35), look=lambda path, rng: path + rng.normal(0, 5, path.shape))
    return gazeprobe.hitrate(model=blob_model(), data=data, out=folder / "run.h5")


def test_standard_output_holds_the_json_alone(cli, blobs):
    Path("b.py").write_text(BUILDER)
    ran = cli("hitrate", "--model", "b.py:build", "--data", blobs, "--windows", "2", "--format", "json")
    report = json.loads(ran.stdout)
    assert [row["threshold"] for row in report["rows"]] == [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]
    assert report["rows"][0].keys() >= {
        "hit_rate",
        "ci_low",
        "ci_high",
        "area",
        "chance",
        "excess",
        "excess_ci_low",
        "excess_ci_high",
    }
    assert report["summary"].keys() >= {"auc", "shuffled_auc", "nss", "accuracy", "mean_class_accuracy"}
    assert sum(report["frames"].values()) == 2 * report["frames"]["total"] == 292
    assert "loading" in ran.stderr
    assert cli("--quiet", "hitrate", report["results"]).stderr == ""


def test_every_format_gives_the_same_numbers(cli, result):
    text = {
        name: cli("hitrate", result.path, "--format", name).stdout
        for name in ("table", "csv", "json", "markdown", "latex")
    }
    flat = pd.read_csv(io.StringIO(text["csv"]))
    np.testing.assert_allclose(flat[result.rows.columns], result.rows)
    np.testing.assert_allclose(pd.DataFrame(json.loads(text["json"])["rows"]), result.rows)
    assert flat["nss"][0] == pytest.approx(result.summary["value"]["nss"])
    for name in ("table", "markdown", "latex"):
        lines = [line.replace("|", " ").replace("&", " ").split() for line in text[name].splitlines()]
        for row in result.rows.itertuples():
            assert [f"{row.threshold:.2f}", f"{100 * row.hit_rate:.1f}"] in [line[:2] for line in lines]


def test_users_text_stays_text():
    document = [Table(["name"], [["<b>50% & _x_ $y$ | [a](b) [red]\n\\z"]])]
    assert r"\<b\>50% \& \_x\_ \$y\$ \| [a\](b) [red] \\z" in render_document(document, "markdown")
    assert r"\textless{}b\textgreater{}50\% \& \_x\_ \$y\$ \textbar{} {[}a{]}(b)" in render_document(document, "latex")
    assert "[red] \\z" in render_document(document, "table")


def test_a_name_is_no_formula_in_csv_or_in_a_figure(blobs):
    data = write_table(
        "m.csv", "clip,video,gaze,label", [("=1+1", blobs.parent / "c0.mp4", blobs.parent / "c0.csv", "red")]
    )
    assert "\n'=1+1," in gazeprobe.check(data).to_text("csv")
    gazeprobe.hitrate(model=wrap(BlobNet(), name=r"$\no{such$"), data=data, figure="f.svg")
    assert r"$\no{such$" in Path("f.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--areas", "10"], "like 0.1 for 10%"),
        (["--thresholds", "0.5;0.6"], "not a list of fractions"),
        (["--windows", "10"], "--windows cannot change"),
        (["--figure", "f.gif"], "must end in .png"),
    ],
)
def test_a_mistake_gives_a_short_message(cli, result, arguments, cause):
    ran = cli("hitrate", result.path, *arguments)
    assert (ran.exit_code != 0, ran.stdout) == (True, "")
    assert cause in ran.stderr


def test_the_figure_plots_the_tables_numbers(result):
    for axes, rows, x in zip(
        result.plot(),
        (result.by_threshold, result.by_area),
        (result.rows["threshold"], 100 * result.by_area["area"]),
        strict=True,
    ):
        for line, column in zip(axes.lines, ("hit_rate", "chance", "disc_hit_rate"), strict=True):
            np.testing.assert_allclose(line.get_xydata(), np.c_[x, 100 * rows[column]])


@pytest.mark.parametrize(
    ("mask", "rows"), [({"threshold": 0.7}, {"thresholds": [0.7]}), ({"area": 0.05}, {"areas": [0.05]})]
)
def test_overlays_mark_the_hits_that_the_table_counts(result, mask, rows):
    frames = [gazeprobe.overlay(result.path, clip=f"c{i}", out=f"{i}.png", frames=40, **mask).frames for i in range(4)]
    assert pd.concat(frames)["hit"].mean() == pytest.approx(
        gazeprobe.hitrate(result.path, **rows).rows["hit_rate"][0], abs=0.01
    )
    assert Image.open("0.png").width > 1600


def test_the_video_has_every_frame_with_gaze_and_outline_in_place(blobs):
    drawn = gazeprobe.overlay(model=blob_model(), data=blobs, clip="c1", out="o.mp4")
    video, gaze = probe(drawn.path), np.loadtxt(blobs.parent / "c1.csv", delimiter=",", skiprows=1)[:, 1:]
    assert (len(video), video.size) == (33, (384, 256))
    with FrameReader(video) as reader:
        for picture, point in zip(reader.read(range(33)), 4 * gaze, strict=True):
            ring = np.argwhere(np.abs(picture.astype(int) - GAZE_COLOUR).sum(2) < 170)[:, ::-1] + 0.5
            np.testing.assert_allclose((ring.min(0) + ring.max(0)) / 2, point, atol=2)
            outline = np.argwhere(picture[20:-20].min(2) > 190)[:, ::-1] + (0, 20)
            assert 20 < np.median(np.hypot(*(outline - point).T)) < 45


def test_video_without_gaze_can_be_drawn(blobs):
    data = write_table("m.csv", "video,label", [(blobs.parent / "c0.mp4", "red")])
    assert set(gazeprobe.overlay(model=blob_model(), data=data, out="o.png").frames["outcome"]) == {"no_gaze_file"}


def test_overlay_refuses_what_would_lose_or_misdraw(blobs):
    gazeprobe.hitrate(model=blob_model(), data=shutil.copytree(blobs.parent, "data"), out="run.h5")
    shutil.copy("data/c1.mp4", "data/c2.mp4")
    Path("data/c3.mp4").rename("moved.mp4")
    for options, cause in (
        ({"out": "data/c1.mp4"}, "exists"),
        ({"out": "data/c1.mp4", "overwrite": True}, "study's own videos"),
        ({"clip": "c9"}, "no clip 'c9'"),
        ({"clip": "c2"}, "not the file that the model saw"),
        ({"clip": "c3"}, "--video"),
    ):
        with pytest.raises(gazeprobe.GazeprobeError, match=cause):
            gazeprobe.overlay("run.h5", **{"out": "o.png"} | options)
    assert len(gazeprobe.overlay("run.h5", clip="c3", video="moved.mp4", out="o.png").frames) == 12


def test_long_work_logs_its_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", -1)
    with progress.working("Running windows", 4) as advance:
        advance(1)
    assert capsys.readouterr().err == "Running windows: 1/4, 0:00:00 left\n"
