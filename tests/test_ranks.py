"""Several ranks on one machine, over gloo on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import gazeprobe
from gazeprobe.data.windows import Segment
from gazeprobe.pipeline.passes import share
from tests.conftest import ROOT
from tests.nets import stored

BUILDER = """
import os, time
from gazeprobe.maps.sweep import Sweep
from gazeprobe.store import shards
from tests.nets import conv_net, wrap

shards._SHARD_SECONDS, finish, done = 0, Sweep._finish, []

def noted(self, windows):
    if os.environ.get("RANK") == os.environ.get("DIES", "nobody") and done:
        time.sleep(1)
        os.kill(os.getpid(), 9)
    done.append(0)
    with open("computed", "a") as log:
        print(os.environ.get("RANK"), windows[0].segment.clip, file=log)
    return finish(self, windows)

def build():
    if "RANK" in os.environ:
        Sweep._finish = noted
    return wrap(conv_net())
"""


def torchrun(count, *arguments, **variables):
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command += ["--nproc-per-node", count, "-m", "gazeprobe", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo", **variables}
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, timeout=300, check=False
    )


@given(st.lists(st.integers(1, 10), min_size=1, max_size=40), st.integers(1, 9))
def test_ranks_share_all_segments_by_their_length(sizes, count):
    segments = [Segment(index, 0, 1, 0, (0,) * size, ()) for index, size in enumerate(sizes)]
    shares = [share(segments, rank, count) for rank in range(count)]
    assert [segment for own in shares for segment in own] == segments
    assert max(sum(len(segment.starts) for segment in own) for own in shares) <= sum(sizes) / count + max(sizes)


@pytest.fixture
def alone(blobs):
    Path("b.py").write_text(BUILDER)
    return gazeprobe.pool(model="b.py:build", data=blobs, out="one.h5", device="cpu")


def assert_same(alone, printed):
    assert json.loads(printed)["rows"] == [pytest.approx(row, abs=1e-5) for row in alone.to_dict()["rows"]]
    for name in ("logits", "map_true", "map_predicted"):
        np.testing.assert_allclose(stored(gazeprobe.pool("run.h5"), name), stored(alone, name), atol=1e-6)


def pool(count, data, **variables):
    options = ["--model", "b.py:build", "--data", data, "--out", "run.h5", "--format", "json", "--device", "cpu"]
    return torchrun(count, "pool", *options, "--figure", "f.png", **variables)


def test_two_ranks_give_one_processs_results(blobs, alone):
    ran = pool(2, blobs)
    assert ran.returncode == 0, ran.stderr
    assert_same(alone, ran.stdout)
    assert sorted(Path("computed").read_text().splitlines()) == ["0 0", "0 1", "0 2", "1 3", "1 4", "1 5"]


def test_after_one_rank_is_killed_another_number_of_ranks_finishes(blobs, alone):
    assert pool(2, blobs, DIES="1").returncode != 0
    Path("computed").unlink()
    ran = pool(3, blobs)
    assert ran.returncode == 0, ran.stderr
    assert_same(alone, ran.stdout)
    assert sorted(line[-1] for line in Path("computed").read_text().splitlines()) == ["4", "5"]


RECIPE = """
network = {streams = ["rgb"], depths = [1], width = 4, after = ["res2"], dropout = 0.0}
input = {frames = 8, stride = 1, resize = 32, crop = 32}
data = {validation = 0.34}
training = {batch_size = 4, accumulate = 2, rate = 0.5, precision = "fp32", validate_every = 2, clip_norm = 1.0}
"""


def test_two_ranks_train_as_one_does_at_the_same_total_batch(blobs):
    """Frozen batch norms are plain scalings, so attention and the head see the same in any part of a batch."""
    Path("r.toml").write_text(RECIPE)
    first = gazeprobe.train("r.toml", data=blobs, out="first", settings={"training.steps": 0}).checkpoint
    settings = {"start.rgb": str(first), "training.freeze": "res2", "training.steps": 6}
    one = gazeprobe.train("r.toml", data=blobs, out="one", settings=settings, device="cpu")
    options = [f"--set={key}={value}" for key, value in settings.items()]
    ran = torchrun(2, "train", "r.toml", "--data", blobs, "--out", "two", "--device", "cpu", *options)
    assert ran.stdout == "two/model.safetensors\n", ran.stderr
    two = gazeprobe.Trained(Path("two"))
    torch.testing.assert_close(load_file(two.checkpoint), load_file(one.checkpoint), atol=1e-5, rtol=1e-4)
    assert load_file(two.checkpoint)["fusions.res2.modalities.0.out.weight"].abs().max() > 1e-4
    np.testing.assert_allclose(*(run.log[["loss", "validation_loss"]] for run in (one, two)), atol=1e-5)
