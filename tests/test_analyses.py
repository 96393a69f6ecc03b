"""Lag, breakdowns, sensitivity, comparison and gaze prediction, on stored runs with planted answers."""

import json

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

import gazeprobe
from gazeprobe import GazeprobeError
from gazeprobe.measures import scored
from gazeprobe.measures.tally import holm
from tests import reference
from tests.nets import blob_model
from tests.studies import blob_study, stored_run, wander
from tests.test_measures import STUDIES, random_run, still_run


@pytest.mark.parametrize("lead", [-7, 0, 5])
def test_a_planted_lead_or_lag_is_recovered_with_its_sign(tmp_path, lead):
    whole = []

    def move(length, rng):
        whole.append(wander(length + 40, rng))
        return whole[-1][20:-20]

    data = blob_study(tmp_path, [48] * 12, people=4, move=move, look=lambda *_: whole[-1][20 + lead : 68 + lead])
    result = gazeprobe.lag(model=blob_model(), data=data, max_lag=0.5)
    found = result.to_dict()
    assert found["peak_lag_seconds"] * 24 == pytest.approx(lead, abs=0.01)
    assert found["peak_ci_low"] * 24 - 0.01 <= lead <= found["peak_ci_high"] * 24 + 0.01
    assert found["cell_seconds"] == pytest.approx(1 / 24)
    assert result.rows["frames"].tolist() == [12 * (48 - abs(shift)) for shift in range(-12, 13)]
    assert {-7: "gaze follows", 0: "no lead or lag", 5: "gaze leads"}[lead] in " ".join(result.document()[-2].split())


@pytest.mark.parametrize("study", ["participants", "one person", "lone recording"])
def test_each_lag_equals_the_hit_rates_shuffled_auc_on_shifted_gaze(study, monkeypatch):
    if study == "lone recording":  # its replicates are exact only for single frames
        monkeypatch.setattr(scored, "_BLOCK_FRAMES", 1)
    path = random_run(STUDIES[study])
    rows = gazeprobe.lag(path, max_lag=3 / 24).rows
    with h5py.File(path) as file:
        gaze = {name: file["gaze"][name][:] for name in ("fixation_xy", "status")}
        spans = list(zip(file["recordings/first_row"][:], file["recordings/frames"][:], strict=True))
    for row, shift in ((0, -3), (3, 0), (5, 2)):
        with h5py.File(path, "r+") as file:
            for first, count in spans:  # also from beyond the clip, but never from another recording
                source = np.arange(count) - shift
                within = (source >= 0) & (source < count)
                file["gaze/fixation_xy"][first : first + count] = gaze["fixation_xy"][first + source % count]
                file["gaze/status"][first : first + count] = np.where(within, gaze["status"][first + source % count], 6)
        wanted = gazeprobe.hitrate(path)
        assert rows["frames"][row] == wanted.frames["scored"]
        np.testing.assert_allclose(
            rows.loc[row, ["shuffled_auc", "ci_low", "ci_high"]],
            wanted.summary.loc["shuffled_auc"],
            atol=1e-5,
        )


def test_lag_refuses_what_it_cannot_do():
    with pytest.raises(GazeprobeError, match="needs donor gaze"):
        gazeprobe.lag(random_run([("a", 0, 60, "red", "")]))
    with pytest.raises(GazeprobeError, match="from one frame"):
        gazeprobe.lag("run.h5", max_lag=2000)


def test_threshold_free_scores_agree_with_scikit_learn_and_scipy():
    path = random_run(STUDIES["one person"])
    frames, result, each = reference.scored_frames(path), gazeprobe.hitrate(path), []
    xs, ys = (np.array([frame[axis] for frame in frames]) for axis in "xy")
    for index, frame in enumerate(frames):
        pixels, values = (
            reference.upsample(frame["cells"], False, 112).ravel(),
            reference.read_at(frame["cells"], xs, ys, False).round(10),
        )
        aucs = [
            roc_auc_score([1] + [0] * len(others), [values[index], *others])
            for others in (pixels.round(10), values[reference.donors_of(frame, frames)])
        ]
        each.append([*aucs, stats.zmap(values[index], pixels).item()])
    np.testing.assert_allclose(
        result.summary["value"][["auc", "shuffled_auc", "nss"]], np.mean(each, axis=0), atol=0.002
    )


def two_kinds(name="run.h5", follows=("red",), order=1, seed=0):
    """Twelve people's clips. Only in those with a label in ``follows`` is the map on the gaze."""
    rng = np.random.default_rng(0)
    cells = rng.integers(5, size=(96, 2))
    clips = [(f"r{i}", 0, 9, ("red", "green")[i % 2], f"P{i // 8}") for i in range(96)]
    gaze = {f"r{i}": np.tile(((cell + 0.5) * 64 / 5 + (16, 0)) / (96, 64), (9, 1)) for i, cell in enumerate(cells)}
    noise = np.random.default_rng(seed + 1).random((96, 5, 5))
    for index, (x, y) in enumerate(cells):
        noise[index, y, x] += 9 * (clips[index][3] in follows)
    path = stored_run(
        name,
        clips[::order],
        gaze,
        lambda s: np.broadcast_to(noise[::order][s.clip], (2, 2, 1, 5, 5)),
        logits=lambda s: np.array([[1.0, 0]] * 2),
    )
    with h5py.File(path, "r+") as file:
        file["clips/name"][:] = [clip[0] for clip in clips[::order]]
    return path


def test_a_breakdown_finds_the_group_that_differs_and_keeps_all_donors(cli):
    path = two_kinds()
    result = gazeprobe.hitrate(path, by="Action")
    green, red = result.groups.to_dict("records")
    assert (red["group"], red["hit_rate"], red["frames"], red["clips"], red["participants"]) == ("red", 1, 432, 48, 12)
    assert red["p_excess"] < 0.001 < 0.05 < green["p_excess"]
    assert red["difference"] == pytest.approx(red["excess"] - green["excess"])
    assert max(red["p_difference"], green["p_difference"]) < 0.001
    for name in ("hit_rate", "chance"):
        assert (red[name] + green[name]) / 2 == pytest.approx(result.headline[name])
    by_prediction = json.loads(cli("hitrate", path, "--by", "prediction", "--format", "json").stdout)["groups"]
    assert [(row["group"], row["hit_rate"]) for row in by_prediction] == [("right", 1), ("wrong", green["hit_rate"])]
    np.testing.assert_allclose(result.plot().lines[0].get_xdata(), 100 * result.groups["excess"])
    assert any(name.startswith("breakdown") for name in gazeprobe.stored(path))


def test_a_groups_interval_and_test_are_the_t_tests_over_people():
    path = two_kinds()
    people = gazeprobe.hitrate(path, by="clip", thresholds=[0.6]).groups
    excess = (
        people.assign(number=people["group"].str[1:].astype(int))
        .query("number % 2 == 1")
        .groupby(lambda row: int(people["group"][row][1:]) // 8)["excess"]
        .mean()
    )
    green = gazeprobe.hitrate(path, by="label", thresholds=[0.6]).groups.iloc[0]
    test = stats.ttest_1samp(excess, 0)
    assert (green["excess_ci_low"], green["excess_ci_high"], green["p_excess"]) == pytest.approx(
        (*test.confidence_interval(), test.pvalue)
    )


def test_other_groupings(blobs):
    path = two_kinds()
    assert gazeprobe.hitrate(path, by="position").groups["frames"].tolist() == [288] * 3
    by_person = gazeprobe.hitrate(path, by="participant", areas=[0.1, 0.2])
    assert (len(by_person.groups), by_person.groups["excess_ci_low"].notna().all()) == (24, True)
    assert "jackknife over clips" in " ".join(by_person.to_text().split())
    for by, cause in (("room", "--by takes one of"), ("noun", "gives no noun")):
        with pytest.raises(GazeprobeError, match=cause):
            gazeprobe.hitrate(model=blob_model(), data=blobs, by=by)
    header, *rows = blobs.read_text().splitlines()
    (blobs.parent / "rooms.csv").write_text(
        "\n".join([f"{header},Room", *(f"{row},{room}" for row, room in zip(rows, "aAabbb", strict=True))])
    )
    assert gazeprobe.hitrate(model=blob_model(), data=blobs.parent / "rooms.csv", by="room").groups[
        "clips"
    ].tolist() == [3, 3]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.floats(0.001, 0.5))
def test_holms_adjustment_rejects_what_his_procedure_does(p_values, alpha):
    rejected = 0
    while rejected < len(p_values) and sorted(p_values)[rejected] * (len(p_values) - rejected) <= alpha:
        rejected += 1
    adjusted = holm(np.array([*p_values, np.nan]))
    assert (adjusted[:-1] <= alpha).sum() == rejected
    assert np.isnan(adjusted[-1])


def test_sensitivity_rows_are_the_hit_rates_under_each_choice():
    path = random_run(STUDIES["participants"])
    rows = gazeprobe.sensitivity(path).rows.set_index(["choice", "value"])
    for name, value in (
        ("scale", "clip"),
        ("scale", "class-softmax"),
        ("interpolation", "nearest"),
        ("target", "predicted"),
    ):
        wanted = gazeprobe.hitrate(path, **{name: value})
        assert rows.loc[(name, value), ["excess", "hit_rate_at_half"]].tolist() == pytest.approx(
            [wanted.headline["excess"], wanted.rows["hit_rate"][0]]
        )
    assert rows["change"].tolist() == pytest.approx((rows["excess"] - rows["excess"].iloc[0]).tolist())


def test_corner_alignment_and_gaze_error_move_a_planted_answer():
    edge = gazeprobe.sensitivity(still_run(np.array([[1.0, 0, 0, 0]] * 2), [(0.2, 0.5)] * 16)).rows.set_index("choice")
    assert edge["hit_rate_at_half"][["baseline", "cell centres"]].tolist() == [1, 0]  # 0.7 there, against 0.4
    rows = gazeprobe.sensitivity(two_kinds(follows=("red", "green")), gaze_errors=[0.01, 0.3]).rows
    assert rows["change"].iloc[-2] == pytest.approx(0, abs=0.02)
    assert rows["ci_high"].iloc[-1] < -0.6


def test_a_comparison_is_paired_whatever_the_order_of_the_clips(cli):
    paths = [two_kinds("a.h5"), two_kinds("same.h5", order=-1), two_kinds("better.h5", follows=("red", "green"))]
    rows = gazeprobe.compare(*paths).rows.set_index(["first", "second", "measure"]).sort_index()
    np.testing.assert_allclose(
        rows.loc["a", "same"].drop("accuracy")[["difference", "ci_low", "ci_high"]], 0, atol=1e-6
    )
    headlines = [gazeprobe.hitrate(path).headline["excess"] for path in paths]
    better = rows.loc["a", "better", "excess"]
    assert better["difference"] == pytest.approx(headlines[2] - headlines[0])
    assert 0.2 < better["ci_low"] < better["difference"] < better["ci_high"]
    assert json.loads(cli("compare", *paths[:2], "--format", "json", "--figure", "c.png").stdout)["frames"] == 864


def test_a_comparison_keeps_to_shared_frames_and_equal_area_in_the_picture():
    paths = [two_kinds("a.h5"), two_kinds("b.h5")]
    with h5py.File("b.h5", "r+") as file:
        file["windows/map_true"][:20] = 0
        file["clips/name"][95] = "only here"
    assert gazeprobe.compare(paths).summary == {"clips": 95, "frames": 85 * 9}
    with h5py.File(
        two_kinds("b.h5"), "r+"
    ) as file:  # twice the side, so a quarter of the crop's share is the same size
        file["clips/crop"][:] = (96, 64, -16, -32, 128)
    wanted = gazeprobe.hitrate("b.h5", areas=[0.025]).rows["hit_rate"][0]
    assert gazeprobe.compare(paths).rows["second_value"][0] == pytest.approx(wanted)
    with h5py.File("b.h5", "r+") as file:
        file["gaze/any_xy"][3] = 0.1
    with pytest.raises(GazeprobeError, match="cannot be paired"):
        gazeprobe.compare(paths)


def test_f1_and_angular_error_equal_a_slow_loop_that_chooses_on_other_people():
    path, levels, each = random_run(STUDIES["participants"]), np.arange(1, 20) / 20, []
    frames, kernel = reference.scored_frames(path), np.outer(*[stats.norm.pdf(np.arange(-9, 10), scale=3.2)] * 2)
    for frame in frames:
        truth, pixels = np.zeros((82, 82)), reference.upsample(frame["cells"], False, 64)
        row, column = int(frame["y"] * 64), int(frame["x"] * 64)
        truth[row : row + 19, column : column + 19] = kernel / kernel.sum()
        truth, pixels = truth[9:-9, 9:-9] > 0.001, (pixels - pixels.min()) / np.ptp(pixels)
        masks = pixels >= levels[:, None, None]
        mass = [(pixels * (axis + 0.5)).sum() / pixels.sum() for axis in np.mgrid[:64, :64][::-1]]
        rays = [
            torch.tensor([x - 32, y - 32, 32 / np.tan(np.pi / 6)])
            for x, y in (mass, (frame["x"] * 64, frame["y"] * 64))
        ]
        angle = np.degrees(np.arccos(torch.cosine_similarity(*rays, dim=0).item()))
        each.append(
            [
                (masks & truth).sum((1, 2)) / masks.sum((1, 2)),
                (masks & truth).sum((1, 2)) / truth.sum(),
                np.full(19, angle),
            ]
        )
    each, people = np.array(each), np.array([frame["person"] for frame in frames])
    best = {person: stats.hmean(each[people != person, :2].mean(0)).argmax() for person in set(people)}
    precision, recall, angle = np.mean([one[:, best[person]] for one, person in zip(each, people, strict=True)], axis=0)
    wanted = {"f1": stats.hmean([precision, recall]), "precision": precision, "recall": recall, "angular_error": angle}
    assert gazeprobe.saliency(path).summary == pytest.approx(wanted, abs=1e-4)
    assert gazeprobe.saliency(path, threshold=0.5).summary["recall"] == pytest.approx(each[:, 1, 9].mean(), abs=1e-4)


def test_no_threshold_is_chosen_where_there_are_no_other_data():
    result = gazeprobe.saliency(random_run([("a", 0, 60, "red", "")]))
    assert np.isnan(result.summary["f1"])
    assert result.summary["angular_error"] > 0
    assert "needs --threshold" in result.notes[0]


def test_sensitivity_gives_the_same_in_several_processes(blobs, monkeypatch):
    alone = gazeprobe.sensitivity(model=blob_model(), data=blobs)
    monkeypatch.setattr("gazeprobe.pipeline.sensitivity._FRAMES_WORTH_PROCESSES", 0)
    assert gazeprobe.sensitivity(alone.path).rows.equals(alone.rows)
