"""``gazeprobe train``: follow a recipe, and write a checkpoint that every analysis takes as it is."""

import io
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gazeprobe import choices, ranks
from gazeprobe.data.flow import Flow, FlowFrames, open_flow
from gazeprobe.errors import GazeprobeError, counted, require_choice, require_count
from gazeprobe.files import CACHE, PathLike, alone, replacing, require_writable
from gazeprobe.models.description import is_checkpoint, read_description
from gazeprobe.pipeline.request import find_data
from gazeprobe.progress import say, working
from gazeprobe.store.fingerprint import clip_key, digest, digest_file, digest_study
from gazeprobe.training.recipe import Recipe, read_recipe
from gazeprobe.training.splits import Splits, read_splits

if TYPE_CHECKING:
    from gazeprobe.training.loop import Trainer

_SAVE_SECONDS = 60.0


@dataclass(frozen=True, eq=False)
class Trained:
    """The result of ``train``: the files in its folder."""

    folder: Path

    @property
    def checkpoint(self) -> Path:
        """The trained model."""
        return self.folder / "model.safetensors"

    @property
    def curves(self) -> Path:
        """The plot of loss, accuracy and rate."""
        return self.folder / "curves.png"

    @property
    def log(self) -> pd.DataFrame:
        """A row for each step: rate, loss and accuracy, the same on validation, and seconds taken and spent waiting."""
        return pd.read_csv(self.folder / "log.csv")


def train(
    recipe: PathLike,
    *,
    data: PathLike | None = None,
    out: PathLike | None = None,
    fold: int | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
) -> Trained:
    """Train the network that a recipe describes. Run again, it goes on from where it was stopped.

    Args:
        recipe: The TOML file.
        data: The dataset, in place of the recipe's ``data.path``; by default, if it has none, ``GAZEPROBE_DATA``.
        out: The folder for the checkpoint, log and curves. By default ``checkpoints/`` and the recipe's name.
        fold: The number that takes the place of ``{fold}`` in the recipe; 1 by default.
        settings: Values that replace the recipe's, like ``{"training.steps": 100}``.
        device: ``auto`` is CUDA where there is one, else the CPU.
        workers: Threads that decode video.
        overwrite: Start afresh in a folder that holds other training.
    """
    require_choice("device", device, choices.DEVICES)
    for name, value in (("fold", fold), ("workers", workers)):
        if value is not None:
            require_count(name, value, high=1024)
    path = Path(recipe).expanduser()
    read = read_recipe(path, settings, fold or 1)
    name = path.stem + (f"-{fold or 1}" if read != read_recipe(path, settings, 0) else "")
    if fold and name == path.stem:
        raise GazeprobeError(f"{path} has no {{fold}} for --fold to replace.")
    folder = Path("checkpoints", name) if out is None else Path(out).expanduser()
    return follow(read, find_data(data or read.data.path), folder, device=device, workers=workers, overwrite=overwrite)


def follow(
    recipe: Recipe,
    data: Path,
    folder: Path,
    *,
    device: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
) -> Trained:
    """Train into ``folder``, unless the same training has finished there."""
    require_writable(folder)
    starts = {name: getattr(recipe.start, name) for name in recipe.network.streams}
    seen: set[str] = set()
    for name, start in starts.items():
        if start not in ("scratch", "imagenet"):
            if not Path(start).is_file():
                raise GazeprobeError(
                    f"start.{name} is {start}, which does not exist. Name weights, imagenet or scratch."
                )
            if is_checkpoint(Path(start)):
                seen.update(read_description(Path(start)).training.get("clips", ()))
            starts[name] = digest_file(Path(start))
    splits = read_splits(recipe, data)
    if leaked := seen & splits.test_clips:
        raise GazeprobeError(
            f"The first weights were trained on {counted(len(leaked), 'clip')} of split {splits.test}, "
            "so it cannot test this model. Start from weights of the same fold."
        )
    studies = list(filter(None, (splits.training, splits.validation)))
    videos = {path: video for study in studies for path, video in study.videos.items()}
    flow = open_flow(recipe.data.flow, videos.values(), CACHE / "flow") if "flow" in recipe.network.streams else None
    without_paths = recipe.model_dump(exclude={"data": {"path", "flow"}, "start": {"rgb", "flow", "gaze"}})
    fingerprint = digest(without_paths, starts, flow and flow.identity, [digest_study(study) for study in studies])

    trained, resume = Trained(folder), folder / f"resume-{fingerprint[:16]}.pt"
    ranks.require_same(fingerprint, "recipe and data")
    with ExitStack() as lock:
        if ranks.from_leader(lambda: _claim(trained, resume, fingerprint, overwrite, lock)):
            say(f"{trained.checkpoint} is already trained with this recipe and data.")
            return trained
        record = {
            "fingerprint": fingerprint,
            "recipe": without_paths,
            "split": splits.training.split,
            "clips": sorted(seen | {clip_key(splits.training, clip) for clip in splits.training.clips}),
        }
        _fit(recipe, splits, flow, trained, resume, record, device, workers)
        for stale in () if ranks.own() else folder.glob("resume-*.pt"):
            stale.unlink()
        ranks.gather(None)
    return trained


def _claim(trained: Trained, resume: Path, fingerprint: str, overwrite: bool, lock: ExitStack) -> bool:
    """Keep other runs out of the folder, refuse one that holds other training, and tell whether this has finished."""
    lock.enter_context(alone(trained.checkpoint))
    finished = is_checkpoint(trained.checkpoint) and read_description(trained.checkpoint).training
    if finished and finished["fingerprint"] == fingerprint:
        return True
    taken = [trained.checkpoint, trained.curves, trained.folder / "log.csv", *trained.folder.glob("resume-*.pt")]
    if not (overwrite or resume.exists()) and any(path.exists() for path in taken):
        raise GazeprobeError(
            f"{trained.folder} holds training with another recipe or data. Choose another --out, or pass --overwrite."
        )
    return False


def _fit(
    recipe: Recipe,
    splits: Splits,
    flow: Flow | None,
    trained: Trained,
    resume: Path,
    record: dict[str, Any],
    where: str,
    workers: int | None,
) -> None:
    import torch

    from gazeprobe.maps.hardware import choose_device, decoding_threads, device_name
    from gazeprobe.models.checkpoint import save_checkpoint
    from gazeprobe.training.building import build_model
    from gazeprobe.training.loop import Trainer
    from gazeprobe.training.samples import Samples

    device, settings = choose_device(where), recipe.training
    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        torch.manual_seed(settings.seed)
        model = build_model(recipe, splits.training.labels, flow.kind if flow else None)
        trainer = Trainer(recipe, model, device, workers or decoding_threads(device))
        ranks.require_same(resume.exists(), "state to resume from")
        if resume.exists():
            trainer.restore(torch.load(resume, map_location=device, weights_only=True))
            say(f"Resuming after step {len(trainer.log):,}")
        training = Samples(splits.training, model, flow, recipe.augment, settings.seed)
        validation = Samples(splits.validation, model, flow, None, settings.seed) if splits.validation else None
        say(f"Training on {counted(len(training), 'clip')}, on {device.type} in {trainer.precision}")
        saved = time.monotonic()
        with working("Training steps", settings.steps - len(trainer.log)) as advance:
            for step in trainer.steps(training, validation):
                advance(1)
                if not ranks.own() and (time.monotonic() - saved > _SAVE_SECONDS or step == settings.steps):
                    torch.save(trainer.state(), state := io.BytesIO())  # torch's own writer hides a full disk's error
                    with replacing(resume) as scratch:
                        scratch.write_bytes(state.getbuffer())
                    _write_log(trainer, trained)
                    saved = time.monotonic()
    if ranks.own():
        return
    if not trainer.log or not trained.curves.exists():
        _write_log(trainer, trained)
    peak = {"peak_device_bytes": torch.cuda.max_memory_allocated(device)} if device.type == "cuda" else {}
    save_checkpoint(
        model,
        trained.checkpoint,
        data=splits.training.source,
        test_split=splits.test,
        flow_frames=flow.folder if isinstance(flow, FlowFrames) else None,
        training=record | {"precision": trainer.precision, "device": device_name(device), **peak},
        overwrite=True,
    )


def _write_log(trainer: "Trainer", trained: Trained) -> None:
    from gazeprobe.display import figures, style
    from gazeprobe.training.loop import LOG_COLUMNS

    log = pd.DataFrame(trainer.log, columns=LOG_COLUMNS, dtype=float).astype({"step": int})
    with replacing(trained.folder / "log.csv") as scratch:
        log.to_csv(scratch, index=False)
    style.save(lambda: figures.curves(log, title=trained.folder.name), [trained.curves])
