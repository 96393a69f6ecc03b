"""The benchmark's baselines: the hit rate as a careful analyst would compute it with each CAM library.

Each video is decoded once and scaled by the decoder, and one forward pass a window gives both the logits and the
map. They take the network from gazeprobe, and nothing else. Without a manifest, it times single windows.

    python -m analyses.peers PEER[+autocast] CHECKPOINT [MANIFEST]
"""

import csv
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from torch import nn

from analyses.timing import seconds_each
from gazeprobe.models import load_model

WINDOWS, SPAN, STRIDE = 10, 64, 2
WIDTH, HEIGHT, LEFT, TOP, CROP = 341, 256, 58, 16, 224
THRESHOLDS = torch.arange(10, 20) / 20
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# From one window and a class to a (1, 1, T, H, W) map of any size.
Explain = Callable[[torch.Tensor, int], torch.Tensor]


def captum(net: nn.Module, layer: nn.Module) -> Explain:
    """``LayerGradCam``, with frozen weights."""
    from captum.attr import LayerGradCam

    gradcam = LayerGradCam(net.requires_grad_(False), layer)
    return lambda window, label: gradcam.attribute(window, target=label).detach()


def torchcam(net: nn.Module, layer: nn.Module) -> Explain:
    """``CAM``, its quickest method, which needs no gradients."""
    from torchcam.methods import CAM

    extractor = CAM(net, layer, net.get_submodule("head.fc"))

    @torch.no_grad()
    def explain(window: torch.Tensor, label: int) -> torch.Tensor:
        return extractor(label, net(window), normalized=False)[0][None]

    return explain


def pytorch_grad_cam(net: nn.Module, layer: nn.Module) -> Explain:
    """``GradCAM``, which scales its map to the input's size itself."""
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    gradcam = GradCAM(net, [layer])
    return lambda window, label: torch.as_tensor(gradcam(window, [ClassifierOutputTarget(label)]), device=DEVICE)[None]


PEERS = {"captum": captum, "torchcam": torchcam, "pytorch-grad-cam": pytorch_grad_cam}


class Peer:
    """One library on one model. ``logits`` gathers those of each window."""

    def __init__(self, name: str, checkpoint: Path) -> None:
        library, _, autocast = name.partition("+")
        self.model = load_model(checkpoint)
        net = self.model.net.eval().to(DEVICE)
        self.logits: list[torch.Tensor] = []
        net.register_forward_hook(lambda _module, _args, output: self.logits.append(output.detach().float()))
        self._explain, self._autocast = PEERS[library](net, net.get_submodule(self.model.layers[0])), bool(autocast)
        self._mean, self._std = (
            torch.tensor(one, device=DEVICE).view(3, 1, 1, 1) for one in (self.model.mean, self.model.std)
        )

    def __call__(self, window: torch.Tensor, label: int) -> torch.Tensor:
        """From (32, 224, 224, 3) bytes to the map at every pixel of every frame that the window spans."""
        video = ((window.to(DEVICE).permute(3, 0, 1, 2) / 255 - self._mean) / self._std)[None].contiguous()
        with torch.autocast(DEVICE, enabled=self._autocast):
            cam = self._explain(video, label)
        return nn.functional.interpolate(cam.float(), (SPAN, CROP, CROP), mode="trilinear")[0, 0]


def decode(path: Path) -> torch.Tensor:
    """A video's (frames, 224, 224, 3) centre crops."""
    scaler = VideoReformatter()
    with av.open(str(path)) as container:
        frames = [scaler.reformat(frame, WIDTH, HEIGHT, "rgb24").to_ndarray() for frame in container.decode(video=0)]
    return torch.from_numpy(np.stack([frame[TOP : TOP + CROP, LEFT : LEFT + CROP] for frame in frames]))


def hit_rates(peer: Peer, manifest: Path) -> dict[str, Any]:
    """Run the paper's ten windows on each clip, upsample, threshold, and look gaze up in the mask."""
    hits, right = [], []
    for row in csv.DictReader(manifest.read_text(encoding="utf-8").splitlines()):
        video, label = decode(manifest.parent / row["video"]).to(DEVICE), list(peer.model.classes).index(row["label"])
        length = len(video)
        maps = torch.zeros(max(length, SPAN), CROP, CROP, device=DEVICE)
        peer.logits.clear()
        for start in np.linspace(0, max(length - SPAN, 0), WINDOWS).astype(int):
            maps[start : start + SPAN] += peer(
                video[torch.arange(start, start + SPAN, STRIDE).clamp(max=length - 1)], label
            )
        right.append(int(torch.cat(peer.logits).softmax(1).mean(0).argmax()) == label)

        frame, x, y = np.loadtxt(manifest.parent / row["gaze"], delimiter=",", skiprows=1).T
        x, y = np.floor(x * WIDTH / 640 - LEFT), np.floor(y * HEIGHT / 480 - TOP)
        low, high = (extreme.cpu() for extreme in maps[:length].flatten(1).aminmax(dim=1))
        scored = (x >= 0) & (x < CROP) & (y >= 0) & (y < CROP) & (high > low).numpy()
        at = tuple(torch.from_numpy(values[scored]).long() for values in (frame, y, x))
        hits.append(((maps[at].cpu() - low[at[0]]) / (high - low)[at[0]])[:, None] >= THRESHOLDS)
    return {
        "rows": [{"hit_rate": rate} for rate in torch.cat(hits).double().mean(0).tolist()],
        "accuracy": np.mean(right),
    }


if __name__ == "__main__":
    chosen = Peer(sys.argv[1], Path(sys.argv[2]))
    if sys.argv[3:]:
        print(json.dumps(hit_rates(chosen, Path(sys.argv[3]))))
    else:
        noise = torch.randint(0, 256, (SPAN // STRIDE, CROP, CROP, 3), dtype=torch.uint8)
        print(seconds_each(lambda: float(chosen(noise, 0)[0, 0, 0])))
