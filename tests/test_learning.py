"""Scaled down, each family learns a generated task, and the analyses take its checkpoint as it is."""

from types import SimpleNamespace

import numpy as np
import pytest

import gazeprobe
from analyses import tasks
from analyses.tasks import INCEPTION, RESNET, recipe, task_study, write_table
from gazeprobe.models.pretrained import imagenet
from tests.nets import stored

TWO_STREAMS = INCEPTION | {"backbone": "inception", "streams": ["rgb", "flow"]}
STAM = INCEPTION | {"family": "stam"}


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    return task_study(tmp_path_factory.mktemp("colours"), tasks.colour)


@pytest.fixture(scope="module")
def shaking(tmp_path_factory):
    return task_study(tmp_path_factory.mktemp("shaking"), tasks.shaking)


def learn(name, network, data, **sections):
    """Train; then the checkpoint, and its accuracy on the test split."""
    checkpoint = gazeprobe.train(recipe(name, network, **sections), data=data).checkpoint
    accuracy = gazeprobe.evaluate(model=checkpoint).rows["accuracy"][0]
    print(f"{name}: {accuracy:.1%}")
    return checkpoint, accuracy


@pytest.mark.parametrize(
    ("network", "training"),
    [
        (RESNET, {}),
        (RESNET, {"precision": "bf16", "batch_size": 4, "accumulate": 2}),
        (TWO_STREAMS | {"fusion": "non-local", "after": ["Mixed_4f"]}, {}),
        (STAM | {"attention_blocks": 3, "activation": "mish"}, {"optimiser": "ranger", "rate": 0.02, "steps": 150}),
    ],
    ids=["resnet", "mixed precision", "non-local", "expanded STAM under Ranger"],
)
def test_a_family_learns_and_its_maps_are_classic_cams(colours, network, training):
    checkpoint, accuracy = learn("net", network, colours, training=training)
    assert accuracy > 0.9
    result = gazeprobe.hitrate(model=checkpoint)
    assert result.settings["method"] == "cam"
    assert result.summary["value"]["accuracy"] > 0.9


def test_where_only_gaze_tells_the_label_rgb_with_gaze_beats_rgb_alone(tmp_path):
    data = task_study(tmp_path / "data", tasks.looked_at, train=200, test=40)
    with_gaze = RESNET | {"streams": ["rgb", "gaze"], "aggregate": "concat", "after": ["res2"], "width": 16}
    settings = {"training": {"steps": 300, "optimiser": "ranger", "rate": 0.02}}
    checkpoint, accuracy = learn("gaze", with_gaze, data, **settings)
    assert accuracy > 0.9
    assert learn("rgb", RESNET, data, **settings)[1] < 0.7
    honest, circular = (gazeprobe.hitrate(model=checkpoint, gaze_input=given) for given in ("uniform", "real"))
    np.testing.assert_allclose(stored(honest, "logits"), stored(circular, "logits"), atol=1e-3)
    assert not np.allclose(stored(honest), stored(circular), atol=0.1)


def test_where_only_motion_tells_the_label_flow_beats_rgb_alone(shaking):
    checkpoint, accuracy = learn("flow", TWO_STREAMS | {"fusion": "cma", "after": ["Mixed_4f"]}, shaking)
    assert accuracy > 0.9
    assert learn("rgb", INCEPTION | {"backbone": "inception"}, shaking)[1] < 0.75
    assert gazeprobe.hitrate(model=checkpoint).settings["flow"] == "dis"


def test_late_fusion_averages_the_logits_of_streams_trained_apart(shaking):
    flow, accuracy = learn("flow", STAM | {"streams": ["flow"]}, shaking)
    rgb, _ = learn("rgb", STAM, shaking, training={"steps": 30})
    start = {"rgb": str(rgb), "flow": str(flow), "head": True}
    fused, _ = learn("fused", STAM | {"streams": ["rgb", "flow"]}, shaking, start=start, training={"steps": 0})
    assert accuracy > 0.9
    results = [SimpleNamespace(path=gazeprobe.evaluate(model=one).paths[0]) for one in (rgb, flow, fused)]
    assert gazeprobe.hitrate(model=fused).settings["method"] == "cam"
    for name in ("logits", "map_true"):
        np.testing.assert_allclose(
            stored(results[2], name), (stored(results[0], name) + stored(results[1], name)) / 2, atol=1e-3
        )


def test_stams_supervised_attention_moves_toward_gaze(tmp_path):
    def on_blue(label, rng):
        """The label's blob, and a blue one that tells nothing but is looked at."""
        places = tasks.two_places(rng)
        return tasks.blob_pictures(places[0], channel=label) | tasks.blob_pictures(places[1], channel=2), places[1]

    data, agreement = task_study(tmp_path / "data", on_blue), {}
    for weight in (0, 10):
        settings = {"input": {"resize": 128, "crop": 128}, "supervision": {"weight": weight, "sigma_cells": 0.7}}
        checkpoint, _ = learn(
            f"stam{weight}", STAM, data, training={"steps": 150, "optimiser": "ranger", "rate": 0.03}, **settings
        )
        result = gazeprobe.hitrate(model=checkpoint, method="attention")
        agreement[weight] = result.summary["value"]["shuffled_auc"]
        assert (stored(result).min(), stored(result).max()) == (0, 1)
    print(agreement)
    assert agreement[10] > max(0.75, agreement[0] + 0.15)


def test_real_actions_are_told_apart_from_inflated_imagenet_weights(real_data):
    try:
        imagenet("resnet")
    except gazeprobe.GazeprobeError as error:
        pytest.skip(str(error))
    sections = {
        "start": {"rgb": "imagenet"},
        "input": {"frames": 8, "stride": 7, "resize": 128, "crop": 128},
        "augment": {"crop": False, "flip": False},
        "training": {"steps": 40, "batch_size": 12, "rate": 0.1, "freeze": "res5"},
    }
    right = 0
    for trial in "123":  # left out in turn
        videos = sorted((real_data / "actions").glob("*.avi"))
        rows = [(path, path.stem[3:5], "test" if path.stem[-1] == trial else "train") for path in videos]
        data = write_table(f"trial{trial}.csv", "video,label,split", rows)
        right += 6 * learn(f"trial{trial}", {"dropout": 0.0}, data, **sections)[1]
    assert round(right) >= 16
