"""Kills, a full disk, a device out of memory, a file system without locks, and damaged video."""

import errno
import multiprocessing
import resource
import time
from pathlib import Path

import av
import filelock
import h5py
import numpy as np
import pytest
import torch

import gazeprobe
from gazeprobe import GazeprobeError
from gazeprobe.maps.sweep import Sweep
from gazeprobe.store import shards
from tests.nets import BlobNet, blob_model, stored, wrap
from tests.studies import blob_study

ARRAYS = ("map_true", "map_predicted", "logits", "log_sum_exp")


@pytest.fixture(scope="module")
def processes():
    """Children start with torch imported, and without this process's threads."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["gazeprobe.pipeline.run", "gazeprobe.pipeline.hitrate", __name__])
    return context


def assert_same(got, wanted):
    for name in ARRAYS:
        np.testing.assert_array_equal(stored(got, name), stored(wanted, name))


def slow_run(data, started):
    """Stores every clip at once, and notes each that it computes."""
    shards._SHARD_SECONDS, finish = 0, Sweep._finish

    def noted(self, windows):
        with Path("computed").open("a") as log:
            print(windows[0].segment.first_window, file=log)
        time.sleep(0.02)
        return finish(self, windows)

    Sweep._finish = noted
    started.set()
    gazeprobe.hitrate(model=blob_model(), data=data, out="run.h5", by="participant")


def test_after_20_kills_at_random_moments_results_equal_an_unbroken_runs(processes):
    data, rng, log = blob_study(Path("study"), [9, 20] * 15, people=3), np.random.default_rng(0), Path("computed")
    unbroken = gazeprobe.hitrate(model=blob_model(), data=data, out="unbroken.h5")

    def attempt(seconds):
        kept = {row for folder in Path().glob("*.shards") for row in rows_in(folder)}
        whole = Path("run.h5").exists()
        log.write_text("")
        child = processes.Process(target=slow_run, args=(data, started := processes.Event()))
        child.start()
        assert started.wait(120)
        child.join(seconds)
        child.kill()
        child.join()
        computed = set(map(int, log.read_text().split()))
        assert not computed & kept
        assert not (whole and computed)
        if Path("run.h5").exists():
            assert_same(gazeprobe.hitrate("run.h5"), unbroken)
        return child.exitcode

    began, kills = time.monotonic(), 0
    assert attempt(120) == 0
    whole_run = time.monotonic() - began
    while kills < 20:
        Path("run.h5").unlink()
        while (code := attempt(rng.uniform(0, whole_run) if kills < 20 else 120)) != 0:
            assert code == -9
            kills += 1
        whole_run *= 0.8
        assert not list(Path().glob(".*.editing"))
    assert not list(Path().glob("*.shards"))


def rows_in(folder):
    found = shards.Shards(Path("run.h5"), "")
    found.folder = folder
    return found.predicted()


def run_on_small_disk(data, size, answer):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    shards._SHARD_SECONDS = 0
    try:
        gazeprobe.hitrate(model=blob_model(), data=data, out="run.h5", overwrite=True)
    except GazeprobeError as error:
        answer.put(str(error))


@pytest.mark.parametrize(("size", "kept"), [(100, 0), (9_000, 0), (50_000, 6), (150_000, 6)])
def test_a_full_disk_is_named_and_loses_neither_finished_clips_nor_the_old_file(processes, blobs, size, kept):
    old = gazeprobe.hitrate(model=wrap(BlobNet(gain=1)), data=blobs, out="run.h5").path.read_bytes()
    child = processes.Process(target=run_on_small_disk, args=(blobs, size, answer := processes.SimpleQueue()))
    child.start()
    child.join()
    assert (child.exitcode, answer.empty()) == (0, False)
    assert "File too large" in answer.get()
    assert Path("run.h5").read_bytes() == old
    assert sum(len(rows_in(folder)) for folder in Path().glob("*.shards")) == kept
    resumed = gazeprobe.hitrate(model=blob_model(), data=blobs, out="run.h5", overwrite=True)
    assert_same(resumed, gazeprobe.hitrate(model=blob_model(), data=blobs))


class Greedy(BlobNet):
    def __init__(self, most):
        super().__init__()
        self.most = most

    def forward(self, video):
        if len(video) > self.most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().forward(video)


def test_out_of_memory_halves_the_batch_and_goes_on(blobs, capsys, monkeypatch):
    got = gazeprobe.hitrate(model=wrap(Greedy(3)), data=blobs, batch_size=16)
    assert [line[-1] for line in capsys.readouterr().err.splitlines() if "Out of memory" in line] == ["8", "4", "2"]
    assert_same(got, gazeprobe.hitrate(model=blob_model(), data=blobs))
    monkeypatch.setattr(Sweep, "_batch", lambda *_: torch.empty(2**50))
    with pytest.raises(GazeprobeError, match="One window does not fit"):
        gazeprobe.hitrate(model=wrap(Greedy(1)), data=blobs)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_still_works(blobs, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks")

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.raises((OSError, NotImplementedError)):
        filelock.FileLock("any", fallback_to_soft=False).acquire(timeout=0)
    assert gazeprobe.hitrate(model=blob_model(), data=blobs, by="participant").frames["scored"] == 146


def test_a_pass_forks_no_worker_that_could_inherit_an_open_files_lock(blobs, monkeypatch):
    first = gazeprobe.hitrate(model=blob_model(), data=blobs, out="first.h5")
    monkeypatch.setattr("os.fork", lambda: pytest.fail("forked"))
    with h5py.File(first.path):
        assert_same(gazeprobe.hitrate(model=blob_model(), data=blobs, workers=3), first)
        assert len(gazeprobe.hitrate(first.path, by="participant").groups) == 3


@pytest.mark.parametrize("frame", [9, 12, 13])
def test_damage_inside_a_video_stops_the_run_and_is_named_also_in_a_frame_that_is_not_shown(cli, frame):
    data = blob_study(Path(), [32, 32])
    with av.open("c1.mp4") as container:
        packet = list(container.demux(video=0))[frame]
    with Path("c1.mp4").open("r+b") as file:
        file.seek(packet.pos + 12)
        file.write(bytes(packet.size - 12))
    with pytest.raises(GazeprobeError, match=r"c1\.mp4"):
        gazeprobe.hitrate(model=wrap(BlobNet(), stride=4), data=data, out="run.h5")
    assert not Path("run.h5").exists()
    checked = cli("check", "--data", data, "--decode")
    assert (checked.exit_code, "c1.mp4" in checked.stdout) == (1, True)
