"""Maps made elsewhere."""

import json
from pathlib import Path

import numpy as np
import pytest

import gazeprobe
from gazeprobe import GazeprobeError
from tests.nets import blob_model, stored
from tests.studies import blob_study

CENTRE = {"resize": 64, "crop": 64}


def test_a_models_own_maps_given_as_arrays_get_its_scores(cli):
    data = blob_study(Path(), [8, 24, 40, 16], look=lambda path, rng: path + rng.normal(0, 5, path.shape))
    ours = gazeprobe.hitrate(model=blob_model(), data=data, out="model.h5")
    Path("maps").mkdir()
    for index, maps in enumerate(np.split(stored(ours).reshape(-1, 8, 8), [8, 32, 72])):
        np.save(f"maps/c{index}.npy", maps)
    ran = cli(
        "hitrate",
        "--maps",
        "maps",
        "--data",
        data,
        "--set",
        "resize=64",
        "--set",
        "crop=64",
        "--out",
        "maps.h5",
        "--format",
        "json",
    )
    theirs = json.loads(ran.stdout)
    np.testing.assert_allclose([list(row.values()) for row in theirs["rows"]], ours.rows, atol=1e-9)
    assert (theirs["summary"]["accuracy"], theirs["warnings"]) == (None, [])
    assert gazeprobe.compare("model.h5", "maps.h5").rows["difference"].abs().max() < 1e-9
    assert all(
        cli(*command, "maps.h5").exit_code == 0 for command in (["lag"], ["sensitivity"], ["overlay", "--out", "o.png"])
    )


def test_maps_of_the_whole_picture_at_some_frames_are_placed_in_space_and_time():
    data = blob_study(Path(), [30, 30], look=lambda path, rng: np.c_[6 + 12 * (np.arange(30) // 4), path[:, 1] * 0 + 8])
    maps = np.zeros((6, 4, 8))
    maps[np.arange(6), 0, np.arange(6)] = 1
    given = {name: {"map": maps, "frames": 1.5 + 4 * np.arange(6)} for name in ("c0", "c1")}
    result = gazeprobe.hitrate(maps=given, data=data, settings={"crop": "none"}, thresholds=[1])
    assert (result.rows["hit_rate"][0], result.frames["scored"], result.frames["nonfinite_map"]) == (1, 48, 12)
    maps[:] = maps[:, ::-1].copy()
    assert gazeprobe.hitrate(maps=given, data=data, settings={"crop": "none"}).rows["hit_rate"][0] == 0


@pytest.mark.parametrize(
    ("maps", "settings", "cause"),
    [
        ({"c0": np.ones((9, 4, 4))}, {}, "Say what the maps cover"),
        ({}, CENTRE, "No map for 1 clip"),
        ({"c0": np.ones((4, 7, 7))}, CENTRE, "4 steps in time, but the clip has 9 frames"),
        ({"c0": np.ones((9, 1, 4, 4))}, CENTRE, r"must be numbers of \(time, height, width\)"),
        ({"c0": {"map": np.ones((2, 4, 4)), "frames": [1910, 1915]}}, CENTRE, "counted from 0 in the clip"),
        ({"c0": np.broadcast_to(0, (9, 9000, 9000))}, CENTRE, "over the limit"),
    ],
)
def test_maps_that_cannot_be_placed_are_refused(maps, settings, cause):
    with pytest.raises(GazeprobeError, match=cause):
        gazeprobe.hitrate(maps=maps, data=blob_study(Path(), [9]), settings=settings)
