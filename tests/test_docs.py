"""The commands and code in the manual run, in order, after the demo; and files of released formats still open."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from click.testing import CliRunner

import gazeprobe
from analyses.tasks import blob_pictures
from gazeprobe.cli import main
from gazeprobe.models import load_model
from gazeprobe.models.identity import digest_network
from gazeprobe.store.reading import open_run
from tests.conftest import ROOT
from tests.studies import blob_study, wander, write_video
from tests.test_trackers import planted, tobii3

RELEASED = ROOT / "tests/released"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def after_demo(tmp_path_factory):
    """A folder in which the demo has run, with the files that the manual takes for the reader's own."""
    folder = tmp_path_factory.mktemp("manual")
    with contextlib.chdir(folder):
        printed = CliRunner().invoke(main, ["demo"], catch_exceptions=False).stdout
        manifest = blob_study(Path("study"), [9, 12, 10, 11])
        manifest.write_text(manifest.read_text().replace("red", "cut onion").replace("green", "wash pot"))
        Path("classes.txt").write_text("cut onion\nwash pot\n")
        torch.save(torchvision.models.video.r3d_18(num_classes=2).state_dict(), "r3d.pth")
        _, video, _ = planted(tobii3, Path("recording"))
        write_video(video, blob_pictures(wander(30, np.random.default_rng(0))), rate=25)
    return folder, printed


@pytest.mark.xdist_group("demo")
def test_the_demo_learns_its_task_and_its_suggestions_run(cli, after_demo, monkeypatch):
    monkeypatch.chdir(after_demo[0])
    printed = after_demo[1]
    assert all(words in printed for words in ("generated", "Hit rate", "Gaze ablation", "Weighted pooling", "Lag of"))
    assert "Does gaze lead the map?" in Path("reports/demo/index.html").read_text("utf-8")
    suggestions = [shlex.split(line)[1:] for line in printed.split("Try next:")[1].strip().splitlines()]
    assert [cli(*command).exit_code for command in suggestions] == [0] * 6
    report = json.loads(cli(*suggestions[0], "--format", "json").stdout)
    assert report["settings"]["split"] == "test"
    assert report["summary"]["accuracy"] > 0.85
    assert report["headline"]["excess_ci_low"] > 0.1
    assert min(report["frames"]["blink"], report["frames"]["saccade"]) > 0


@pytest.mark.xdist_group("demo")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_manuals_commands_and_code_run(cli, after_demo, monkeypatch, page):
    monkeypatch.chdir(after_demo[0])
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    needs_download = False
    for language, code in blocks(page):
        if language == "python":
            exec(code, names := {})
            if "build" in names:
                Path("my_model.py").write_text(code)
                assert cli("hitrate", "--model", "my_model.py:build", "--data", "study").exit_code == 0
            continue
        for line in code.splitlines():
            if line.startswith("gazeprobe"):
                ran = cli(*shlex.split(line)[1:])
                if needs_download := "cannot be loaded from Hugging Face" in ran.stderr:
                    break
                assert ran.exit_code == 0, ran.stderr
            elif "pip install" not in line:  # CI runs those
                subprocess.run(
                    line.replace("--standalone", "--standalone --local-addr 127.0.0.1"), shell=True, check=True
                )
    if needs_download:
        pytest.skip("X-CLIP cannot be downloaded here")


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / (target or page.name)
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (
                    page,
                    anchor,
                )


def test_the_demo_leaves_other_work_alone():
    Path("model.safetensors").write_text("mine")
    with pytest.raises(gazeprobe.GazeprobeError, match="not the demo's"):
        gazeprobe.demo(".")


def test_a_results_file_and_a_checkpoint_of_format_1_give_the_same_numbers():
    wanted = json.loads((RELEASED / "format1.json").read_text())
    Path("run.h5").write_bytes((RELEASED / "format1.h5").read_bytes())
    assert len(gazeprobe.stored("run.h5")) == 2
    for name, column in (
        ("hitrate", "excess"),
        ("ablate", "log_probability_change"),
        ("pool", "log_probability_change"),
    ):
        np.testing.assert_allclose(
            getattr(gazeprobe, name)("run.h5").rows[column], np.array(wanted[name], float), atol=1e-6
        )
    ramp = torch.linspace(-1, 1, 8 * 64 * 64).view(1, 1, 8, 64, 64)
    logits = load_model(RELEASED / "format1.safetensors").net(ramp.expand(-1, 3, -1, -1, -1), ramp)
    np.testing.assert_allclose(logits.detach()[0], wanted["logits"], atol=1e-4)


def test_a_released_checkpoint_has_the_digest_under_which_its_results_were_stored():
    with open_run(RELEASED / "format1.h5") as run:
        if run.provenance["versions"]["torch"] != version("torch"):
            pytest.skip("another torch gives its modules other attributes")
        assert digest_network(load_model(RELEASED / "format1.safetensors").net) == run.provenance["network_sha256"]
