"""Optical flow: computed and cached, or the user's own frames."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import gazeprobe
from analyses import tasks
from gazeprobe import GazeprobeError
from gazeprobe.data.decoding import FrameReader
from gazeprobe.data.flow import ComputedFlow
from gazeprobe.data.probing import probe
from tests.nets import BlobNet, stored, wrap
from tests.studies import write_video


@pytest.mark.parametrize("count", [16, 17, 35])
@pytest.mark.parametrize("kind", ["tvl1", "dis"])
def test_a_planted_motion_is_recovered_at_its_frame_and_computed_once(kind, count, monkeypatch):
    rng = np.random.default_rng(0)
    texture = (128 + 400 * ndimage.gaussian_filter(rng.normal(size=(64, 96, 1)), 2, mode="wrap")).clip(0, 255)
    moves = rng.integers(-3, 4, (count - 1, 2))
    pictures = [
        np.roll(texture, shift, (1, 0)).repeat(3, 2).astype(np.uint8) for shift in np.cumsum([(0, 0), *moves], 0)
    ]
    with FrameReader(probe(write_video(Path("v.mp4"), pictures))) as reader:
        flow = np.stack(ComputedFlow(kind, Path("cache")).read(reader, range(count), (96, 64)))
        monkeypatch.delattr(ComputedFlow, "_between")
        again = ComputedFlow(kind, Path("cache")).read(reader, [3, count - 1], (96, 64))
    np.testing.assert_allclose(np.median(flow, (1, 2)) / 255 * 40 - 20, [*moves, moves[-1]], atol=0.3)
    np.testing.assert_array_equal(again, flow[[3, -1]])


class ReadsFlow(BlobNet):
    def forward(self, flow):
        return super().forward(flow[:, [0, 1, 1]])


def write_frames(folder, lengths, first=1):
    """Horizontal flow that is ten times the frame's number, and vertical flow of 255."""
    for clip, length in enumerate(lengths):
        (own := Path(folder, f"c{clip}")).mkdir(parents=True, exist_ok=True)
        for frame in range(length - 1):
            for axis, value in (("x", 10 * frame % 256), ("y", 255)):
                Image.new("L", (48, 32), value).save(own / f"flow_{axis}_{frame + first:05d}.png")
    return folder


@pytest.mark.parametrize("first", [0, 1])
def test_precomputed_frames_reach_the_model_on_their_frames(blobs, first):
    folder = write_frames("flow", (20, 33, 9, 41, 16, 27), first)
    model = wrap(ReadsFlow(gain=1), inputs=("flow",), flow="frames")
    (path,) = gazeprobe.evaluate(model=model, data=blobs, flow=folder).paths
    maps = stored(SimpleNamespace(path=path))
    np.testing.assert_allclose(
        maps[2, :, 0, 0] - 0.01, np.array([120, 130, 140, 150, 160, 170, 180, 180]) / 127.5 - 1, atol=1e-5
    )
    Image.new("L", (48, 32), 77).save("flow/c3/flow_x_00005.png")
    assert gazeprobe.evaluate(model=model, data=blobs, flow=folder).paths != [path]
    Path("flow/c3/flow_x_00005.png").unlink()
    with pytest.raises(GazeprobeError, match="c3: 39 x and 40 y for 41 frames"):
        gazeprobe.evaluate(model=model, data=blobs, flow=folder)


def test_a_checkpoint_records_its_flow_and_another_kind_must_be_asked_for(tmp_path):
    data = tasks.task_study(tmp_path / "data", tasks.colour, train=4, test=2)
    sections = {"data": {"flow": write_frames("flow", [tasks.LENGTH] * 6)}, "training": {"steps": 1}}
    checkpoint = gazeprobe.train(
        tasks.recipe("r", tasks.RESNET | {"streams": ["rgb", "flow"]}, **sections), data=data
    ).checkpoint
    assert gazeprobe.hitrate(model=checkpoint).settings["flow"] == "frames"
    with pytest.raises(GazeprobeError, match=r"trained on frames flow.*--other-flow"):
        gazeprobe.hitrate(model=checkpoint, flow="dis")
    for method in ("cam", "integrated-gradients", "occlusion"):
        assert "DIS flow" in " ".join(
            gazeprobe.hitrate(model=checkpoint, flow="dis", other_flow=True, method=method).to_dict()["notes"]
        )
