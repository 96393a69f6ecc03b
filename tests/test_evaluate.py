"""Accuracy, its intervals and the mean over splits, on planted predictions."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gazeprobe
from analyses.tasks import write_table
from gazeprobe.measures.intervals import wilson
from tests import reference
from tests.nets import BlobNet, wrap
from tests.studies import CLASSES, stored_run


def planted(name, true, predicted, people):
    clips = [
        ("r", 8 * index, 8, CLASSES[label], f"P{person}")
        for index, (label, person) in enumerate(zip(true, people, strict=True))
    ]
    gaze = {"r": np.full((8 * len(true), 2), np.nan)}
    path = stored_run(
        f"{name}.h5", clips, gaze, lambda _: np.zeros((1, 2, 1, 2, 2)), logits=lambda s: np.eye(2)[[predicted[s.clip]]]
    )
    with h5py.File(path, "r+") as file:
        file.attrs["data"] = json.dumps(json.loads(file.attrs["data"]) | {"split": name})
    return path


def test_accuracies_and_their_mean_over_splits_equal_a_slow_loop(cli):
    rng, splits = np.random.default_rng(0), []
    for size in (200, 300, 260):
        true, people = (rng.random(size) < 0.25).astype(int), rng.integers(6, size=size)
        splits.append((true, np.where(rng.random(size) < 0.35 + 0.12 * people, true, 1 - true), people))

    def measures(without=None):
        each = []
        for true, predicted, people in splits:
            true, right = true[people != without], (true == predicted)[people != without]
            each.append([right.mean(), np.mean([right[true == label].mean() for label in (0, 1)])])
        return np.array([*each, np.mean(each, axis=0)])

    paths = [planted(f"test{index + 1}", *split) for index, split in enumerate(splits)]
    result, (low, high) = (
        gazeprobe.evaluate(paths),
        reference.interval(measures(), [measures(person) for person in range(6)]),
    )
    for name, wanted in (("accuracy", measures()), ("ci_low", low), ("ci_high", high)):
        np.testing.assert_allclose(result.rows[[name, f"mean_class_{name}"]], wanted)
    assert result.rows["clips"].tolist() == [200, 300, 260, 760]
    assert result.confusion.loc["green", "red"] == sum(
        ((true == 1) & (predicted == 0)).sum() for true, predicted, _ in splits
    )
    assert result.per_class["accuracy"].mean() == pytest.approx(measures()[-1, 1])
    assert json.loads(cli("evaluate", *paths, "--format", "json").stdout)["summary"]["accuracy"] == pytest.approx(
        measures()[-1, 0]
    )
    for format in ("table", "markdown", "latex"):
        assert f"{100 * measures()[-1, 0]:.1f}" in cli("evaluate", *paths, "--format", format).stdout
    with pytest.raises(gazeprobe.GazeprobeError, match="the same one"):
        gazeprobe.evaluate(paths[:1] * 2)


def test_a_few_clips_all_right_do_not_give_an_interval_of_no_width():
    result = gazeprobe.evaluate(planted("test", [0, 0, 0, 1], [0, 0, 0, 1], [0, 1, 0, 1]), figure="confusion.png")
    wanted = [stats.binomtest(count, count).proportion_ci(method="wilson").low for count in (4, 3, 1)]
    assert [result.rows["ci_low"][0], *result.per_class["ci_low"]] == pytest.approx(wanted)
    assert result.plot().collections[0].get_array().tolist() == [[100, 0], [0, 100]]
    assert Path("confusion.png").exists()


@given(st.integers(1, 3000), st.floats(0, 1))
def test_wilsons_interval_is_scipys(count, share):
    right = round(share * count)
    wanted = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(np.array(right / count), np.array(count)) == pytest.approx(tuple(wanted), abs=1e-9)


@pytest.mark.parametrize(("consensus", "accuracy"), [("probabilities", 1), ("logits", 0)])
def test_the_models_own_consensus_decides(consensus, accuracy):
    logits = np.array([[3.0, 0], [3, 0], [0, 20]])
    path = stored_run(
        "r.h5",
        [("r", 0, 24, "red", "")],
        {"r": np.zeros((24, 2))},
        lambda _: np.zeros((3, 2, 1, 2, 2)),
        logits=lambda _: logits,
    )
    with h5py.File(path, "r+") as file:
        file.attrs["model"] = json.dumps(json.loads(file.attrs["model"]) | {"consensus": consensus})
    assert gazeprobe.evaluate(path).rows["accuracy"][0] == accuracy


def test_the_models_own_windows_are_used_and_gaze_is_not_needed(blobs):
    data = write_table("m.csv", "video,gaze,label", [(blobs.parent / "c0.mp4", "absent.csv", "red")])
    result = gazeprobe.evaluate(model=wrap(BlobNet(), windows="every:5"), data=data)
    with h5py.File(result.paths[0]) as file:
        assert file["windows/frames"][:, 0].tolist() == [0, 5, 10]
    assert (result.rows["accuracy"][0], "a window every 5 frames" in result.notes[0]) == (1, True)
    with pytest.raises(gazeprobe.GazeprobeError, match="needs labelled clips"):
        gazeprobe.evaluate(
            model=wrap(BlobNet()), data=write_table("u.csv", "video,gaze", [(blobs.parent / "c0.mp4", "")])
        )
