"""X-CLIP: a real action model. These tests download its weights, and skip where they cannot."""

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download

import gazeprobe
from analyses.tasks import write_table
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.probing import probe
from gazeprobe.models import load_model
from tests.nets import stored

NAME = "microsoft/xclip-base-patch32"
ACTIONS = ["waving hand", "clapping", "jumping jacks", "reading a book", "walking"]


@pytest.fixture(scope="module")
def xclip():
    try:
        hf_hub_download(NAME, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{NAME} cannot be downloaded: {error}")
    return load_model(NAME, classes=ACTIONS)


def test_logits_are_those_of_transformers_own_processor_and_model(xclip, blobs):
    with FrameReader(probe(blobs.parent / "c1.mp4")) as reader:
        pictures = [picture.copy() for picture in reader.read(range(0, 32, 4))]
    processor = transformers.AutoProcessor.from_pretrained(NAME)
    inputs = processor.tokenizer(ACTIONS, padding=True, return_tensors="pt")
    with torch.no_grad():
        pixels = processor.image_processor(pictures, return_tensors="pt")["pixel_values"]
        wanted = transformers.XCLIPModel.from_pretrained(NAME)(**inputs, pixel_values=pixels).logits_per_video
        torch.testing.assert_close(xclip.net(pixels.transpose(1, 2)), wanted, atol=1e-3, rtol=1e-4)
    data = write_table("m.csv", "video,gaze", [(blobs.parent / "c1.mp4", blobs.parent / "c1.csv")])
    result = gazeprobe.hitrate(model=xclip, data=data)
    assert (xclip.frames, xclip.stride, result.settings["grid"]) == (8, 4, [8, 7, 7])
    np.testing.assert_allclose(stored(result, "logits")[0], wanted[0], atol=0.5)  # the two resize a little differently


def test_it_needs_a_vocabulary(blobs):
    data = write_table("m.csv", "video,gaze", [(blobs.parent / "c1.mp4", blobs.parent / "c1.csv")])
    with pytest.raises(gazeprobe.GazeprobeError, match="--classes FILE"):
        gazeprobe.hitrate(model=NAME, data=data)


def test_it_runs_on_a_real_pupil_player_export(xclip, real_data):
    result = gazeprobe.hitrate(model=xclip, data=real_data / "trackers/pupil_player")
    assert (result.frames["total"], result.frames["scored"], result.settings["method"]) == (58, 53, "hirescam")


def test_its_map_follows_a_waving_hand(xclip, real_data):
    video = real_data / "actions/PS7A2P1T1.avi"
    with FrameReader(probe(video)) as reader:
        grey = np.stack(list(reader.read(range(72), (160, 120)))).mean(3)
    # While the arm is up, the hand is the top of what differs from the first frame, left of the head.
    hand = []
    for frame in range(18, 54):
        moved = np.argwhere(np.abs(grey[frame] - grey[0])[:, :72] > 40)
        hand.append((frame, *(4 * moved[moved[:, 0] < np.quantile(moved[:, 0], 0.02) + 16].mean(0)[::-1])))
    write_table("hand.csv", "frame,x,y", hand)
    data = write_table("m.csv", "video,gaze,label", [(video, "hand.csv", "waving hand")])
    result = gazeprobe.hitrate(model=xclip, data=data)
    print(result)
    assert result.summary["value"]["accuracy"] == 1
    assert result.headline["hit_rate"] > 0.9
    assert result.summary["value"]["peak_distance"] < 1 / 7
