"""Other libraries' checkpoints as --model: their own logits, and a planted cell found where it was put."""

import argparse
import json
import os
import pickle
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
import torchvision
import transformers
from safetensors.torch import save_file
from torch import nn
from torchvision.models import video as tv

import gazeprobe
from gazeprobe import GazeprobeError
from gazeprobe.data.geometry import Crop
from gazeprobe.maps.inputs import normalise
from gazeprobe.maps.network import Network, private_copy
from gazeprobe.models import load_model
from tests.conftest import ROOT
from tests.nets import stored, wrap
from tests.studies import CLASSES, blob_study

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return blob_study(tmp_path_factory.mktemp("clip"), [8])


def shaken(net):
    """Batch norms that do something, so that a lost one shows."""
    for norm in net.modules():
        if isinstance(norm, nn.BatchNorm3d):
            norm.running_mean.normal_(0, 0.05)
            norm.weight.data.uniform_(0.8, 1.2)
    return net.eval()


def our_input(model, pictures):
    """(T, H, W, 3) bytes of the resized size, as the pass would give them to the network."""
    crop = Crop.centred(pictures.shape[2:0:-1], model.resize, model.crop)
    assert (crop.height, crop.width) == pictures.shape[1:3]
    return normalise(torch.tensor(np.stack([crop.cut(one) for one in pictures]))[None], model.mean, model.std)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)


def small_resnet(convolutions, stem):
    return lambda: tv.resnet.VideoResNet(tv.resnet.BasicBlock, convolutions, [1, 2, 1, 1], stem, 2)


TORCHVISION = {
    "r3d_18": (small_resnet([tv.resnet.Conv3DSimple] * 4, tv.resnet.BasicStem), "cam", {"frames": 4}),
    "mc3_18": (
        small_resnet([tv.resnet.Conv3DSimple] + [tv.resnet.Conv3DNoTemporal] * 3, tv.resnet.BasicStem),
        "cam",
        {"frames": 2},
    ),
    "r2plus1d_18": (small_resnet([tv.resnet.Conv2Plus1D] * 4, tv.resnet.R2Plus1dStem), "cam", {"frames": 2}),
    "s3d": (lambda: tv.s3d(num_classes=2), "cam", {"frames": 16}),
    "swin3d_t": (
        lambda: tv.SwinTransformer3d([2, 4, 4], 8, [1, 2], [1, 2], [8, 7, 7], num_classes=2),
        "cam",
        {"frames": 4},
    ),
    "mvit_v2_s": (lambda: tv.mvit_v2_s(num_classes=2), None, {}),
    "mvit_v1_b": (lambda: tv.mvit_v1_b(num_classes=2), None, {}),
}


@pytest.mark.parametrize("name", TORCHVISION)
def test_torchvisions_models_give_its_logits_under_its_own_transforms(name, clip):
    build, method, settings = TORCHVISION[name]
    theirs = shaken(build())
    torch.save(theirs.state_dict(), "w.pth")
    model = load_model("w.pth", settings=settings)
    pictures = noise(model.frames, *((256, 320) if model.resize == 256 else model.resize[::-1]))
    # From a margin of 59, torchvision cuts 30 where gazeprobe rounds down.
    moved = torch.tensor(np.roll(pictures, pictures.shape[2] == 171, axis=2)).permute(0, 3, 1, 2)
    with torch.no_grad():
        wanted = theirs(torchvision.models.get_model_weights(name).DEFAULT.transforms()(moved)[None])
        logits, (grid,) = Network(model, private_copy(model.net, CPU), CPU).run((our_input(model, pictures),))
    torch.testing.assert_close(logits, wanted, atol=1e-4, rtol=1e-4)
    if method:
        assert (
            gazeprobe.hitrate(model="w.pth", data=clip, classes=CLASSES, settings=settings).settings["method"] == method
        )
    else:
        assert grid.shape[2:] == (8, 7, 7)


SMALL = {"image_size": 48, "num_frames": 8, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SMALL |= {"intermediate_size": 16, "initializer_range": 0.2, "id2label": dict(enumerate(CLASSES))}
HUB = {
    "videomae": ("VideoMAE", {}),
    "videomae, first token": ("VideoMAE", {"use_mean_pooling": False}),
    "timesformer": ("Timesformer", {}),
    "timesformer, joint": ("Timesformer", {"attention_type": "joint_space_time"}),
    "vivit": ("Vivit", {}),
}


def saved_hub_model(name):
    family, options = HUB[name]
    config = getattr(transformers, f"{family}Config")(**SMALL, **options)
    theirs = getattr(transformers, f"{family}ForVideoClassification")(config).eval()
    processor = getattr(transformers, "VivitImageProcessor" if family == "Vivit" else "VideoMAEImageProcessor")(
        size={"shortest_edge": 56}, crop_size={"height": 48, "width": 48}, image_mean=[0.3, 0.4, 0.5]
    )
    theirs.save_pretrained("saved")
    processor.save_pretrained("saved")
    return theirs, processor


@pytest.mark.parametrize("name", HUB)
def test_hugging_faces_models_give_its_logits_from_a_folder_or_a_lightning_file(name, clip):
    (theirs, processor), pictures = saved_hub_model(name), noise(8, 56, 80)
    wanted = theirs(**processor(list(pictures), return_tensors="pt")).logits
    torch.save({"state_dict": {f"model.{key}": value for key, value in theirs.state_dict().items()}}, "w.ckpt")
    with pytest.raises(GazeprobeError, match="--set config="):
        load_model("w.ckpt")
    for model in map(load_model, ["saved", "saved/model.safetensors"]):
        torch.testing.assert_close(model.net(our_input(model, pictures)), wanted, atol=1e-4, rtol=1e-4)
    model = load_model("w.ckpt", settings={"config": "saved"})
    torch.testing.assert_close(model.net(our_input(model, pictures)), wanted, atol=1e-4, rtol=1e-4)
    result = gazeprobe.hitrate(model="saved", data=clip)
    assert (result.settings["method"], result.settings["target"], result.frames["scored"]) == ("hirescam", "true", 8)


def changed_cell(model, frame, y, x):
    """The cell of the layer that changes most when a few pixels of one frame do."""
    network, video = (
        Network(model, private_copy(model.net, CPU), CPU),
        torch.zeros(2, 3, model.frames, *[model.crop] * 2),
    )
    video[1, :, frame, y - 2 : y + 2, x - 2 : x + 2] = 5
    with torch.no_grad():
        (grid,) = network.run((video,))[1]
    change = (grid[1] - grid[0]).norm(dim=0)
    return np.unravel_index(int(change.argmax()), change.shape)


@pytest.mark.parametrize("name", HUB)
def test_a_planted_token_is_found_at_its_frame_row_and_column(name):
    saved_hub_model(name)
    assert changed_cell(load_model("saved"), 6, 8, 40) == (6 if "timesformer" in name else 3, 0, 2)


@pytest.mark.parametrize(("name", "cell"), [("swin3d_t", (1, 4, 22)), ("mvit_v1_b", (1, 1, 5))])
def test_a_planted_cell_is_found_in_torchvisions_transformers(name, cell):
    net = TORCHVISION[name][0]()
    for block in getattr(net, "blocks", ()):  # leave each token its own path, without what it gathers from others
        nn.init.zeros_(block.attn.project[0].weight)
    torch.save(net.state_dict(), "w.pth")
    frame, y, x = (2, 36, 180) if name == "swin3d_t" else (2, 40, 168)
    assert changed_cell(load_model("w.pth", settings=TORCHVISION[name][2]), frame, y, x) == cell


def test_videomaes_map_is_the_exact_cam_of_its_tokens(clip):
    theirs, _ = saved_hub_model("videomae")
    model = load_model("saved")
    network = Network(model, private_copy(model.net, CPU), CPU)
    logits, (grid,) = network.run((torch.randn(1, 3, 8, 48, 48),), lambda grid, _: grid.detach().requires_grad_())
    (slope,) = torch.autograd.grad(logits[0, 1], grid)
    torch.testing.assert_close((slope * grid).sum() + theirs.classifier(theirs.fc_norm.bias)[1], logits[0, 1])


def layout(real_data, name):
    shapes = json.loads((real_data.parent / f"checkpoint-layouts/{name}.json").read_text())
    return {key: torch.zeros(shape) for key, shape in shapes.items()}


LU = {"normalisation": "subtract-min", "activation": "relu"}


@pytest.mark.parametrize(
    ("name", "settings", "window", "config"),
    [
        ("i3d_piergiaj", {}, (64, 1, 256, 0.5), {"activation": "relu"}),
        ("stam_lu", LU, (16, 1, 240, 0.5), LU | {"attention_blocks": 1}),
        (
            "stam_expanded",
            LU | {"activation": "mish"},
            (16, 1, 240, 0.5),
            {"attention_blocks": 3, "activation": "mish"},
        ),
        ("mmaction2_i3d_r50", {}, (32, 2, 256, 0.485), {"variant": "mmaction2"}),
        ("pyslowfast_i3d_r50", {}, (8, 8, 256, 0.45), {"variant": "pyslowfast"}),
        ("pyslowfast_slow_r50", {}, (8, 8, 256, 0.45), {"variant": "slow"}),
    ],
)
def test_each_i3d_family_gets_its_network_and_preprocessing(real_data, name, settings, window, config):
    torch.save({f"module.{key}": value for key, value in layout(real_data, name).items()}, "w.pkl")
    if settings:
        with pytest.raises(GazeprobeError, match="do not tell how its attention was normalised"):
            load_model("w.pkl")
    model = load_model("w.pkl", settings=settings)
    assert (model.frames, model.stride, model.resize, model.mean[0]) == window
    assert model.net.config.items() >= config.items()


def pyslowfast_keys(kernel=5):
    """A two-block network under PySlowFast's names."""
    net = gazeprobe.models.ResNetI3D(2, depths=[1, 1], width=4, kernels=[kernel, *[min(kernel, 3)] * 2])
    names = {"stem.": "s1.pathway0_stem.", "res2.": "s2.pathway0_res", "res3.": "s3.pathway0_res", "fc": "projection"}
    names |= {".shortcut.conv": ".branch1", ".shortcut.bn": ".branch1_bn"}
    names |= {f".{x}.{part}": f".branch2.{x}{end}" for x in "abc" for part, end in (("conv", ""), ("bn", "_bn"))}
    weights = net.state_dict()
    for ours, theirs in names.items():
        weights = {key.replace(ours, theirs): value for key, value in weights.items()}
    return weights


def test_a_stored_configuration_decides_and_without_one_doubt_is_put_to_the_user(cli, clip):
    config = """
DATA: {NUM_FRAMES: 4, SAMPLING_RATE: 3, MEAN: [0.1, 0.2, 0.3], STD: [1, 1, 1], TRAIN_CROP_SIZE: 32, TEST_CROP_SIZE: 40}
RESNET: {STRIDE_1X1: false}
MODEL: {ARCH: slow_i3d}"""
    torch.save({"model_state": pyslowfast_keys(), "cfg": config}, "w.pyth")
    model = load_model("w.pyth")
    assert (model.frames, model.stride, model.resize, model.net.config["variant"]) == (4, 3, 40, "slow")
    torch.save({"model_state": pyslowfast_keys(), "cfg": config.replace("false", "true")}, "w.pyth")
    with pytest.raises(GazeprobeError, match="strides, dilations"):
        load_model("w.pyth")

    torch.save(pyslowfast_keys(kernel=1) | {"s3.pathway0_res0.branch2.a.weight": torch.ones(8, 16, 3, 1, 1)}, "w.pyth")
    run = ["hitrate", "--model", "w.pyth", "--data", clip, "--target", "predicted"]
    assert "--set variant=" in cli(*run).stderr
    ran = cli(*run, "--set", "variant=slow", "--set", "crop=32", "--set", "resize=[48,32]", "--format", "json")
    assert json.loads(ran.stdout)["settings"]["grid"] == [8, 4, 4]
    assert "'colour' does not apply" in cli(*run, "--set", "variant=slow", "--set", "colour=1").stderr


def test_a_wrapper_is_never_guessed_through():
    weights = pyslowfast_keys()
    inside = {f"{prefix}.{key}": value for prefix in ("net", "ema.net") for key, value in weights.items()}
    save_file({key: value.clone() for key, value in inside.items()}, "w.bin")
    with pytest.raises(GazeprobeError, match=r"'ema\.net\.', 'net\.'"):
        load_model("w.bin")
    assert len(load_model("w.bin", settings={"prefix": "ema.net"}).classes) == 2
    torch.save({f"net.{key}": value for key, value in weights.items()} | {"own_head.weight": torch.ones(1)}, "w.bin")
    with pytest.raises(GazeprobeError, match=r"beside it 'own_head\.weight'"):
        load_model("w.bin")
    weights["s2.pathway0_res0.renamed"] = weights.pop("s2.pathway0_res0.branch2.b.weight")
    torch.save(weights, "w.bin")
    with pytest.raises(GazeprobeError, match=r"missing 'res2\.0\.b\.conv\.weight'; unexpected"):
        load_model("w.bin")


class HistoryBuffer:
    __module__ = "mmengine.logging.history_buffer"

    def mean(self):
        pass


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_training_checkpoint_loads_without_building_what_lies_beside_its_weights(monkeypatch):
    for name in ("mmengine", "mmengine.logging", HistoryBuffer.__module__):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    sys.modules[HistoryBuffer.__module__].HistoryBuffer = HistoryBuffer
    history = HistoryBuffer()
    history.log, history.methods = np.ones(3), {"mean": HistoryBuffer.mean}
    extras = {"hub": history, "args": argparse.Namespace(out=Path("runs")), "best": np.float32(0.7)}
    torch.save({"state_dict": pyslowfast_keys(), **extras}, "w.pth")
    assert len(load_model("w.pth").classes) == 2


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (
            lambda: torch.save({"model": pyslowfast_keys(), "x": Calls(os.mkdir, ("ran",))}, "w.pkl"),
            "mkdir, which is not safe",
        ),
        (lambda: Path("w.pkl").write_bytes(pickle.dumps(Calls(os.mkdir, ("ran",)), 2)), "mkdir"),
        (lambda: Path("w.pkl").write_bytes(pickle.dumps(Calls(os.mkdir, ("ran",)), 4)), "newer protocol"),
        (lambda: Path("w.pkl").write_bytes(pickle.dumps({"blobs": {"conv1_w": np.ones(1)}}, 2)), "Caffe2"),
        (lambda: Path("w.pkl").write_text("<html>Quota exceeded</html>"), "no torch or safetensors file"),
        (lambda: Path("w.pkl").write_text(""), "no torch or safetensors file"),
        (lambda: Path("w.pkl").write_text("version https://git-lfs.github.com/spec/v1"), "Git LFS"),
        (lambda: torch.save(nn.Linear(1, 1), "w.pkl"), r"holds a torch\.nn"),
        (lambda: torch.save(nn.Linear(1, 1).state_dict(), "w.pkl"), r"(?s)begin 'weight'.*def build\(\)"),
    ],
)
def test_any_other_file_is_diagnosed_and_none_of_it_runs(write, cause):
    write()
    with pytest.raises(GazeprobeError, match=cause):
        load_model("w.pkl")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("example", "method", "grid"),
    [("slowfast", "cam", [32, 7, 7]), ("x3d", "hirescam", [16, 7, 7]), ("frame_by_frame", "cam", [8, 7, 7])],
)
def test_the_examples_run(example, method, grid, clip):
    from pytorchvideo.models import hub

    if example == "frame_by_frame":
        torch.save(torchvision.models.resnet18(num_classes=2).state_dict(), "resnet18.pth")
    else:
        build, file = (hub.slowfast_r50, "SLOWFAST_8x8_R50") if example == "slowfast" else (hub.x3d_m, "X3D_M")
        torch.save({"model_state": shaken(build(model_num_class=2)).state_dict()}, f"{file}.pyth")
    result = gazeprobe.hitrate(model=f"{ROOT}/examples/{example}.py:build", data=clip, classes=CLASSES)
    assert (result.settings["method"], result.settings["grid"]) == (method, grid)


class Pathways(nn.Module):
    """Red counts through a slow pathway, and green through a fast one."""

    def __init__(self):
        super().__init__()
        self.slow, self.fast = nn.AdaptiveAvgPool3d((2, 4, 4)), nn.AdaptiveAvgPool3d((8, 4, 4))

    def forward(self, video):
        logit = self.slow(video[:, :1]).mean((2, 3, 4)) + 2 * self.fast(video[:, 1:2]).mean((2, 3, 4))
        return torch.cat([logit, -logit], dim=1)


@pytest.mark.parametrize("method", ["cam", "hirescam", "gradcam"])
def test_two_pathways_maps_add_at_the_faster_rate(method, blobs):
    def maps(layer):
        return stored(gazeprobe.hitrate(model=wrap(Pathways(), layer), data=blobs, method=how[len(layer)]))

    how = {1: "hirescam", 2: method}
    np.testing.assert_allclose(maps(["slow", "fast"]), maps(["slow"]).repeat(4, axis=1) + maps(["fast"]), atol=1e-5)
