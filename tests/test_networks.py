"""The papers' networks against their equations and published shapes, and their first weights."""

import argparse
import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision

from gazeprobe import GazeprobeError
from gazeprobe.models import STAM, CrossModalityAttention, InceptionI3D, ResNetI3D, StreamNet, save_checkpoint
from gazeprobe.models.inception import ACTIVATIONS
from gazeprobe.models.pretrained import recognise
from gazeprobe.models.weights import read_stored
from gazeprobe.training.building import build_model
from gazeprobe.training.ranger import Ranger
from gazeprobe.training.recipe import make_recipe


def count(net):
    return sum(weight.numel() for weight in net.parameters())


def randomised(block):
    for weight in block.parameters():
        weight.data.normal_(0, 0.5)
    return block.double().eval()


def attention_by_the_equations(block, features, aggregate, non_local=False):
    """One sample, position by position, in NumPy's float64."""
    arrays = [one[0].numpy() for one in features]
    joint = sum(arrays) if aggregate == "sum" else np.concatenate(arrays)  # equation 1

    def pooled(array):
        channels, time, height, width = array.shape
        return array.reshape(channels, time, height // 2, 2, width // 2, 2).max(axis=(3, 5)) if non_local else array

    def project(linear, vector):
        return linear.weight.detach().numpy() @ vector + linear.bias.detach().numpy()

    results = []
    for own, parts in zip(arrays, block.modalities, strict=True):
        keys = [project(parts.key, vector) for vector in pooled(joint).reshape(len(joint), -1).T]  # 2
        values = [project(parts.value, vector) for vector in pooled(own).reshape(len(own), -1).T]
        result = own.copy()
        for position in np.ndindex(own.shape[1:]):
            query = project(parts.query, joint[:, *position])  # 3
            similarity = np.exp([query @ key / (math.sqrt(len(key)) if non_local else 1) for key in keys])  # 4
            gathered = sum(
                share * value for share, value in zip(similarity / similarity.sum(), values, strict=True)
            )  # 5
            change = project(parts.out, gathered)
            if non_local:
                change = (
                    change / math.sqrt(1 + 1e-5) * parts.norm.weight.detach().numpy() + parts.norm.bias.detach().numpy()
                )
            result[:, *position] += change  # 6
        results.append(result)
    return results


CASES = [([6], "sum"), ([6, 6], "sum"), ([4, 4, 4], "sum"), ([6], "concat"), ([8, 2], "concat"), ([6, 4, 2], "concat")]


@pytest.mark.parametrize(("channels", "aggregate"), CASES)
def test_cma_starts_as_the_identity_and_follows_its_equations(channels, aggregate):
    block, features = CrossModalityAttention(channels, aggregate), [torch.randn(2, c, 2, 3, 5) for c in channels]
    assert all(map(torch.equal, block(features), features))
    features = [one.double() for one in features]
    wanted = attention_by_the_equations(randomised(block), features, aggregate)
    for got, theirs in zip(block(features), wanted, strict=True):
        np.testing.assert_allclose(got[0].detach(), theirs, atol=1e-10)


def test_the_non_local_block_is_its_one_stream_case():
    block, features = CrossModalityAttention.non_local(8), torch.randn(2, 8, 3, 4, 6)
    assert torch.equal(block([features])[0], features)
    block = randomised(CrossModalityAttention.non_local(8))
    (wanted,) = attention_by_the_equations(block, [features.double()], "sum", non_local=True)
    np.testing.assert_allclose(block([features.double()])[0][0].detach(), wanted, atol=1e-10)


def test_cma_refuses_what_it_cannot_join():
    with pytest.raises(GazeprobeError, match="equal channels"):
        CrossModalityAttention([4, 8])
    with pytest.raises(GazeprobeError, match="same batch, time and space"):
        CrossModalityAttention([4, 4])([torch.zeros(1, 4, 2, 3, 3), torch.zeros(1, 4, 1, 3, 3)])


def test_shapes_and_sizes_are_the_published_ones():
    with torch.device("meta"):
        net, video = InceptionI3D(400), torch.empty(1, 3, 32, 224, 224)
        assert (count(net), count(STAM(106)), count(STAM(106, attention_blocks=3))) == (
            12_697_264,
            15_326_060,
            21_184_300,
        )
        gaze = StreamNet(106, streams=("rgb", "gaze"), aggregate="concat").streams["gaze"]
    shapes = {
        stage: tuple(net.run(video, through=stage).shape[1:])
        for stage in ("Conv3d_1a_7x7", "Mixed_3c", "Mixed_4f", "Mixed_5c")
    }
    assert list(shapes.values()) == [(64, 16, 112, 112), (480, 16, 28, 28), (832, 8, 14, 14), (1024, 4, 7, 7)]
    assert gaze(video[:, :1]).shape[1:] == (512, 4, 7, 7)
    assert sum(len(gaze.get_submodule(f"res{stage}")) for stage in (2, 3, 4, 5)) == 8


@pytest.mark.parametrize(("variant", "frames"), [("original", 32), ("mmaction2", 32), ("pyslowfast", 8)])
def test_each_resnet_variant_reaches_the_same_grid(variant, frames):
    with torch.device("meta"):
        assert ResNetI3D(variant=variant)(torch.empty(1, 3, frames, 224, 224)).shape[1:] == (2048, 4, 7, 7)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_stam_weighs_its_features_by_attention_normalised_in_each_window(activation):
    video = torch.randn(3, 3, 16, 64, 96)
    paper, lu = (
        STAM(5, width=8, activation=activation, normalisation=name, dropout=0) for name in ("min-max", "subtract-min")
    )
    lu.load_state_dict(paper.state_dict())
    assert {type(module) for module in paper.modules()} & set(ACTIVATIONS.values()) == {ACTIVATIONS[activation]}
    ((logits, scaled),), ((_, shifted),) = paper.each(video), lu.each(video)
    assert (scaled.shape, scaled.amin((1, 2, 3, 4)).tolist(), scaled.amax((1, 2, 3, 4)).tolist()) == (
        (3, 1, 2, 2, 3),
        [0] * 3,
        [1] * 3,
    )
    torch.testing.assert_close(shifted / shifted.amax((1, 2, 3, 4), keepdim=True), scaled)
    stream = paper.streams["rgb"]
    torch.testing.assert_close(stream.head.fc((stream.backbone(video) * scaled).mean((2, 3, 4))), logits)


def test_ranger_gives_the_published_steps_also_across_a_restore():
    weight, got = torch.ones(1, dtype=torch.float64, requires_grad=True), []
    optimiser = Ranger([weight])
    for step in range(12):
        if step == 4:
            state, optimiser = optimiser.state_dict(), Ranger([weight])
            optimiser.load_state_dict(state)
        optimiser.zero_grad()
        weight.square().sum().backward()
        optimiser.step()
        got.append(weight.item())
    wanted = [
        0.998,
        0.996002,
        0.994006,
        0.992012,
        0.990021,
        0.994998,
        0.994965,
        0.994926,
        0.994882,
        0.994833,
        0.994779,
        0.994860,
    ]
    assert got == pytest.approx(wanted, abs=1e-6)


def started(network, classes=106, **start):
    recipe = make_recipe({"network": network, "start": start}, "test")
    return build_model(recipe, [str(index) for index in range(classes)], "dis")


def numbered_weights(real_data, layout):
    """A state dict with the layout's keys and shapes, each tensor filled with its own number."""
    shapes = json.loads((real_data.parent / f"checkpoint-layouts/{layout}.json").read_text())
    return {key: torch.full(shape, float(index)) for index, (key, shape) in enumerate(shapes.items())}


@pytest.mark.parametrize(
    ("layout", "wrapper", "network", "classes", "config", "pair"),
    [
        (
            "i3d_piergiaj",
            None,
            {"backbone": "inception"},
            400,
            {},
            ("Mixed_4c.b2b.conv3d.weight", "Mixed_4c.b2b.conv.weight"),
        ),
        (
            "stam_lu",
            None,
            {"family": "stam"},
            106,
            {"normalisation": "subtract-min"},
            ("attention_pred.bn.bias", "attention.predict.bn.bias"),
        ),
        (
            "stam_expanded",
            None,
            {"family": "stam", "attention_blocks": 3},
            106,
            {},
            ("attention_inc_3.b0.bn.bias", "attention.blocks.2.b0.bn.bias"),
        ),
        (
            "mmaction2_i3d_r50",
            "state_dict",
            {},
            400,
            {"variant": "mmaction2"},
            ("backbone.layer3.2.conv2.bn.bias", "res4.2.b.bn.bias"),
        ),
        (
            "pyslowfast_i3d_r50",
            "model_state",
            {},
            400,
            {"variant": "pyslowfast"},
            ("s4.pathway0_res0.branch1_bn.bias", "res4.0.shortcut.bn.bias"),
        ),
    ],
)
def test_every_tensor_of_another_librarys_checkpoint_finds_its_place(
    real_data, layout, wrapper, network, classes, config, pair
):
    weights = numbered_weights(real_data, layout)
    extras = {"args": argparse.Namespace(out=Path("runs")), "best": np.float64(0.7)}
    torch.save(
        {wrapper: weights, **extras} if wrapper else {f"module.{key}": value for key, value in weights.items()}, "w.pt"
    )
    net = started(network, classes, rgb="w.pt", head=True).net
    assert sorted(float(value.flatten()[0]) for value in net.state_dict().values()) == list(range(len(weights)))
    assert torch.equal(net.state_dict()[f"streams.rgb.{pair[1]}"], weights[pair[0]])
    assert net.config.items() >= config.items()


def test_the_non_local_block_has_pyslowfasts_size_and_a_network_with_them_is_refused(real_data):
    weights = numbered_weights(real_data, "pyslowfast_i3d_nln_r50")
    theirs = sum(value.numel() for key, value in weights.items() if key.startswith("s4.pathway0_nonlocal1."))
    assert sum(value.numel() for value in CrossModalityAttention.non_local(1024).state_dict().values()) == theirs
    with pytest.raises(GazeprobeError, match=r"unexpected 's3\.pathway0_nonlocal1"):
        recognise(weights, "w.pt").load_into(ResNetI3D(), "backbone")


def test_expanded_attention_starts_from_copies_of_the_first_block_with_fresh_batch_norms():
    small = {"family": "stam", "width": 8, "normalisation": "subtract-min"}
    model = started(small)
    first = randomised(model.net).float().streams["rgb"].attention.blocks[0]
    save_checkpoint(model, "one.safetensors")
    blocks = started(small | {"attention_blocks": 3}, rgb="one.safetensors").net.streams["rgb"].attention.blocks
    assert all(torch.equal(block.b1b.conv.weight, first.b1b.conv.weight) for block in blocks)
    assert [bool((block.b1b.bn.weight == 1).all()) for block in blocks] == [False, True, True]
    with pytest.raises(GazeprobeError, match=r"need network\.normalisation = 'subtract-min'"):
        started(small | {"normalisation": "min-max"}, rgb="one.safetensors")


def test_inflated_googlenet_gives_the_2d_blocks_features_and_starts_a_flow_stream():
    flat = torchvision.models.googlenet(init_weights=False).eval()
    torch.save(flat.state_dict(), "g.pth")
    net = started({"backbone": "inception", "streams": ["rgb", "flow"]}, rgb="g.pth", flow="g.pth").net.eval()
    picture = torch.rand(1, 528, 6, 6)
    with torch.no_grad():
        got = net.streams["rgb"].Mixed_4f(picture[:, :, None].expand(-1, -1, 3, -1, -1))[:, :, 1]
        torch.testing.assert_close(got, flat.inception4e(picture), atol=1e-5, rtol=1e-4)
        torch.testing.assert_close(
            net.streams["flow"].Conv3d_1a_7x7.conv.weight.sum((1, 2)), flat.conv1.conv.weight.sum(1)
        )


class Runs:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_unknown_classes_in_a_checkpoint_are_named_and_never_run():
    torch.save({"state_dict": {}, "extra": Runs()}, "w.pt")
    with pytest.raises(GazeprobeError, match="mkdir, which is not safe"):
        read_stored(Path("w.pt"))
    assert not Path("ran").exists()
    Path("w.pt").write_bytes(Path("w.pt").read_bytes()[:300])
    with pytest.raises(GazeprobeError, match="cut short"):
        read_stored(Path("w.pt"))
