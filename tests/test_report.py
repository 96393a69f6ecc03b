"""The report: its page in a real browser, its files, and users' text in each of them."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import gazeprobe
from analyses.tasks import write_table
from gazeprobe import GazeprobeError
from gazeprobe.data.probing import probe
from gazeprobe.display.text import number
from tests.conftest import ROOT, program
from tests.nets import BlobNet, blob_model, wrap
from tests.studies import blob_study

NASTY = ["<script>alert(1)</script>", "50% & _x_", "$x$", "=1+1", "../x", r"* [a] \b #{~^}"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two runs whose every name is troublesome, the first with analyses; and their report."""
    folder = tmp_path_factory.mktemp("report")
    blob_study(folder, [20, 33, 19, 41, 16, 27], look=lambda path, rng: path + rng.normal(0, 5, path.shape))
    rows = [(name, f"c{i}.mp4", f"c{i}.csv", NASTY[i % 2], NASTY[i // 2], name) for i, name in enumerate(NASTY)]
    Path(folder, "c0.csv").write_text(Path(folder, "c0.csv").read_text().replace("\n0,", "\n99,"))
    data = write_table(folder / "m.csv", "clip,video,gaze,label,participant,../kind $x$", rows)
    runs = [folder / "=1+1 $x$.h5", folder / "50% & _x_ <b>.h5"]
    for run, grid in zip(runs, (8, 3), strict=True):
        model = wrap(BlobNet((8, grid, grid)), classes=NASTY[:2], name=NASTY[0] + NASTY[2])
        gazeprobe.hitrate(model=model, data=data, out=run)
    gazeprobe.hitrate(runs[0], by="../kind $x$")
    gazeprobe.lag(runs[0], max_lag=0.3)
    before = runs[0].read_bytes()
    report = gazeprobe.report(runs, out=folder / "out/report", published=True)
    assert runs[0].read_bytes() == before
    return runs, report


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser):
    """Opens a page, and afterwards requires that it raised nothing and asked for nothing."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda asked: asked.is_navigation_request() or asked.url.startswith("data:") or trouble.append(asked.url),
    )

    def open_page(path):
        page.goto(path.resolve().as_uri())
        page.wait_for_selector(".viewer[data-shown]")
        return page

    yield open_page
    page.close()
    assert not trouble


def move(viewer, clip, frame, row):
    viewer.locator(".clip").select_option(str(clip))
    viewer.locator(".frame").fill(str(frame))
    viewer.locator(".threshold").fill(str(row))
    viewer.and_(viewer.page.locator(f'[data-shown="{clip},{frame},{row}"]')).wait_for()


def canvas(viewer):
    read = "c => Array.from(c.getContext('2d').getImageData(0, 0, c.width, c.height).data).filter((_, i) => i % 4 == 2)"
    return np.array(json.loads(viewer.locator("canvas").evaluate(f"c => JSON.stringify(({read})(c))"))).reshape(-1, 640)


def test_the_page_shows_the_commands_numbers_and_users_text_as_text(made, opened, cli):
    runs, report = made
    page = opened(report.page)
    for run, viewer in zip(runs, page.locator(".viewer").all(), strict=True):
        printed = json.loads(cli("hitrate", run, "--format", "json").stdout)
        for row, line in zip(printed["rows"], viewer.locator("tbody tr").all(), strict=True):
            cells = line.locator("td").all_inner_texts()
            wanted = [number(row[name], percent=True) for name in ("hit_rate", "area", "chance")]
            assert [cells[1], *cells[3:6]] == [*wanted, number(row["excess"], percent=True, signed=True)]
        assert f"{100 * printed['headline']['excess']:+.1f} points" in page.locator("#answers").inner_text()
    peak = json.loads(cli("lag", runs[0], "--max-lag", 0.3, "--format", "json").stdout)["peak_lag_seconds"]
    assert f"peaks at {peak:+z.2f} s" in page.locator("#answers").inner_text()
    assert all(name in page.locator("main").inner_text() for name in NASTY)
    assert page.locator("img").evaluate_all("all => all.length > 7 && all.every(one => one.naturalWidth > 0)")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_slider_moves_the_mask_the_verdict_and_the_row(made, opened):
    runs, report = made
    viewer = opened(report.page).locator(".viewer").first
    name = viewer.locator("option").nth(5).inner_text().partition(": ")[2]
    outlines, verdicts = [], []
    for row, threshold in ((0, 0.5), (9, 0.95)):
        drawn = gazeprobe.overlay(runs[0], clip=name, out=f"{row}.png", threshold=threshold, frames=16).frames
        for frame in range(16):
            move(viewer, 5, frame, row)
            verdicts.append(viewer.locator(".verdict").inner_text())
        assert verdicts[-16:] == drawn["hit"].map({1: "Hit", 0: "Miss"}).fillna("Not scored: no gaze sample").tolist()
        assert viewer.locator("tr.chosen td").first.inner_text() == f"{threshold:.2f}"
        outlines.append((canvas(viewer) == 255).sum())
    assert outlines[0] > 1.5 * outlines[1] > 0
    assert {"Hit", "Miss"} <= set(verdicts)


def test_no_frames_leaves_no_picture_of_a_recording_also_over_an_earlier_report(made, opened, cli):
    runs, report = made
    assert "data:image/jpeg" in report.page.read_text()
    shutil.copytree(report.folder, "again")
    Path("again/tables/mine.csv").write_text("mine")
    assert "is not empty" in cli("report", runs[1], "--out", "again").stderr
    assert cli("report", runs[1], "--out", "again", "--no-frames", "--overwrite").stdout == "again/index.html\n"
    text = Path("again/index.html").read_text()
    assert "image/jpeg" not in text
    assert str(runs[1].parent) not in text
    assert not list(Path("again").glob("*/1-*"))
    assert Path("again/tables/mine.csv").exists()
    assert len(np.unique(canvas(opened(Path("again/index.html")).locator(".viewer")))) > 50


def test_every_figure_has_three_formats_and_its_numbers_and_no_name_leaves_the_folder(made):
    runs, report = made
    assert [path.name for path in report.folder.parent.iterdir()] == ["report"]
    stems = {path.stem for path in report.folder.glob("figures/*")}
    assert stems >= {
        "comparison",
        *(f"1-1-1-x-{name}" for name in ("density", "lag", "breakdown-kind-x", "hitrate-area")),
    }
    assert len(list(report.folder.glob("figures/*"))) == 4 * len(stems)
    numbers = pd.read_csv(report.folder / "figures/1-1-1-x-hitrate-area.csv")
    np.testing.assert_allclose(numbers, gazeprobe.hitrate(runs[0]).by_area)
    assert "\n'=1+1," in (report.folder / "tables/1-1-1-x-breakdown-kind-x.csv").read_text()
    assert "<!-- $x$ (" in (report.folder / "figures/1-1-1-x-breakdown-kind-x.svg").read_text()
    assert "| Zhang et al. (2022), as published (%) | 48.6 | 48.1 |" in (report.folder / "tables/table3.md").read_text()


def test_the_latex_tables_compile_and_keep_users_text(made):
    body = "\n\n".join(path.read_text() for path in sorted(made[1].folder.glob("tables/*.tex")))
    preamble = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=60cm\begin{document}"
    Path("all.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}")
    subprocess.run([program("pdflatex"), "-halt-on-error", "all.tex"], check=True, capture_output=True)
    text = subprocess.run([program("pdftotext"), "all.pdf", "-"], check=True, capture_output=True, text=True).stdout
    assert all(name in text for name in (NASTY[0], "50% &", "$x$", "=1+1", "../x", "* [a]"))


def test_a_file_of_the_first_release_is_reported_whole():
    report = gazeprobe.report(ROOT / "tests/released/format1.h5", frames=False)
    assert report.folder == Path("reports/format1")
    assert {"Does the model use its gaze input?", "Does pooling by the CAM, or by gaze, help?"} < report.answers.keys()
    assert "(Zhou et al., 2016)" in (report.folder / "methods.md").read_text()


def test_the_mean_gaze_and_the_mean_map_peak_where_they_were_planted():
    data = blob_study(
        Path(), [9, 9], move=lambda length, _: np.tile([60.0, 12], (length, 1)), look=lambda path, _: path - (30, -36)
    )
    result = gazeprobe.hitrate(model=blob_model(), data=data)
    for column, place in (("mean_map", (44, 12)), ("gaze_density", (14, 48))):
        np.testing.assert_allclose(result.density.loc[result.density[column].idxmax(), ["x", "y"]] * 64, place, atol=2)
    assert result.density["gaze_density"].mean() == pytest.approx(1)
    own = Figure().subplots(1, 2)
    assert result.plot_density(own) == list(own)
    assert np.unravel_index(own[0].images[0].get_array().argmax(), (21, 21)) == (15, 4)


def test_results_show_as_tables_in_a_notebook(made):
    shown = gazeprobe.hitrate(made[0][0], by="clip")._repr_html_()
    assert shown.count("<table>") == 4
    assert "<td>&lt;script&gt;alert(1)&lt;/script&gt;</td>" in shown


def test_runs_are_drawn_side_by_side_as_one_frame_or_a_video(made):
    runs, _ = made
    both = gazeprobe.overlay(runs, clip="$x$", frame=7, out="both.png")
    alone = [gazeprobe.overlay(run, clip="$x$", frame=7, out=f"{index}.png") for index, run in enumerate(runs)]
    np.testing.assert_array_equal(*(np.hstack([Image.open(one.path) for one in own])[:200] for own in ([both], alone)))
    assert both.frames[["frame", "run"]].to_numpy().tolist() == [[7, run.stem] for run in runs]
    video = probe(gazeprobe.overlay(runs, clip="$x$", out="both.mp4").path)
    assert (len(video), video.size) == (19, (768, 256))
    with pytest.raises(GazeprobeError, match="frame must be a whole number from 0 to 18"):
        gazeprobe.overlay(runs[0], clip="$x$", frame=19, out="late.png")


class Echo(BlobNet):
    def forward(self, video, gaze):
        return super().forward(video * gaze)


def test_a_circular_run_says_so_in_every_table_and_figure(blobs):
    run = gazeprobe.hitrate(model=wrap(Echo(), inputs=("rgb", "gaze")), data=blobs, gaze_input="real", out="run.h5")
    folder = gazeprobe.report(run.path, frames=False).folder
    files = [folder / "index.html", folder / "methods.md", *folder.glob("tables/*"), *folder.glob("figures/*.svg")]
    assert [path.name for path in files if "Circular" not in path.read_text("utf-8")] == []
