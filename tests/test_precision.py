"""Folded batch norms and reduced precision give fp32's results, or are not used. CUDA tests skip without a GPU."""

import numpy as np
import pytest
import torch
from torch import nn

import gazeprobe
from gazeprobe.maps import engine
from gazeprobe.maps.faster import watching_for_folds
from gazeprobe.models import ResNetI3D
from tests.nets import BlobNet, conv_net, stored, wrap


@pytest.fixture
def auto_tries_bf16(monkeypatch):
    monkeypatch.setattr(engine, "reduced_precision", lambda device: "bf16")
    monkeypatch.setattr(engine, "_FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(engine, "_FEWEST_WINDOWS", 0)


def relative_error(got, wanted):
    return np.linalg.norm(stored(got) - stored(wanted)) / np.linalg.norm(stored(wanted))


class Tangled(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv3d(3, 3, 1) for _ in range(3))
        self.norms = nn.ModuleList(nn.BatchNorm3d(3) for _ in range(3))

    def forward(self, video):
        alone = self.norms[0](self.convs[0](video))
        reused = self.convs[1](alone)
        return self.norms[1](reused) + reused + self.norms[2](self.convs[2](alone).relu_())


def test_only_a_convolution_that_feeds_its_batch_norm_alone_is_folded():
    net = Tangled().eval()
    with watching_for_folds(net, passes=1) as folds:
        net(torch.zeros(1, 3, 2, 2, 2))
    assert folds == {"convs.0": "norms.0"}


class Flattens(BlobNet):
    def forward(self, video):
        features = self.features(self.conv(video))
        return self.fc(features.view(len(video), -1).view(len(video), 3, -1).mean(2))


def test_a_network_that_breaks_under_the_rewriting_runs_as_given(blobs):
    net = Flattens()
    net.conv = nn.Conv3d(3, 3, 1)
    assert gazeprobe.hitrate(model=wrap(net), data=blobs).frames["scored"] == 146


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("hidden", [False, True])
def test_half_precision_maps_are_close_to_fp32(blobs, precision, hidden):
    exact, half = (
        gazeprobe.hitrate(model=wrap(conv_net(hidden=hidden)), data=blobs, precision=p) for p in ("fp32", precision)
    )
    assert half.settings["precision"] == precision
    assert 0 < relative_error(half, exact) < 0.03


def test_a_batch_that_overflows_fp16_is_run_in_fp32(blobs):
    net = conv_net()
    net.features.weight.data *= 3e6
    exact, half = (gazeprobe.hitrate(model=wrap(net), data=blobs, precision=p) for p in ("fp32", "fp16"))
    assert np.abs(stored(exact)).max() > 65504
    assert np.isfinite(stored(half)).all()
    assert relative_error(half, exact) < 0.03


@pytest.mark.parametrize(("offset", "chosen"), [(0, "bf16"), (1000, "fp32")])
def test_auto_takes_bf16_only_if_the_check_passes(blobs, auto_tries_bf16, offset, chosen):
    net = BlobNet()
    net.features = nn.Sequential(net.features, nn.Conv3d(3, 3, 1))
    net.features[1].weight.data, net.features[1].bias.data = (
        torch.eye(3).view(3, 3, 1, 1, 1),
        torch.full((3,), float(offset)),
    )
    result = gazeprobe.hitrate(model=wrap(net), data=blobs)
    assert result.settings["precision"] == chosen
    assert result.rows["hit_rate"][0] == 1


class OnlyFp32(BlobNet):
    def forward(self, video):
        if torch.is_autocast_enabled("cpu"):
            raise RuntimeError("no kernel for BFloat16")
        return super().forward(video)


def test_an_operation_without_a_bf16_kernel_means_fp32(blobs, auto_tries_bf16):
    assert gazeprobe.hitrate(model=wrap(OnlyFp32()), data=blobs, device="cpu").settings["precision"] == "fp32"
    with pytest.raises(gazeprobe.GazeprobeError, match="does not run in bf16"):
        gazeprobe.hitrate(model=wrap(OnlyFp32()), data=blobs, device="cpu", precision="bf16")


@pytest.mark.parametrize("method", ["cam", "hirescam", "gradcam", "integrated-gradients", "occlusion"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.002), ("fp16", 0.03), ("bf16", 0.15)])
def test_cuda_gives_the_cpus_maps(cuda, blobs, method, precision, tolerance):
    if method == "occlusion" and precision != "fp32":
        pytest.skip("occlusion takes small differences of logits, which need fp32")
    model = wrap(ResNetI3D(2, depths=(1, 1, 1), width=8), "res4")
    wanted = gazeprobe.hitrate(model=model, data=blobs, method=method, device="cpu", out="cpu.h5")
    got = gazeprobe.hitrate(model=model, data=blobs, method=method, precision=precision, out="gpu.h5")
    assert got.settings["device"].startswith(cuda)
    assert relative_error(got, wanted) < tolerance
