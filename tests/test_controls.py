"""Ablation, pooling and the sanity checks: on planted models, and against slow loops."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from torch import nn

import gazeprobe
from analyses import cma_study, coverage, planted, tasks
from gazeprobe import GazeprobeError
from gazeprobe.data.sources import read_study
from gazeprobe.data.substitutes import Substitutes
from gazeprobe.maps.sweep import Sweep
from gazeprobe.measures.paired import paired_interval, tango, verdict
from gazeprobe.models import StreamNet
from tests.nets import BlobNet, blob_model, conv_net, stored, wrap
from tests.studies import blob_study, numbered, write_video
from tests.test_maps import first_window

FORMATS = ("table", "csv", "json", "markdown", "latex")


def probed(result, name):
    with h5py.File(result.path) as file:
        return next(iter(file["probes"].values()))[name][:]


@pytest.fixture(scope="module")
def ablations(tmp_path_factory):
    results = planted.ablations(tmp_path_factory.mktemp("planted"))
    return {name: result.rows.set_index("condition") for name, result in results.items()}


def test_a_model_that_ignores_gaze_changes_by_exactly_zero_with_an_interval_of_some_width(ablations):
    for row in ablations["ignores gaze"].loc[["uniform", "donor", "centre"]].itertuples():
        assert (row.delta, row.largest_logit_change, row.right_to_wrong, row.verdict) == (0, 0, 0, "equivalent")
        assert row.ci_low < 0 < row.ci_high
    assert ablations["ignores gaze"].loc["shifted", ["clips", "clips_left_out"]].tolist() == [0, 400]


def test_a_model_that_needs_gaze_shows_an_effect(ablations):
    donor = ablations["needs gaze"].loc["donor"]
    assert donor["verdict"] == "effect"
    assert (
        donor["delta"]
        == pytest.approx((donor["wrong_to_right"] - donor["right_to_wrong"]) / 100)
        == pytest.approx(-0.5, abs=0.2)
    )


def test_a_model_that_is_only_upset_by_uniform_gaze_shows_no_effect_under_donor_gaze(ablations):
    rows = ablations["trained on gaze that tells nothing"]
    assert (rows.loc["uniform", "verdict"], rows.loc["donor", "verdict"]) == ("effect", "equivalent")


def test_a_model_without_a_gaze_input_is_told_so(blobs):
    with pytest.raises(GazeprobeError, match="no gaze input, so there is nothing to ablate"):
        gazeprobe.ablate(model=blob_model(), data=blobs)


def gaze_model(**settings):
    net = StreamNet(2, streams=("rgb", "gaze"), aggregate="concat", after=["res2"], depths=(1, 1), width=4)
    for projections in net.fusions["res2"].modalities:
        nn.init.normal_(projections.out.weight)
    return wrap(net, net.layers, inputs=("rgb", "gaze"), gaze_sigma=5, **settings)


def test_stages_and_batches_do_not_change_an_ablation_and_a_stream_of_no_weight_has_no_share(blobs):
    results = []
    for index, settings in enumerate(({}, {"stages": StreamNet.STAGES})):
        torch.manual_seed(0)
        results.append(gazeprobe.ablate(model=gaze_model(**settings), data=blobs, batch_size=3 + index))
    for name in ("uniform", "donor", "centre"):
        np.testing.assert_allclose(*(probed(result, name) for result in results), atol=1e-5)
        assert np.abs(probed(results[0], name) - stored(results[0], "logits")).max() > 1e-4
    for silent, share in ((slice(32, None), 0), (slice(32), 1)):
        model = gaze_model()
        model.net.head.fc.weight.data[:, silent] = 0
        assert gazeprobe.ablate(model=model, data=blobs).summary["gaze_share"] == pytest.approx(share, abs=0.01)


def substitutes(order=1, seed=0):
    """Gaze at x = 20 + frame / 4 on a recording of 120 frames, but for frames 3, 4 and 41 to 43."""
    write_video(Path("v.mp4"), numbered(120))
    tasks.write_table("g.csv", "frame,x,y", [(i, 20 + i / 4, 32) for i in range(120) if i not in (3, 4, 41, 42, 43)])
    spans = {
        "a": (0, 12, "A"),
        "overlaps": (6, 18, "A"),
        "b": (40, 45, "A"),
        **{f"z{i}": (60 + 9 * i, 69 + 9 * i, "B") for i in range(6)},
    }
    rows = [(name, "v.mp4", "g.csv", start / 24, stop / 24, person) for name, (start, stop, person) in spans.items()]
    study = read_study(tasks.write_table("m.csv", "clip,video,gaze,start,end,participant", rows[::order]))
    made, index = Substitutes(study, 64, 64, "fixations", seed), {clip.name: i for i, clip in enumerate(study.clips)}

    def frames(kind, name):
        path = getattr(made, kind)(index[name])
        return None if path is None else np.nan_to_num((path[:, 0] * 64 + 16 - 20) * 4, nan=-1).round().tolist()

    return frames


def test_each_kind_of_substitute_gaze():
    frames = substitutes()
    assert frames("donor", "a") == [
        40,
        40,
        40,
        -1,
        -1,
        44,
        40,
        40,
        40,
        40,
        40,
        44,
    ]  # filled, reflected, its own gaps kept
    assert frames("shifted", "a") == list(range(48, 60))
    assert frames("shifted", "z1") is None
    assert len(set(frames("centre", "a"))) == 1
    drawn = [
        [frames("donor", f"z{i}") for i in range(6)]
        for frames in (substitutes(), substitutes(order=-1), substitutes(seed=1))
    ]
    assert drawn[0] == drawn[1] != drawn[2]
    assert all(path[0] >= 60 and path[0] != 60 + 9 * i for i, path in enumerate(drawn[0]))


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 300))
def test_tangos_limits_are_where_the_score_test_turns(gained, lost, same):
    pairs = gained + lost + same
    for delta in tango(gained, lost, pairs, 0.95):
        best = optimize.minimize_scalar(
            lambda q, delta=delta: -(gained * np.log(q + delta) + lost * np.log(q) + same * np.log(1 - 2 * q - delta)),
            bounds=(max(0, -delta) + 1e-13, (1 - delta) / 2 - 1e-13),
            options={"xatol": 1e-13},
        ).x
        score = (gained - lost - pairs * delta) / np.sqrt(pairs * (2 * best + delta * (1 - delta)))
        assert abs(score) == pytest.approx(stats.norm.ppf(0.975), abs=1e-3)


@pytest.mark.parametrize(
    ("gained", "lost", "clips", "wanted"),
    [
        (0, 30, 300, "effect"),
        (30, 0, 300, "improves"),
        (2, 2, 900, "equivalent"),
        (2, 2, 50, "inconclusive"),
        (0, 6, 6, "effect"),
    ],
)
def test_verdicts(gained, lost, clips, wanted):
    change = np.array([1] * gained + [-1] * lost + [0] * (clips - gained - lost))
    assert verdict(change, np.arange(clips) % 6, 0.02) == wanted


def test_an_effect_in_one_person_alone_gets_the_jackknifes_wider_interval():
    change, person = np.repeat([-1, 0], [40, 200]), np.arange(240) // 40
    assert tango(0, 40, 240, 0.95)[1] < 0 < paired_interval(change, person)[1]


def test_intervals_cover_on_a_generated_study_structure():
    rng = np.random.default_rng(0)
    shares = coverage.simulate(np.arange(600) % 25, rng.integers(16, 200, 600), 500)
    assert shares[:3].between(0.91, 0.98).all()
    assert (shares[3:] <= 0.05).all()


def test_intervals_cover_on_egteas_participants_and_lengths(real_data):
    shares = coverage.simulate(*coverage.egtea_structure(real_data / "egtea"), 2000)
    assert shares[:3].between(0.91, 0.98).all()
    assert (shares[3:] <= 0.05).all()


def test_on_noise_only_the_row_that_uses_the_label_gains_and_the_decoy_exposes_it(tmp_path):
    result = planted.noise_pooling(tmp_path)
    accuracy = result.rows.set_index("weighting")["accuracy"]
    assert accuracy["true-cam"] > 0.9
    assert (accuracy.drop("true-cam") < 0.1).all()
    assert (result.summary["decoy_wins"] > 0.9, result.summary["decoy_wins_plain"] < 0.1, result.summary["leaks"]) == (
        True,
    ) * 3
    assert [row["uses_label"] for row in result.to_dict()["rows"]] == [False, True, False, False, False, False]
    for format in ("table", "markdown", "latex", "csv"):
        line = next(line for line in result.to_text(format).splitlines() if "true-cam" in line[:12])
        assert ("True" if format == "csv" else "yes") in line
    assert "true-cam (uses the label)" in [label.get_text() for label in result.plot().get_yticklabels()]


@pytest.mark.parametrize("hidden", [False, True])
def test_each_weighting_equals_a_slow_loop(blobs, hidden):
    net = conv_net(hidden=hidden).eval()
    result = gazeprobe.pool(model=wrap(net, gaze_sigma=7), data=blobs)
    features = net[:4](first_window(blobs))[0].detach().requires_grad_()
    cams = torch.stack(
        [
            (torch.autograd.grad(logit, features, retain_graph=True)[0] * features).sum(0)
            for logit in net.head(features.mean((1, 2, 3)))
        ]
    )
    with h5py.File(result.path) as file:
        predicted = file["segments/predicted_class"][0]
    x, y = (
        torch.tensor(np.loadtxt(blobs.parent / "c0.csv", delimiter=",", skiprows=1)[:8, 1:]).float().T[..., None, None]
    )
    gaussian = torch.exp(-((torch.arange(16.5, 80) - x) ** 2 + (torch.arange(0.5, 64)[:, None] - y) ** 2) / (2 * 7**2))
    weights = {"true-cam": cams[0], "predicted-cam": cams[predicted], "decoy-cam": cams[1]}
    if not hidden:
        weights["label-free"] = (cams * cams[0].numel() + net.head[1].bias[:, None, None, None]).amax(0)
    weights = {name: (cam - cam.min()) / (cam.max() - cam.min()) for name, cam in weights.items()}
    weights |= {
        "plain": torch.ones(4, 8, 8),
        "gaze": (gaussian / gaussian.mean((1, 2), keepdim=True)).view(4, 2, 8, 8, 8, 8).mean((1, 3, 5)),
    }
    for name, weight in weights.items():
        np.testing.assert_allclose(
            probed(result, name)[0], net.head((features * weight).sum((1, 2, 3)) / weight.sum()).detach(), atol=1e-5
        )
    assert np.isnan(result.rows["accuracy"][3]) == hidden == ("needs a linear head" in " ".join(result.notes))


def test_uniform_weights_give_exactly_plain(blobs):
    result = gazeprobe.pool(model=wrap(conv_net(), gaze_sigma=1e9), data=blobs)
    np.testing.assert_array_equal(probed(result, "gaze"), probed(result, "plain"))
    np.testing.assert_allclose(probed(result, "plain"), stored(result, "logits"), atol=1e-6)
    assert result.rows["windows_pooled_plainly"].tolist() == [0, 0, 0, 0, 22, 22]


def test_a_head_that_reads_more_than_the_average_is_refused(blobs):
    with pytest.raises(GazeprobeError, match="head that reads only the average"):
        gazeprobe.pool(model=wrap(conv_net(), "norm"), data=blobs)


@pytest.mark.parametrize("method", ["cam", "hirescam"])
def test_sanity_checks_of_a_model_that_finds_the_blob(tmp_path, method):
    net = BlobNet()
    net.fc.weight.data, net.fc.bias.data = torch.tensor([[20.0, -20, 0], [-20, 20, 0]]), torch.tensor([0.2, 0])
    result = gazeprobe.sanity(model=wrap(net), data=blob_study(tmp_path, [16] * 12), method=method)
    maps, masking = result.rows.set_index("maps"), result.tables["masking"].set_index("masked")
    assert maps["correlation"][["real", "wrong-class"]].tolist() == pytest.approx([1, -1], abs=0.01)
    assert maps["excess"]["real"] > 0.5 > 0 > maps["excess"]["wrong-class"]
    assert not np.allclose(probed(result, "map_random_weights"), stored(result), atol=1)
    assert masking["delta"][["most-active", "least-active"]].tolist() == [-0.5, 0]
    assert torch.equal(net.fc.weight[0], torch.tensor([20.0, -20, 0]))


def test_analyses_add_to_one_file_lose_nothing_and_run_once(blobs, cli, monkeypatch):
    model = gaze_model()
    before = stored(gazeprobe.hitrate(model=model, data=blobs, out="run.h5"))
    assert "holds no ablation" in cli("ablate", "run.h5").stderr
    first = {
        name: getattr(gazeprobe, name)(model=model, data=blobs, out="run.h5") for name in ("ablate", "pool", "sanity")
    }
    monkeypatch.delattr(Sweep, "_finish")
    gazeprobe.ablate(model=model, data=blobs, out="run.h5")
    for command in (*first, "lag", "sensitivity", "saliency"):
        ran = {"table": cli(command, "run.h5", "--figure", f"{command}.svg")}
        ran |= {format: cli(command, "run.h5", "--format", format) for format in FORMATS[1:]}
        assert [one.exit_code for one in ran.values()] == [0] * 5
        assert command not in first or json.loads(ran["json"].stdout)["rows"] == first[command].to_dict()["rows"]
    tables = gazeprobe.stored("run.h5")
    assert {name.partition("-")[0] for name in tables} == {
        "ablation",
        "pooling",
        "sanity",
        "lag",
        "sensitivity",
        "saliency",
    }
    table = next(table for name, table in tables.items() if name.startswith("pooling"))
    np.testing.assert_array_equal(table["accuracy"], first["pool"].rows["accuracy"])
    assert table.attrs["summary"]["decoy_wins"] == first["pool"].summary["decoy_wins"]
    np.testing.assert_array_equal(stored(first["pool"]), before)


def test_the_papers_study_runs_as_one_command(tmp_path):
    data = tasks.task_study(tmp_path / "data", tasks.colour, train=6, test=6)
    flow = tasks.INCEPTION | {"backbone": "inception", "streams": ["rgb", "flow"], "after": ["Mixed_4f"]}
    for name, network in (("flow-cma-block4-1", flow), ("gaze-cma-res4-res5-1", tasks.WITH_GAZE)):
        gazeprobe.train(tasks.recipe(name, network, training={"steps": 2}), data=data)
    printed = CliRunner().invoke(cma_study.main, ["--data", str(data)], catch_exceptions=False).stdout
    assert next(line for line in printed.splitlines() if line.startswith("0.95")).split()[1] == "42.0"
    assert all(words in printed for words in ("Leak check", "with donor gaze", "10 windows a clip"))
    assert len(list(Path("reports/cma-study").glob("*.pdf"))) == 3
