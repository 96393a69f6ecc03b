"""Recipes, augmentation, schedules and resuming."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

import gazeprobe
from analyses import published, tasks
from analyses.tasks import RESNET, recipe, task_study
from gazeprobe import GazeprobeError
from gazeprobe.data.flow import ComputedFlow
from gazeprobe.data.sources import read_study
from gazeprobe.models import load_model
from gazeprobe.training import samples as sampling
from gazeprobe.training.loop import Trainer
from gazeprobe.training.losses import gaze_target
from gazeprobe.training.padding import pad_short_inputs_first
from gazeprobe.training.recipe import Augment, Supervision, read_recipe
from gazeprobe.training.splits import read_splits
from tests.conftest import ROOT
from tests.nets import BlobNet, wrap
from tests.studies import blob_study
from tests.test_store import python

RECIPES = sorted(path for path in (ROOT / "analyses/recipes").glob("*/*.toml") if path.parent.name != "shared")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return task_study(tmp_path_factory.mktemp("colours"), tasks.colour, train=12, test=4)


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_every_recipe_builds_its_full_size_network_and_takes_a_step(path, data):
    settings = {
        "data.train": "train",
        "data.test": "test",
        "data.flow": "dis",
        "start.rgb": "scratch",
        "start.flow": "scratch",
    }
    settings |= {"training.batch_size": 1, "training.accumulate": 1, "training.steps": 1}
    trained = gazeprobe.train(path, data=data, settings=settings, out="out")
    model = load_model(trained.checkpoint)
    assert trained.log["loss"].gt(0).tolist() == [True]
    assert (model.crop, model.frames) == (224, 32 if path.parent.name == "zhang" else 16)
    assert sum(weight.numel() for weight in model.net.parameters()) > 12e6
    assert "open" in path.read_text()
    trained.checkpoint.unlink()


def test_every_published_row_has_a_recipe_and_is_set_beside_its_result(data):
    assert {name for _, rows in published.PUBLISHED.values() for name in rows} <= {path.stem for path in RECIPES}
    gazeprobe.train(recipe("r", RESNET, training={"steps": 40}), data=data, out="checkpoints/gaze-cma-res5-1")

    lines = CliRunner().invoke(published.main, []).stdout.splitlines()
    assert next(line for line in lines if line.startswith("gaze-cma-res5")).split()[1:3] == ["64.89", "100.0"]
    assert sum("not trained" in line for line in lines) == 16


def test_bases_folds_and_overrides():
    read = read_recipe(ROOT / "analyses/recipes/straminsky/expanded-flow.toml", {"training.rate": 0.5}, fold=3)
    assert (read.data.test, read.training.rate, read.training.optimiser, read.training.steps) == (
        "test3",
        0.5,
        "ranger",
        600,
    )
    assert (read.augment.flip_negates_flow, read.network.attention_blocks) == (False, 3)
    assert read.start.flow == str(ROOT / "analyses/recipes/weights/split3/flow_o.pt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[training]\nbatchsize = 4", "training.batchsize is not a setting. Did you mean training.batch_size"),
        ("[trainig]\nsteps = 4", "trainig is not a setting. Did you mean training"),
        ("[network]\nsteps = 4", "Did you mean training.steps"),
        ("[training]\nsteps = '4'", "training.steps is '4', but it should be a valid integer"),
        ("[training]\noptimiser = 'adam'", "'sgd' or 'ranger'"),
        ("[training]\nschedule = 'plateau'", "needs data.validation"),
        ("[training", "not valid TOML"),
        ("base = 'r.toml'", "its own base"),
        ("[network]\nactivation = 'mish'", "network.activation does not apply"),
        ("[network]\nafter = ['res9']\nwidth = 2", "after must be one of"),
        ("[start]\nrgb = 'gone.pt'", "gone.pt, which does not exist"),
        ("[data]\nvalidation = 'test'", "a test split"),
        ("[data]\nvalidation = 'train'", "share 12 clips"),
        ("[data]\ntrain = 'all'", "share 4 clips"),
        ("[training]\nfreeze = 'res2'\n[network]\nwidth = 2", "would keep random weights"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(cli, data, text, cause):
    Path("r.toml").write_text(text)
    ran = cli("train", "r.toml", "--data", data)
    assert ran.exit_code == 1
    assert cause in ran.stderr


def test_a_validation_share_is_taken_from_training_and_covers_the_classes(data):
    splits = read_splits(read_recipe(recipe("r", RESNET, data={"validation": 0.34})), data)
    names = [{clip.name for clip in study.clips} for study in (splits.training, splits.validation)]
    assert sorted(clip.label for clip in splits.validation.clips) == ["a", "a", "b", "b"]
    assert (names[0] | names[1], len(names[0])) == ({f"c{index}" for index in range(12)}, 8)


@pytest.mark.parametrize("kept", [0, 10**9], ids=["streamed", "kept in memory"])
@pytest.mark.parametrize("negates", [True, False])
def test_one_crop_and_flip_serve_rgb_flow_and_gaze(tmp_path, monkeypatch, negates, kept):
    monkeypatch.setattr(sampling, "_MEMORY_BYTES", kept)
    study = read_study(blob_study(tmp_path, [12], move=lambda n, _: np.c_[38 + 2 * np.arange(n), 26 + np.arange(n)]))
    model = wrap(BlobNet(), frames=4, stride=2, crop=56, inputs=("rgb", "flow"), flow="tvl1")
    plain, jittered = (
        list(
            sampling.Samples(
                study, model, ComputedFlow("tvl1", tmp_path), Augment(flip_negates_flow=negates, jitter=amount), 0
            ).read(range(16), 2, 4)
        )
        for amount in (0.0, 0.4)
    )
    flips = set()
    for sample, other in zip(plain, jittered, strict=True):
        flips.add(flipped := sample.gaze[-1, 0] < sample.gaze[0, 0])
        for rgb, flow, gaze in zip(sample.pictures["rgb"], sample.pictures["flow"], sample.gaze * 56, strict=True):
            if gaze.min() > 2 and gaze.max() < 54:
                row, column = np.unravel_index(rgb[..., 0].argmax(), (56, 56))
                np.testing.assert_allclose((column + 0.5, row + 0.5), gaze, atol=1.6)
                np.testing.assert_allclose(
                    flow[row, column] / 255 * 40 - 20, (-2 if flipped and negates else 2, 1), atol=0.5
                )
        np.testing.assert_array_equal(sample.pictures["flow"], other.pictures["flow"])
        assert not np.array_equal(sample.pictures["rgb"], other.pictures["rgb"])
    assert flips == {True, False}
    assert len({tuple(sample.gaze[0]) for sample in plain}) > 12


def test_the_gaze_target_peaks_at_each_steps_mean_gaze():
    gaze = torch.tensor([[[1 / 7, 4.5 / 7], [2 / 7, 4.5 / 7], [np.nan] * 2, [np.nan] * 2]])
    target, known = gaze_target(gaze, (2, 7, 7), Supervision())
    assert (known.tolist(), target[0, 0, 4, 1].item()) == ([[True, False]], pytest.approx(1))
    assert target[0, 0, 4, 2].item() == pytest.approx(np.exp(-1 / (2 * 3.5**2)))
    corners, _ = gaze_target(gaze, (2, 7, 7), Supervision(sigma_cells=3.0, cell_centres=False))
    assert corners[0, 0, 4, 1].item() == pytest.approx(np.exp(-0.5 / (2 * 3**2)))


def test_the_step_schedule_and_the_command(cli, data):
    ran = cli(
        "train",
        recipe("r", RESNET),
        "--data",
        data,
        "--set",
        "training.steps=5",
        "--set=training.schedule=step",
        "--set=training.milestones=[2, 4]",
    )
    assert ran.stdout.strip() == str(Path("checkpoints/r/model.safetensors"))
    trained = gazeprobe.Trained(Path("checkpoints/r"))
    assert trained.log["rate"].tolist() == pytest.approx([0.05, 0.05, 0.005, 0.005, 0.0005])
    assert sorted(path.name for path in trained.folder.iterdir()) == ["curves.png", "log.csv", "model.safetensors"]


def test_the_plateau_is_fed_by_validation(data, monkeypatch):
    losses = iter([3, 2, 2, 2, 1, 1])
    monkeypatch.setattr(Trainer, "_validate", lambda *_: [next(losses), 0])
    training = {"steps": 12, "schedule": "plateau", "validate_every": 2, "patience": 1, "factor": 0.5}
    log = gazeprobe.train(recipe("r", RESNET, training=training, data={"validation": 0.2}), data=data).log
    assert log["rate"].tolist() == [0.05] * 8 + [0.025] * 4


def test_accumulation_equals_one_larger_batch_and_frozen_stages_stay(data):
    first = gazeprobe.train(recipe("first", RESNET, training={"steps": 20}), data=data).checkpoint
    weights = []
    for size, times in ((8, 1), (2, 4)):
        training = {"steps": 3, "batch_size": size, "accumulate": times, "freeze": "res3"}
        weights.append(
            load_file(
                gazeprobe.train(
                    recipe(f"r{size}", RESNET, training=training, start={"rgb": str(first), "head": True}), data=data
                ).checkpoint
            )
        )
    torch.testing.assert_close(*weights)
    assert {key for key, value in load_file(first).items() if not torch.equal(value, weights[0][key])} == {
        "head.fc.weight",
        "head.fc.bias",
    }


KILLED = """
import os, gazeprobe, gazeprobe.pipeline.train
from gazeprobe.training.loop import Trainer
step = Trainer._step
def until_killed(self, number, samples):
    gazeprobe.pipeline.train._SAVE_SECONDS = 0 if number == 8 else 999
    return os._exit(9) if number == 11 else step(self, number, samples)
Trainer._step = until_killed
gazeprobe.train("r.toml", data={!r})
"""


@pytest.mark.parametrize(
    "training", [{"optimiser": "ranger", "schedule": "plateau", "patience": 0}, {"precision": "bf16", "accumulate": 2}]
)
def test_training_that_is_killed_and_resumed_ends_with_an_unbroken_runs_weights(data, training, capsys):
    training = training | {"steps": 14, "batch_size": 5, "validate_every": 3}
    path = recipe(
        "r",
        RESNET | {"dropout": 0.5},
        training=training,
        augment={"jitter": 0.2},
        input={"crop": 56},
        data={"validation": 0.2},
    )
    assert python(KILLED.format(str(data)), check=False).returncode == 9
    with pytest.raises(GazeprobeError, match="another recipe or data"):
        gazeprobe.train(path, data=data, settings={"training.seed": 1})
    resumed, unbroken = gazeprobe.train(path, data=data, workers=1), gazeprobe.train(path, data=data, out="unbroken")
    assert "Resuming after step 8" in capsys.readouterr().err
    torch.testing.assert_close(load_file(resumed.checkpoint), load_file(unbroken.checkpoint), rtol=0, atol=0)
    assert resumed.log.iloc[:, :6].equals(unbroken.log.iloc[:, :6])
    other = gazeprobe.train(path, data=data, out="other", settings={"training.seed": 1})
    assert not other.log["loss"].equals(unbroken.log["loss"])


def test_finished_training_is_neither_repeated_nor_overwritten(data):
    path = recipe("r", RESNET, training={"steps": 1})
    written = gazeprobe.train(path, data=data).checkpoint.stat().st_mtime_ns
    with pytest.raises(GazeprobeError, match="--overwrite"):
        gazeprobe.train(path, data=data, settings={"training.steps": 2})
    assert gazeprobe.train(path, data=data).checkpoint.stat().st_mtime_ns == written


def test_a_loss_that_is_not_finite_stops_training(data):
    with pytest.raises(GazeprobeError, match=r"Lower training\.rate"):
        gazeprobe.train(recipe("r", RESNET, training={"rate": 1e30}), data=data)


def test_a_checkpoint_is_not_tested_on_clips_that_it_was_trained_on(data):
    checkpoint = gazeprobe.train(recipe("r", RESNET, training={"steps": 1}), data=data).checkpoint
    other = shutil.copytree(data.parent, "copy") / Path("manifest.csv")
    other.write_text(other.read_text().replace("P0,train", "P0,test2"))
    with pytest.raises(GazeprobeError, match="trained on 4 of these 4 clips, so split test2 does not test it"):
        gazeprobe.evaluate(model=checkpoint, data=other, split="test2")
    settings = {"data.test": "test2", "start.rgb": checkpoint}
    with pytest.raises(GazeprobeError, match="first weights were trained on 4 clips of split test2"):
        gazeprobe.train("r.toml", data=other, settings=settings, out="again")
    assert "not those of a test" in gazeprobe.hitrate(model=checkpoint, split="train").warnings[0]


@pytest.mark.parametrize("precision", ["fp32", "auto", "bf16"])
def test_training_on_cuda_learns(cuda, data, precision):
    network = RESNET | {"streams": ["rgb", "gaze"], "aggregate": "concat", "after": ["res3"]}
    trained = gazeprobe.train(recipe("r", network, training={"precision": precision}), data=data, device=cuda)
    assert gazeprobe.evaluate(model=trained.checkpoint).rows["accuracy"][0] == 1


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 5, 8])
@pytest.mark.parametrize(("kernel", "stride"), [((3, 1, 1), 1), ((3, 3, 3), 1), ((5, 7, 7), 2)])
def test_bf16_gradients_are_fp32s_however_few_the_time_steps(kernel, stride, steps):
    conv = torch.nn.Conv3d(8, 16, kernel, stride, [size // 2 for size in kernel]).to(
        memory_format=torch.channels_last_3d
    )
    video = torch.randn(5, steps, 14, 14, 8).movedim(-1, 1)
    (wanted,) = torch.autograd.grad(conv(video).square().sum(), conv.weight)
    pad_short_inputs_first(conv)
    for _ in range(3):
        with torch.autocast("cpu"):
            loss = conv(video).float().square().sum()
        assert (torch.autograd.grad(loss, conv.weight)[0] - wanted).norm() < 0.02 * wanted.norm()


def test_clipping_bounds_a_steps_length(data):
    def after(steps):
        training = {"steps": steps, "clip_norm": 0.01, "rate": 0.5}
        checkpoint = gazeprobe.train(recipe(f"r{steps}", RESNET, training=training), data=data).checkpoint
        return torch.cat([weight.detach().flatten() for weight in load_model(checkpoint).net.parameters()])

    assert (after(1) - after(0)).norm() == pytest.approx(0.005, rel=0.01)
