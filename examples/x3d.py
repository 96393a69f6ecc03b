"""X3D-M from pytorchvideo. Its head has a hidden layer, so gazeprobe chooses HiResCAM by itself.

pip install pytorchvideo
gazeprobe hitrate --model examples/x3d.py:build --data DATA --classes CLASSES.txt
"""

import torch
from pytorchvideo.models.x3d import create_x3d

import gazeprobe

WEIGHTS = "X3D_M.pyth"


def build() -> gazeprobe.Model:
    weights = torch.load(WEIGHTS, map_location="cpu")["model_state"]
    classes = len(weights["blocks.5.proj.bias"])
    # Without its final softmax: maps are made from logits.
    net = create_x3d(input_clip_length=16, input_crop_size=224, model_num_class=classes, head_activation=None)
    net.load_state_dict(weights)
    return gazeprobe.Model(
        net, "blocks.5.pool.pre_act", [f"class {index}" for index in range(classes)], frames=16, stride=5
    )
