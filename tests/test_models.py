"""The ResNet I3D, checkpoints and builders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import gazeprobe
from gazeprobe import GazeprobeError
from gazeprobe.models import ResNetI3D, load_model, save_checkpoint
from gazeprobe.models.pretrained import recognise
from tests.nets import BlobNet, stored, wrap
from tests.studies import blob_study


def small():
    return wrap(ResNetI3D(2, depths=(1, 2), width=4).eval(), "res3")


def test_resnet50_has_the_published_grids():
    with torch.device("meta"):
        net, shapes, features = ResNetI3D(400), {}, torch.empty(1, 3, 32, 224, 224)
    for name, stage in net.named_children():
        features = stage(features)
        shapes[name] = tuple(features.shape[1:])
    assert (shapes["res4"], shapes["res5"], shapes["head"]) == ((1024, 4, 14, 14), (2048, 4, 7, 7), (400,))


def test_resnet50_has_the_weights_of_mmaction2s(real_data):
    theirs = json.loads((real_data.parent / "checkpoint-layouts/mmaction2_i3d_r50.json").read_text())
    with torch.device("meta"):
        assert [list(value.shape) for value in ResNetI3D(400).state_dict().values()] == list(theirs.values())


def test_inflated_blocks_give_the_2d_networks_features_on_a_still_video():
    flat, net = torchvision.models.resnet50().eval(), ResNetI3D(2).eval()
    recognise(flat.state_dict(), "resnet50").load_into(net, "backbone", fresh=("head.",))
    picture = torch.randn(1, 256, 8, 8)
    with torch.no_grad():
        got = net.res3(picture[:, :, None].expand(-1, -1, 5, -1, -1))[:, :, 2]
        torch.testing.assert_close(got, flat.layer2(picture), atol=1e-4, rtol=1e-4)


def test_a_checkpoint_gives_its_models_maps_and_finds_its_data_after_a_move(blobs, monkeypatch, capsys):
    model, data = small(), shutil.copytree(blobs.parent, "study/data")
    save_checkpoint(model, "study/m.safetensors", data=data)
    wanted = stored(gazeprobe.hitrate(model=model, data=blobs, out="direct.h5"))
    Path("study").rename("moved")
    np.testing.assert_array_equal(stored(gazeprobe.hitrate(model="moved/m.safetensors")), wanted)
    assert "as recorded in moved/m.safetensors" in capsys.readouterr().err
    monkeypatch.setenv("GAZEPROBE_DATA", str(blob_study(Path("other"), [9])))
    assert gazeprobe.hitrate(model="moved/m.safetensors").frames["total"] == 9
    assert "from GAZEPROBE_DATA" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda weights, _: weights.pop("head.fc.bias"), "missing 'head.fc.bias'"),
        (lambda weights, _: weights.update(extra=torch.zeros(1)), "unexpected 'extra'"),
        (lambda weights, _: weights.update({"head.fc.bias": torch.zeros(3)}), "misshapen 'head.fc.bias'"),
        (lambda _, about: about.update(other=about.pop("gazeprobe")), "not a gazeprobe checkpoint"),
        (lambda _, about: about.update(gazeprobe='{"version": 99}'), "newer gazeprobe"),
    ],
)
def test_loading_is_strict(spoil, cause):
    save_checkpoint(small(), "m.safetensors")
    with safe_open("m.safetensors", "pt") as file:
        weights, about = load_file("m.safetensors"), file.metadata()
    spoil(weights, about)
    save_file(weights, "bad.safetensors", about)
    with pytest.raises(GazeprobeError, match=cause):
        load_model("bad.safetensors")


def test_a_pickle_is_not_opened():
    torch.save(small().net, "whole.pt")
    with pytest.raises(GazeprobeError, match="not safe to unpickle"):
        load_model("whole.pt")


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        ("", "b.py:build", "defines no function 'build'"),
        ("", "b.py", "Name the function"),
        ("", "gone.py:build", "does not exist"),
        ("", "runs/gone.safetensors", "does not exist"),
        ("def build():\n    return 1\n", "b.py:build", "must return a gazeprobe.Model"),
        ("def build():\n    return 1 / 0\n", "b.py:build", "b.py, line 2: ZeroDivisionError"),
    ],
)
def test_a_bad_builder_is_named_with_its_cause(source, name, cause):
    Path("b.py").write_text(source)
    with pytest.raises(GazeprobeError, match=cause):
        load_model(name)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"layer": "feature"}, "no layer 'feature'. It has 'features', 'fc'"),
        ({"classes": ("a", "a")}, "more than once"),
        ({"crop": 65}, "at most resize"),
        ({"mean": (123.0, 116.0, 103.0)}, "Divide both by 255"),
        ({"layout": "b n c"}, "name each of b, c, t, h and w"),
        ({"inputs": ("rgb", "audio")}, "inputs must be"),
    ],
)
def test_a_bad_model_is_refused_when_made(settings, cause):
    with pytest.raises(GazeprobeError, match=cause):
        wrap(BlobNet(), **settings)


def test_unknown_labels_stop_a_run_unless_the_target_is_predicted(blobs):
    model = wrap(BlobNet(), classes=("a", "b"))
    with pytest.raises(GazeprobeError, match=r"'green', 'red'.*--target predicted"):
        gazeprobe.hitrate(model=model, data=blobs)
    result = gazeprobe.hitrate(model=model, data=blobs, target="predicted")
    assert (result.rows["hit_rate"][0], result.to_dict()["summary"]["accuracy"]) == (1, None)
    with pytest.raises(GazeprobeError, match="--target predicted"):
        gazeprobe.hitrate(result.path)


def test_classes_rename_the_outputs_and_accuracy_near_chance_is_said(blobs):
    Path("classes.txt").write_text("green\n\nred\n")
    result = gazeprobe.hitrate(model=wrap(BlobNet()), data=blobs, classes="classes.txt")
    assert result.summary["value"]["accuracy"] == 0
    assert "near chance" in result.warnings[0]
    with pytest.raises(GazeprobeError, match="names 3 classes"):
        gazeprobe.hitrate(model=wrap(BlobNet()), data=blobs, classes=["red", "green", "blue"])
