"""The benchmark's baseline: the hit rate as a careful analyst would compute it with captum.

Weights are frozen, each video is decoded once and scaled by the decoder, and one forward pass a window gives both
the logits and the map. It takes the network from gazeprobe, and nothing else. Prints the hit rates as JSON.

    python -m analyses.captum_loop CHECKPOINT MANIFEST
"""

import csv
import json
import sys
from pathlib import Path

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from captum.attr import LayerAttribution, LayerGradCam

from gazeprobe.models import load_model

WINDOWS, SPAN, STRIDE = 10, 64, 2
WIDTH, HEIGHT, LEFT, TOP, CROP = 341, 256, 58, 16, 224
THRESHOLDS = torch.arange(10, 20) / 20


def decode(path: Path) -> torch.Tensor:
    """A video's (frames, 224, 224, 3) centre crops."""
    scaler = VideoReformatter()
    with av.open(str(path)) as container:
        frames = [scaler.reformat(frame, WIDTH, HEIGHT, "rgb24").to_ndarray() for frame in container.decode(video=0)]
    return torch.from_numpy(np.stack([frame[TOP : TOP + CROP, LEFT : LEFT + CROP] for frame in frames]))


def main(checkpoint: Path, manifest: Path) -> None:
    """Run the paper's ten windows on each clip, upsample, threshold, and look gaze up in the mask."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = load_model(checkpoint)
    net = model.net.eval().requires_grad_(False).to(device)
    mean, std = (torch.tensor(values, device=device).view(3, 1, 1, 1) for values in (model.mean, model.std))
    logits: list[torch.Tensor] = []
    net.register_forward_hook(lambda _module, _args, output: logits.append(output.detach()))
    gradcam = LayerGradCam(net, net.get_submodule(model.layers[0]))
    hits, right = [], []
    for row in csv.DictReader(manifest.read_text(encoding="utf-8").splitlines()):
        video, label = decode(manifest.parent / row["video"]).to(device), list(model.classes).index(row["label"])
        length = len(video)
        maps = torch.zeros(max(length, SPAN), CROP, CROP, device=device)
        logits.clear()
        for start in np.linspace(0, max(length - SPAN, 0), WINDOWS).astype(int):
            window = video[torch.arange(start, start + SPAN, STRIDE).clamp(max=length - 1)].permute(3, 0, 1, 2)
            cam = gradcam.attribute(((window / 255 - mean) / std)[None].contiguous(), target=label)
            maps[start : start + SPAN] += LayerAttribution.interpolate(cam, (SPAN, CROP, CROP), "trilinear")[
                0, 0
            ].detach()
        right.append(int(torch.cat(logits).softmax(1).mean(0).argmax()) == label)

        frame, x, y = np.loadtxt(manifest.parent / row["gaze"], delimiter=",", skiprows=1).T
        x, y = np.floor(x * WIDTH / 640 - LEFT), np.floor(y * HEIGHT / 480 - TOP)
        low, high = (extreme.cpu() for extreme in maps[:length].flatten(1).aminmax(dim=1))
        scored = (x >= 0) & (x < CROP) & (y >= 0) & (y < CROP) & (high > low).numpy()
        at = tuple(torch.from_numpy(values[scored]).long() for values in (frame, y, x))
        hits.append(((maps[at].cpu() - low[at[0]]) / (high - low)[at[0]])[:, None] >= THRESHOLDS)
    rows = [{"hit_rate": rate} for rate in torch.cat(hits).double().mean(0).tolist()]
    print(json.dumps({"rows": rows, "accuracy": np.mean(right)}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
