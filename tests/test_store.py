"""The results file, the cache and resuming."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from filelock import FileLock

import gazeprobe
from gazeprobe import GazeprobeError
from gazeprobe.maps.sweep import Sweep
from tests.conftest import ROOT
from tests.nets import BlobNet, blob_model, stored, wrap

BUILDER = "from tests.nets import blob_model\n\ndef build():\n    print('loading')\n    return blob_model()\n"


@pytest.fixture
def segments_run(monkeypatch):
    """The clips that the model finishes."""
    done, finish = [], Sweep._finish
    monkeypatch.setattr(
        Sweep, "_finish", lambda self, windows: done.append(windows[0].segment.clip) or finish(self, windows)
    )
    return done


def python(code, check=True):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=check)


def test_the_file_describes_itself(blobs):
    with h5py.File(gazeprobe.hitrate(model=blob_model(), data=blobs, out="run.h5").path) as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("gazeprobe results", 1)
        assert {"precision", "device", "versions", "network_sha256"} < json.loads(file.attrs["provenance"]).keys()
        datasets = []
        file.visititems(lambda _, item: datasets.append(item) if isinstance(item, h5py.Dataset) else None)
        assert all(dataset.attrs["axes"] and dataset.attrs["units"] for dataset in datasets)
        assert all(dataset.name[1:] in (ROOT / "docs/results-file.md").read_text() for dataset in datasets)
        windows = file["windows"]
        assert windows["frames"][2].tolist() == list(range(12, 20))
        np.testing.assert_allclose(windows["map_true"][0].mean(), windows["logits"][0, 0], rtol=1e-5)
    assert [path.name for path in Path().iterdir()] == ["run.h5"]


def test_a_repeated_command_does_not_run_the_model(blobs, segments_run):
    first = gazeprobe.hitrate(model=blob_model(), data=blobs)
    options = {"scale": "clip", "events": "all", "target": "predicted", "areas": [0.3], "batch_size": 1, "workers": 1}
    assert gazeprobe.hitrate(model=blob_model(), data=blobs, **options).path == first.path
    assert gazeprobe.hitrate(model=blob_model(), data=blobs, out="copy.h5").rows.equals(first.rows)
    assert segments_run == list(range(6))


def rewrite(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"model": wrap(BlobNet(gain=21))},
        lambda: {"model": wrap(BlobNet((8, 4, 4)))},
        lambda: {"model": wrap(BlobNet(), stride=2)},
        lambda: {"model": wrap(BlobNet(), std=(0.5,) * 3)},
        lambda: {"classes": ["green", "red"]},
        lambda: {"method": "hirescam"},
        lambda: {"windows": 3},
        lambda: {"precision": "bf16"},
        lambda: rewrite("data/c2.csv", "\n3,", "\n4,"),
        lambda: rewrite("data/manifest.csv", "red,P0", "green,P0"),
        lambda: rewrite("data/manifest.csv", "red,P0", "red,P1"),
        lambda: os.utime("data/c2.mp4", (1, 1)),
    ],
)
def test_changed_weights_data_or_settings_never_reuse_results(blobs, segments_run, change):
    request = {"model": blob_model(), "data": shutil.copytree(blobs.parent, "data")}
    first = gazeprobe.hitrate(**request)
    assert gazeprobe.hitrate(**request | (change() or {})).path != first.path
    assert len(segments_run) == 12


def test_changed_code_never_reuses_results(blobs):
    source = (
        "class Net(BlobNet):\n    def forward(self, video):\n        return super().forward(video.flip({}) * GAIN)\n"
    )
    paths = set()
    for axis, gain in ((3, 1), (4, 1), (4, 2), (4, 2)):  # as when a notebook's cell is edited and run again
        names = {"BlobNet": BlobNet, "GAIN": gain, "__name__": "notebook"}
        exec(source.format(axis), names)
        paths.add(gazeprobe.hitrate(model=wrap(names["Net"]()), data=blobs).path)
    for comment in ("", "# changed"):
        Path("b.py").write_text(BUILDER + comment)
        paths.add(gazeprobe.hitrate(model="b.py:build", data=blobs).path)
    assert len(paths) == 5


KILLED = """
import os, gazeprobe
from gazeprobe.maps.sweep import Sweep
from gazeprobe.store import shards
from tests.nets import blob_model
shards._SHARD_SECONDS, finish = 0, Sweep._finish
Sweep._finish = lambda self, windows: os._exit(9) if windows[0].segment.clip == 3 else finish(self, windows)
gazeprobe.hitrate(model=blob_model(), data={!r}, out="run.h5")
"""


def test_a_killed_run_resumes_but_not_with_another_models_shards(blobs, segments_run):
    assert python(KILLED.format(str(blobs)), check=False).returncode == 9
    gazeprobe.hitrate(model=wrap(BlobNet(gain=1)), data=blobs, out="run.h5")
    assert segments_run == list(range(6))
    sorted(Path().glob("*.shards/*.h5"))[1].write_bytes(b"damaged")
    resumed = gazeprobe.hitrate(model=blob_model(), data=blobs, out="run.h5", overwrite=True)
    assert segments_run[6:] == [1, 3, 4, 5]
    unbroken = gazeprobe.hitrate(model=blob_model(), data=blobs, out="unbroken.h5")
    for name in ("map_true", "map_predicted", "logits", "log_sum_exp"):
        np.testing.assert_allclose(stored(resumed, name), stored(unbroken, name), atol=1e-6)
    assert not list(Path().glob("*.shards"))


def test_ctrl_c_keeps_the_finished_clips(blobs, segments_run, monkeypatch):
    finish = Sweep._finish

    def interrupted(self, windows):
        if len(segments_run) == 4:
            raise KeyboardInterrupt
        return finish(self, windows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Sweep, "_finish", interrupted)
        gazeprobe.hitrate(model=blob_model(), data=blobs)
    gazeprobe.hitrate(model=blob_model(), data=blobs)
    assert segments_run == list(range(6))


def test_other_work_is_never_overwritten_unasked(blobs):
    Path("notes.h5").write_text("mine")
    before = gazeprobe.hitrate(model=blob_model(), data=blobs, out="run.h5").path.read_bytes()
    for out in ("notes.h5", "run.h5"):
        with pytest.raises(GazeprobeError, match="--overwrite"):
            gazeprobe.hitrate(model=blob_model(), data=blobs, windows=2, out=out)
    with pytest.raises(GazeprobeError, match="fails on input"):
        gazeprobe.hitrate(model=wrap(BlobNet((1, 2))), data=blobs, out="run.h5", overwrite=True)
    assert (Path("notes.h5").read_text(), Path("run.h5").read_bytes()) == ("mine", before)


def test_two_runs_do_not_write_one_file(blobs):
    with FileLock(".run.h5.lock"), pytest.raises(GazeprobeError, match="Another gazeprobe run"):
        gazeprobe.hitrate(model=blob_model(), data=blobs, out="run.h5")


def test_a_foreign_cut_or_newer_file_is_refused(blobs):
    whole = gazeprobe.hitrate(model=blob_model(), data=blobs, out="newer.h5").path.read_bytes()
    Path("cut.h5").write_bytes(whole[: len(whole) // 2])
    h5py.File("foreign.h5", "w").close()
    with h5py.File("newer.h5", "r+") as file:
        file.attrs["format_version"] = 99
    for name, cause in (
        ("cut", "cut short"),
        ("foreign", "does not hold"),
        ("newer", "newer gazeprobe"),
        ("gone", "not a file"),
    ):
        with pytest.raises(GazeprobeError, match=cause):
            gazeprobe.hitrate(f"{name}.h5")


def test_help_check_rescoring_overlay_and_bad_data_import_no_torch(blobs):
    gazeprobe.hitrate(model=blob_model(), data=blobs, out="run.h5")
    Path("b.py").write_text(BUILDER)
    Path("bad.csv").write_text("video,gaze\na.mp4,a.csv\n")
    python(f"""
import sys
from click.testing import CliRunner
from gazeprobe.cli import main
assert CliRunner().invoke(main, "hitrate --help").exit_code == 0 and "numpy" not in sys.modules
rescore = "hitrate run.h5 --areas 0.2 --figure f.png"
for command in ("check --data {blobs.as_posix()}", rescore, "overlay run.h5 --out o.png"):
    assert CliRunner().invoke(main, command).exit_code == 0
refusal = CliRunner().invoke(main, "hitrate --model b.py:build --data bad.csv").stderr
assert "a.mp4" in refusal and "a.csv" in refusal
assert "torch" not in sys.modules
""")
