"""Scoring stored maps: against the slow reference, and with planted answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gazeprobe
from gazeprobe.measures import hitrate as measure
from gazeprobe.measures.intervals import jackknife, means_without
from gazeprobe.measures.lookup import Points, at_own_points, lattice, spread_over_crop
from gazeprobe.measures.masks import Masks
from gazeprobe.pipeline.hitrate import THRESHOLDS
from tests import reference
from tests.studies import stored_run

STUDIES = {
    "participants": [
        (f"r{p}", s, n, "red", f"P{p}") for p in range(4) for s, n in ((0, 30), (25, 21), (50, 5), (60, 37))
    ],
    "some people have one clip": [
        ("a", 0, 40, "red", "A"),
        ("a", 50, 40, "green", "A"),
        ("b", 0, 60, "red", "B"),
        ("c", 9, 70, "red", "C"),
    ],
    "one person": [("a", s, 31, "green", "A") for s in (0, 20, 60, 100, 140)],
    "nobody named": [(f"r{i}", 0, 25 + 7 * i, "red", "") for i in range(5)],
    "lone recording": [("a", 0, 1700, "red", "")],
}
SEEDS = st.integers(0, 2**32 - 1)


def random_run(clips, *, variable_rate=False, **settings):
    rng = np.random.default_rng(3)
    gaze = {}
    for name in dict.fromkeys(clip[0] for clip in clips):
        length = max(start + n for recording, start, n, *_ in clips if recording == name)
        gaze[name] = np.repeat(rng.normal(rng.normal(0.55, 0.06, 2), 0.17, (length, 2)), 3, axis=0)[:length]
        gaze[name][rng.random(length) < (0.1 if length < 1000 else 0.6)] = np.nan
    times = {name: np.cumsum(rng.uniform(0.03, 0.05, len(xy))) for name, xy in gaze.items()} if variable_rate else None
    bump = 2 * np.exp(-((np.arange(7) - 4) ** 2)[:, None] / 5 - (np.arange(4) - 2) ** 2 / 3)
    return stored_run(
        "run.h5", clips, gaze, lambda s: rng.normal(bump, 1, (len(s.starts), 2, 2, 7, 4)), times=times, **settings
    )


def assert_like_reference(path, scale="frame", interpolation="linear"):
    result = gazeprobe.hitrate(path, scale=scale, interpolation=interpolation)
    wanted = reference.score(path, THRESHOLDS, scale=scale, nearest=interpolation == "nearest")
    assert result.frames["scored"] == wanted["scored"]
    assert result.frames.drop("total").sum() == result.frames["total"]
    for name in ("hit_rate", "ci_low", "ci_high"):
        np.testing.assert_allclose(result.rows[name], wanted[name], atol=1e-12)
    for name in ("area", "chance", "excess", "excess_ci_low", "excess_ci_high"):
        np.testing.assert_allclose(result.rows[name], wanted[name], atol=0.001)
    for name in ("auc", "shuffled_auc", "nss"):
        assert result.summary["value"][name] == pytest.approx(wanted[name], abs=0.001)
    np.testing.assert_allclose(result.rows["hit_rate"], wanted["pixel_hit_rate"], atol=0.02)
    return result


@pytest.mark.parametrize(
    ("study", "unit", "null"),
    [
        ("participants", "participant", "same participant"),
        ("some people have one clip", "participant", "failing that"),
        ("one person", "clip", "same participant"),
        ("nobody named", "clip", "all other clips"),
        ("lone recording", "block", "5 s away"),
    ],
)
def test_every_null_and_interval_equals_the_slow_loop(study, unit, null):
    result = assert_like_reference(random_run(STUDIES[study]))
    assert result.settings["interval_unit"] == unit
    assert null in result.settings["null"]
    assert ("this person alone" in " ".join(result.to_dict()["notes"])) == (unit != "participant")


@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@pytest.mark.parametrize("scale", ["frame", "clip", "sigmoid", "class-softmax"])
def test_every_scale_equals_the_slow_loop(scale, interpolation):
    assert_like_reference(random_run(STUDIES["participants"], windows=10, stride=3), scale, interpolation)


def test_variable_frame_rate_and_uncovered_frames_equal_the_slow_loop():
    result = assert_like_reference(random_run(STUDIES["participants"], windows=3, variable_rate=True))
    assert result.frames["no_window"] > 0
    assert result.frames["outside_crop"] > 0


def test_fixed_areas_equal_the_slow_loop():
    path, areas = random_run(STUDIES["participants"]), [0.05, 0.1, 0.25]
    rows, wanted = gazeprobe.hitrate(path, areas=areas).rows, reference.score(path, areas=areas)
    assert rows["area"].tolist() == areas
    assert rows["threshold"].isna().all()
    for name in ("hit_rate", "chance", "excess"):
        np.testing.assert_allclose(rows[name], wanted[name], atol=0.005)


def test_sampled_donors_and_the_coarsest_lattice_stay_within_half_a_point(monkeypatch):
    path = random_run([(f"r{i}", 0, 150, "red", f"P{i % 3}") for i in range(30)])
    monkeypatch.setattr(measure, "_BUDGET", 10**9)
    exact = gazeprobe.hitrate(path)
    monkeypatch.setattr(measure, "_BUDGET", 1)
    quick = gazeprobe.hitrate(path)
    assert not quick.rows["chance"].equals(exact.rows["chance"])
    np.testing.assert_allclose(quick.rows, exact.rows, atol=0.005)
    np.testing.assert_allclose(quick.summary, exact.summary, atol=0.005)


def still_run(cells, gaze):
    """Four clips by two people, on one map that never moves; ``gaze`` is in fractions of the crop."""
    xy = (np.asarray(gaze, float) * 64 + (16, 0)) / (96, 64)
    length = len(xy) // 4
    clips = [("r", i * length, length, "red", "AB"[i % 2]) for i in range(4)]
    return stored_run("run.h5", clips, {"r": xy}, lambda s: np.broadcast_to(cells, (len(s.starts), 2, 1, *cells.shape)))


def test_a_still_map_under_gaze_that_ignores_it_has_many_hits_and_no_excess():
    cells = -np.hypot(*np.mgrid[-3:4, -3:4])
    result = gazeprobe.hitrate(still_run(cells, np.random.default_rng(0).normal(0.5, 0.12, (800, 2))))
    assert result.rows["hit_rate"][0] > 0.9
    np.testing.assert_allclose(result.rows["excess"], 0, atol=0.002)
    np.testing.assert_allclose(result.rows["disc_hit_rate"], result.rows["hit_rate"], atol=0.03)
    assert result.summary["value"]["auc"] > 0.85
    assert result.summary["value"]["shuffled_auc"] == pytest.approx(0.5, abs=0.002)


def test_wholly_negative_maps_keep_their_order_and_the_most_negative_cell_misses():
    cells = np.array([[-1.0, -5.0], [-5.0, -90.0]])
    assert (gazeprobe.hitrate(still_run(cells, [(0.2, 0.2)] * 16)).rows["hit_rate"] == 1).all()
    assert (gazeprobe.hitrate(still_run(cells, [(0.8, 0.8)] * 16)).rows["hit_rate"] == 0).all()


@pytest.mark.parametrize("scale", ["frame", "clip", "sigmoid", "class-softmax"])
def test_constant_and_nonfinite_maps_are_counted_and_never_hit(scale):
    def maps(segment):
        cells = np.full((1, 2, 2, 3, 3), [9.0, 0.0, np.nan, np.inf, -9.0][segment.clip])
        cells[:, 0, :, 0, 0] += 20 * (segment.clip == 4)
        cells[:, 1] = 0
        return cells

    clips = [("r", 8 * i, 8, "red", "") for i in range(5)]
    result = gazeprobe.hitrate(stored_run("run.h5", clips, {"r": np.full((40, 2), 0.7)}, maps), scale=scale)
    assert result.frames[["scored", "constant_map", "nonfinite_map"]].tolist() == [8, 16, 16]
    assert (result.rows["hit_rate"] == 0).all()


def test_a_run_with_nothing_to_score_says_why():
    with pytest.raises(gazeprobe.GazeprobeError, match="16 constant map"):
        gazeprobe.hitrate(still_run(np.ones((3, 3)), [(0.5, 0.5)] * 16))


def test_a_fixed_area_does_not_swallow_a_plateau():
    cells = np.zeros((10, 10))
    cells[0, 0] = 1
    headline = gazeprobe.hitrate(still_run(cells, [(0.7, 0.7)] * 16), interpolation="nearest").headline
    assert headline["hit_rate"] == pytest.approx(0.09 / 0.99, abs=0.001)
    assert headline["excess"] == pytest.approx(0, abs=1e-6)


def test_a_short_lone_recording_has_no_chance_and_no_interval():
    result = gazeprobe.hitrate(random_run([("a", 0, 60, "", "")])).to_dict()
    row = result["rows"][0]
    assert row["hit_rate"] > 0
    assert [row[name] for name in ("chance", "excess", "ci_low", "excess_ci_high")] == [None] * 4
    assert result["summary"]["accuracy"] is None
    assert result["settings"]["target"] == "predicted"


def test_segments_of_an_unlabelled_recording_are_not_each_others_donors():
    result = gazeprobe.hitrate(random_run([("a", 0, 1700, "", "")]))
    assert "5 s away" in result.settings["null"]
    assert (result.settings["interval_unit"], result.settings["interval_units"]) == ("block", 3)


def test_top_1_and_mean_class_accuracy_are_both_given_and_named():
    clips = [("r", 8 * i, 8, "red" if i < 9 else "green", "") for i in range(10)]
    maps = np.arange(8.0).reshape(1, 2, 1, 2, 2)
    path = stored_run(
        "run.h5", clips, {"r": np.full((80, 2), 0.5)}, lambda s: maps, windows=10, logits=lambda s: np.array([[1.0, 0]])
    )
    result = gazeprobe.hitrate(path)
    assert result.summary["value"][["accuracy", "mean_class_accuracy"]].tolist() == [0.9, 0.5]
    assert all(words in result.to_text() for words in ("Top-1 accuracy", "Mean-class accuracy", "10 windows a clip"))


def test_the_disc_keeps_its_area_at_the_crops_edge():
    gaze = np.random.default_rng(0).random((20_000, 2))
    crowded = np.concatenate([gaze, np.full((30_000, 2), 0.02)])
    assert measure.disc_hit_rates(crowded, np.array([0.1]))[0] == pytest.approx(0.6 + 0.4 * 0.1, abs=0.005)


@given(SEEDS, st.integers(1, 9), st.integers(2, 9), st.sampled_from(["linear", "nearest"]))
def test_reading_a_map_equals_upsampling_it(seed, height, width, interpolation):
    rng, side = np.random.default_rng(seed), height * width * 8
    cells, pixel = rng.random((height, width)), rng.integers(side, size=(20, 2))
    pixels, xy = reference.upsample(cells, interpolation == "nearest", side), (pixel + 0.5) / side
    wanted = pixels[pixel[:, 1], pixel[:, 0]]
    np.testing.assert_allclose(at_own_points(np.repeat(cells[None], 20, 0), xy, interpolation), wanted, atol=1e-12)
    np.testing.assert_allclose(Points(xy, cells.shape, interpolation).read(cells[None])[0], wanted, atol=1e-6)
    np.testing.assert_allclose(
        np.ravel(spread_over_crop(cells[None], interpolation)), [pixels.mean(), pixels.std()], rtol=0.02
    )


@given(SEEDS, st.floats(0.001, 1), st.integers(2, 50))
def test_a_mask_of_fixed_area_has_that_area_whatever_the_ties(seed, area, levels):
    cells = np.random.default_rng(seed).integers(levels, size=(3, 5, 5)) / levels
    ordered = np.sort(Points(lattice(0), (5, 5), "linear").read(cells))
    np.testing.assert_allclose(Masks.of_area(ordered, np.array([area])).share(ordered), area, atol=1e-9)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=30))
def test_the_jackknife_of_equal_units_is_students_interval(values):
    values = np.array(values)
    low, high = jackknife(values.mean(), means_without(values, np.ones(len(values))))
    margin = stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5
    assert (low, high) == pytest.approx((values.mean() - margin, values.mean() + margin), abs=1e-9)
