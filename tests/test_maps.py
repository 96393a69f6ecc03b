"""The model pass: each method against captum or a planted answer, and the ways in which CAM code goes wrong."""

import gc

import numpy as np
import pytest
import torch
from captum.attr import LayerGradCam, LayerGradientXActivation
from torch import nn

import gazeprobe
from analyses.tasks import blob_pictures, write_table
from gazeprobe import GazeprobeError
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.geometry import Crop
from gazeprobe.data.probing import probe
from gazeprobe.maps.inputs import gaze_maps
from gazeprobe.models import StreamNet
from tests.nets import BlobNet, blob_model, conv_net, stored, wrap
from tests.studies import blob_study, write_video

METHODS = ("cam", "hirescam", "gradcam", "integrated-gradients", "occlusion")


def first_window(manifest):
    """The first clip's first eight frames, as the network sees them."""
    with FrameReader(probe(manifest.parent / "c0.mp4")) as reader:
        pictures = [Crop.centred((96, 64), 64, 64).cut(picture) for picture in reader.read(range(8))]
    return torch.tensor(np.stack(pictures)).permute(3, 0, 1, 2)[None].float().div(255).contiguous()


def run(model, data, **options):
    return gazeprobe.hitrate(model=model, data=data, **options)


def test_the_classic_cam_is_captums_gradcam_up_to_scale_and_bias_and_needs_no_backward_pass(blobs):
    net, backward = conv_net().eval(), []
    wanted = LayerGradCam(net, net.features).attribute(first_window(blobs), target=0)[0, 0].detach()
    net.head.register_forward_hook(lambda *_: backward.append(torch.is_grad_enabled()))
    result = run(wrap(net), blobs)
    assert result.settings["method"] == "cam"
    assert sum(backward) == 2  # the trial of the head, on one real window and one of noise
    np.testing.assert_allclose(stored(result)[0], wanted * wanted.numel() + net.head[1].bias[0].item(), atol=1e-5)
    np.testing.assert_allclose(stored(result, "logits")[0], net(first_window(blobs))[0].detach(), atol=1e-5)


@pytest.mark.parametrize(("hidden", "layer"), [(True, "features"), (False, "norm")])
def test_any_other_head_gets_hirescam(blobs, hidden, layer):
    net = conv_net(hidden=hidden).eval()
    wanted = LayerGradientXActivation(net, net.get_submodule(layer)).attribute(first_window(blobs), target=0)[0].sum(0)
    result = run(wrap(net, layer), blobs)
    assert result.settings["method"] == "hirescam"
    np.testing.assert_allclose(stored(result)[0], wanted.detach() * wanted.numel(), atol=1e-5)
    for option in ({"method": "cam"}, {"scale": "class-softmax"}):
        with pytest.raises(GazeprobeError, match="classic CAM"):
            run(wrap(net, layer), blobs, **option)


def test_a_head_that_stops_being_linear_is_caught(blobs):
    model = blob_model()
    model.net.fc.register_forward_hook(lambda _module, _args, logits: logits + 5 * (len(logits) > 1))
    with pytest.raises(GazeprobeError, match="--method hirescam"):
        run(model, blobs)


def test_gradcam_averages_gradients_over_time_and_space(blobs):
    net = conv_net().eval()
    features = net[:2](first_window(blobs))
    (slope,) = torch.autograd.grad(net[2:](features)[0, 0], features)
    both, space = ((slope.mean(axes, keepdim=True) * features).sum(1)[0].detach() for axes in ((2, 3, 4), (3, 4)))
    result = run(wrap(net, "norm"), blobs, method="gradcam")
    np.testing.assert_allclose(stored(result)[0], both * both.numel(), atol=1e-5)
    assert not np.allclose(stored(result)[0], space * both.numel(), atol=1e-3)
    assert "averaged over time and space" in " ".join(result.to_dict()["notes"])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_each_cells_share_of_a_linear_logit(blobs, method):
    net = BlobNet((2, 4, 8))
    wanted = 20 * net.features(first_window(blobs))[0, 0]
    got = stored(run(wrap(net), blobs, method=method))[0] - 0.01 * (method == "cam")
    np.testing.assert_allclose(got * (64 if method in METHODS[3:] else 1), wanted, atol=1e-4)


class Laid(nn.Module):
    """A blob finder whose layer has its axes in another order, with or without a class token."""

    def __init__(self, arrange, extra=0):
        super().__init__()
        self.features, self.arrange, self.extra = nn.Identity(), arrange, extra

    def forward(self, video):
        cells = self.arrange(nn.functional.adaptive_avg_pool3d(video[:, :2], (8, 9, 11)))
        cells = self.features(torch.cat([torch.ones_like(cells[:, : self.extra]) * 9, cells], dim=1))
        channels_first = cells if cells.shape[-1] == 2 else cells.movedim(1, -1)
        return 20 * channels_first.reshape(len(video), -1, 2).mean(1)


@pytest.mark.parametrize(
    ("layout", "arrange", "extra"),
    [
        ("b c t h w", lambda x: x, 0),
        ("(b t) c h w", lambda x: x.transpose(1, 2).flatten(0, 1), 0),
        ("b t h w c", lambda x: x.movedim(1, -1), 0),
        ("b (t h w) c", lambda x: x.flatten(2).transpose(1, 2), 1),
        ("b (h w t) c", lambda x: x.permute(0, 3, 4, 2, 1).flatten(1, 3), 1),
        ("(b t) (h w) c", lambda x: x.movedim(1, -1).flatten(2, 3).flatten(0, 1), 1),
    ],
)
@pytest.mark.parametrize("method", ["auto", "gradcam"])
def test_a_planted_blob_is_found_at_its_frame_row_and_column_in_every_layout(layout, arrange, extra, method, tmp_path):
    rows, columns = np.array([0, 8, 2, 3, 7, 5, 1, 4]), np.array([10, 0, 9, 1, 4, 2, 7, 5])
    points = np.c_[16 + (columns + 0.5) * 64 / 11, (rows + 0.5) * 64 / 9]
    write_video(tmp_path / "v.mp4", blob_pictures(points, sigma=2))
    write_table("g.csv", "frame,x,y", [(i, *xy) for i, xy in enumerate(points)])
    model = wrap(Laid(arrange, extra), layout=layout, grid=(8, 9, 11), extra_tokens=(extra, 0))
    result = run(model, write_table("m.csv", "video,gaze,label", [("v.mp4", "g.csv", "red")]), method=method)
    assert stored(result)[0].reshape(8, -1).argmax(1).tolist() == (rows * 11 + columns).tolist()
    assert (result.rows["hit_rate"] == 1).all()


def test_a_planted_share_of_hits_is_recovered(tmp_path):
    def look(path, rng):
        away = rng.permutation(len(path)) < 0.3 * len(path)
        return np.where(away[:, None], np.where(path < (48, 32), path + 28, path - 28), path)

    result = run(blob_model(), blob_study(tmp_path, (20, 30, 40, 50), look=look))
    assert result.frames["scored"] == 140
    assert result.rows["hit_rate"][:4].tolist() == pytest.approx([0.7] * 4)
    assert result.headline["hit_rate"] == pytest.approx(0.7)
    assert result.summary["value"]["accuracy"] == 1


class ClassToken(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Conv3d(3, 8, (4, 16, 16), (4, 16, 16)), nn.LayerNorm(8)
        self.attend, self.last, self.fc = (
            nn.MultiheadAttention(8, 2, batch_first=True),
            nn.LayerNorm(8),
            nn.Linear(8, 2),
        )

    def forward(self, video):
        tokens = self.embed(video).flatten(2).transpose(1, 2)
        tokens = self.norm(torch.cat([torch.ones_like(tokens[:, :1]), tokens], dim=1))
        return self.fc(self.last(tokens + self.attend(tokens, tokens, tokens)[0])[:, 0])


def test_a_layer_that_the_head_never_reads_is_refused_and_a_usable_one_named(blobs):
    tokens = {"layout": "b (t h w) c", "grid": (2, 4, 4), "extra_tokens": (1, 0)}
    with pytest.raises(GazeprobeError, match=r"do not depend on the cells of layer 'last'.*Use layer='norm'"):
        run(wrap(ClassToken(), "last", **tokens), blobs)
    assert run(wrap(ClassToken(), "norm", **tokens), blobs).frames["scored"] == 146


@pytest.mark.parametrize("method", ["hirescam", "gradcam"])
def test_an_in_place_relu_does_not_change_the_map(blobs, method):
    ordinary, in_place = (
        stored(run(wrap(conv_net(inplace=flag), "norm"), blobs, method=method)) for flag in (False, True)
    )
    assert np.ptp(ordinary) > 0
    np.testing.assert_array_equal(ordinary, in_place)


@pytest.mark.parametrize("method", METHODS[:3])
def test_batch_size_workers_and_order_change_nothing(blobs, method):
    model = wrap(conv_net(hidden=method != "cam"))
    results = [run(model, blobs, method=method, batch_size=n, workers=n, out=f"{n}.h5") for n in (1, 2, 7)]
    for name in ("map_true", "map_predicted", "logits"):
        for result in results[1:]:
            np.testing.assert_allclose(stored(result, name), stored(results[0], name), atol=1e-5)
    header, *rows = blobs.read_text().splitlines()
    backwards = [[blobs.parent / cell if "." in cell else cell for cell in row.split(",")] for row in rows[::-1]]
    np.testing.assert_allclose(
        run(model, write_table("m.csv", header, backwards), method=method).rows, results[0].rows, atol=1e-5
    )


@pytest.mark.parametrize("method", ["cam", "hirescam"])
def test_the_predicted_map_is_the_clips_class_also_in_a_window_that_disagrees(method, tmp_path):
    points = np.tile([40.0, 30.0], (24, 1))
    write_video(tmp_path / "v.mp4", [*blob_pictures(points[:8], channel=0), *blob_pictures(points[8:], channel=1)])
    write_table("g.csv", "frame,x,y", [(i, *xy) for i, xy in enumerate(points)])
    result = run(blob_model(), write_table("m.csv", "video,gaze,label", [("v.mp4", "g.csv", "red")]), method=method)
    assert result.summary["value"]["accuracy"] == 0
    assert (stored(result, "map_true").max((1, 2, 3)) > 5).tolist() == [True, False, False]
    assert (stored(result, "map_predicted").max((1, 2, 3)) > 5).tolist() == [False, True, True]


def test_identical_windows_run_once_and_each_video_is_decoded_once(blobs, monkeypatch):
    decoded, frame = [], FrameReader._frame
    monkeypatch.setattr(FrameReader, "_frame", lambda self, i: decoded.append((self.video.path, i)) or frame(self, i))
    model, batches = blob_model(), []
    model.net.register_forward_hook(lambda _module, _args, logits: batches.append(len(logits)))
    weights = stored(run(model, blobs, windows=10, batch_size=4), "weight")
    assert (len(weights), weights.sum()) == (51, 60)
    assert batches[3:] == [4] * 12 + [3]  # after three trial windows
    assert len(decoded) == len(set(decoded)) == 146


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
@pytest.mark.parametrize("method", ["hirescam", "gradcam"])
def test_frozen_weights_and_the_callers_mode_change_nothing(blobs, mode, method):
    wanted = stored(run(wrap(conv_net(hidden=True)), blobs, method=method, out="plain.h5"))
    with mode():
        got = run(wrap(conv_net(hidden=True).requires_grad_(False)), blobs, method=method, out="mode.h5")
    np.testing.assert_array_equal(stored(got), wanted)


def test_200_calls_leave_the_callers_network_as_it_was_and_no_copy_behind(tmp_path):
    data, net = blob_study(tmp_path, [8]), conv_net(hidden=True).double().train()
    before = {name: value.clone() for name, value in net.state_dict().items()}

    def networks():
        gc.collect()
        return sum(type(thing) is nn.Conv3d for thing in gc.get_objects())

    count = networks()
    for call in range(200):
        if call % 4:
            with pytest.raises(GazeprobeError, match="must return logits of shape"):
                run(wrap(net, classes=("red", "green", "blue")), data)
        else:
            run(wrap(net), data, out=f"{call}.h5")
    assert networks() <= count
    assert all(module.training and not (module._forward_hooks or module._backward_hooks) for module in net.modules())
    assert all(
        weight.requires_grad and weight.grad is None and weight.dtype == torch.float64 for weight in net.parameters()
    )
    assert all(torch.equal(value, before[name]) for name, value in net.state_dict().items())


@pytest.mark.parametrize(
    ("net", "settings", "cause"),
    [
        (lambda: conv_net().append(nn.Softmax(1)), {}, "returns probabilities"),
        (lambda: conv_net().append(nn.LogSoftmax(1)), {}, "returns log-probabilities"),
        (conv_net, {"layer": "pool"}, "does not fit the layout"),
        (lambda: BlobNet((8, 1, 1)), {}, "8×1×1 cells"),
        (conv_net, {"layer": ("norm", "features")}, "differ only in time"),
        (conv_net, {"frames": 1}, r"fails on input of shape \(1, 3, 1, 64, 64\)"),
        (lambda: (net := conv_net()).append(net.relu), {"layer": "relu"}, "does not fit the layout"),
        (lambda: nn.Sequential(relu := nn.ReLU(), relu, BlobNet()), {"layer": "0"}, "runs 2 times"),
    ],
)
def test_a_network_that_cannot_give_a_valid_map_is_refused(blobs, net, settings, cause):
    with pytest.raises(GazeprobeError, match=cause):
        run(wrap(net(), **settings), blobs)


class Echo(nn.Module):
    """Two streams, whose second is the gaze input itself; class 1 wins only where gaze is concentrated."""

    def __init__(self):
        super().__init__()
        self.rgb, self.gaze = nn.AdaptiveAvgPool3d(8), nn.AdaptiveAvgPool3d(8)

    def forward(self, rgb, gaze):
        red, looked = self.rgb(rgb)[:, 0].mean((1, 2, 3)), self.gaze(gaze**2).mean((1, 2, 3, 4))
        return torch.stack([red + looked + 2, 2 * looked], dim=1)


def test_a_gaze_input_is_uniform_for_maps_and_real_for_predictions(tmp_path):
    data = blob_study(tmp_path, [24], look=lambda path, _: np.where(path < (48, 32), path + 28, path - 28))
    model = wrap(Echo(), ("rgb", "gaze"), inputs=("rgb", "gaze"), gaze_sigma=5)
    honest, circular = (run(model, data, gaze_input=given) for given in ("uniform", "real"))
    assert (honest.rows["hit_rate"][0], circular.rows["hit_rate"][0]) == (0, 1)
    np.testing.assert_allclose(stored(honest, "logits"), stored(circular, "logits"), rtol=1e-5)
    assert honest.summary["value"]["accuracy"] == 0
    for format in ("table", "csv", "json", "markdown", "latex"):
        assert ("Circular" in honest.to_text(format), "Circular" in circular.to_text(format)) == (False, True)


def test_the_gaze_input_is_a_gaussian_of_mean_one_or_uniform():
    maps = gaze_maps(torch.tensor([[[0.25, 0.75], [np.nan, np.nan]]]), 224, 40)[0, 0].numpy()
    y, x = np.mgrid[:224, :224] + 0.5
    gaussian = np.exp(-((x - 56) ** 2 + (y - 168) ** 2) / (2 * 40**2))
    np.testing.assert_allclose(maps, [gaussian / gaussian.mean(), np.ones((224, 224))], rtol=1e-4)


def test_declared_stages_run_rgb_once_for_both_gaze_inputs_and_wrong_ones_are_refused(blobs):
    net, batches = StreamNet(2, streams=("rgb", "gaze"), aggregate="concat", after=["res2"], depths=(1, 1), width=4), []
    nn.init.normal_(net.fusions["res2"].modalities[0].out.weight)
    net.streams["rgb"].stem.register_forward_hook(lambda _module, _args, out: batches.append(len(out)))
    results = []
    for stages, passes in (((), 2), (StreamNet.STAGES, 1)):
        batches.clear()
        results.append(run(wrap(net, net.layers, inputs=("rgb", "gaze"), stages=stages), blobs, batch_size=7))
        assert batches.count(7) == 3 * passes
    for name in ("logits", "map_true"):
        np.testing.assert_array_equal(*(stored(result, name) for result in results))
    net.wrong = lambda pooled: pooled[0][:, :2]
    with pytest.raises(GazeprobeError, match="stages of StreamNet do not give its logits"):
        run(wrap(net, net.layers, inputs=("rgb", "gaze"), stages=(*StreamNet.STAGES[:2], "wrong")), blobs)
    with pytest.raises(GazeprobeError, match="no attention map"):
        run(blob_model(), blobs, method="attention")
