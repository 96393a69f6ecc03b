"""The demo, and the commands that it suggests."""

import json
import shlex
from pathlib import Path

import pytest

import gazeprobe


def test_the_demo_learns_its_task_and_its_suggestions_run(cli):
    ran = cli("demo")
    assert "generated" in ran.stdout
    suggestions = [shlex.split(line)[1:] for line in ran.stdout.split("Try next:")[1].strip().splitlines()]
    assert [cli(*command).exit_code for command in suggestions] == [0] * 6
    report = json.loads(cli(*suggestions[0], "--format", "json").stdout)
    assert report["settings"]["split"] == "test"
    assert report["summary"]["accuracy"] > 0.85
    assert report["headline"]["excess_ci_low"] > 0.15
    assert min(report["frames"]["blink"], report["frames"]["saccade"]) > 0


def test_the_demo_leaves_other_work_alone():
    Path("model.safetensors").write_text("mine")
    with pytest.raises(gazeprobe.GazeprobeError, match="not the demo's"):
        gazeprobe.demo(".")
