"""The commands and code in the manual run, in order, after the demo; and files of released formats still open."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch

import gazeprobe
from gazeprobe.models import load_model
from tests.conftest import ROOT

RELEASED = ROOT / "tests/released"


def test_the_demo_learns_its_task_and_its_suggestions_and_the_manuals_examples_run(cli):
    ran = cli("demo")
    assert all(
        words in ran.stdout for words in ("generated", "Hit rate", "Gaze ablation", "Weighted pooling", "Lag of")
    )
    suggestions = [shlex.split(line)[1:] for line in ran.stdout.split("Try next:")[1].strip().splitlines()]
    assert [cli(*command).exit_code for command in suggestions] == [0] * 6
    report = json.loads(cli(*suggestions[0], "--format", "json").stdout)
    assert report["settings"]["split"] == "test"
    assert report["summary"]["accuracy"] > 0.85
    assert report["headline"]["excess_ci_low"] > 0.1
    assert min(report["frames"]["blink"], report["frames"]["saccade"]) > 0

    for page in ("commands", "controls", "training", "results-file"):
        for language, code in re.findall(
            r"```(sh|python)\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.DOTALL
        ):
            if language == "python":
                exec(code, {})
            else:
                assert [cli(*shlex.split(line)[1:]).exit_code for line in code.splitlines()] == [0] * code.count(
                    "\n"
                ), code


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
