"""Options that several commands share. An option that is not given is not passed on, so defaults live in one place."""

import tomllib
from collections.abc import Callable, Sequence
from typing import Any

import click

from gazeprobe import choices

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def choice(flag: str, values: Sequence[str], help: str) -> Decorator:
    """An option with fixed values, the first of which is the default."""
    return click.option(flag, type=click.Choice(values, case_sensitive=False), help=f"{help}  [default: {values[0]}]")


def flag(name: str, help: str) -> Decorator:
    """A switch."""
    return click.option(name, is_flag=True, default=None, help=help)


def numbers(name: str, help: str) -> Decorator:
    """An option that takes numbers separated by commas."""

    def parse(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
        try:
            return None if text is None else [float(part) for part in text.split(",")]
        except ValueError:
            raise click.BadParameter(f"{text!r} is not a list of fractions like 0.05,0.1,0.2.") from None

    return click.option(name, metavar="A,B,...", callback=parse, help=help)


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any] | None:
    settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not like KEY=VALUE.")
        try:
            settings[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[name.strip()] = value  # a word or a path needs no quotes
    return settings or None


def settings(help: str) -> Decorator:
    """``--set``, which may be repeated."""
    return click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, callback=_settings, help=help)


def _windows(_context: click.Context, _option: click.Parameter, text: str | None) -> int | str | None:
    return text and (int(text) if text.isdecimal() else text.lower())


def _together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


data = _together(
    click.option("--data", metavar="PATH", help="A manifest, EGTEA's folder or a tracker's recording."),
    click.option("--split", metavar="NAME", help="The split to read, such as test1, or all."),
    flag("--skip-missing", "Leave out, and count, clips whose video or gaze file is absent."),
    click.option("--gaze-offset", type=int, metavar="N", help="EGTEA: frames to add to reach a frame's gaze."),
)
device = choice("--device", choices.DEVICES, "auto is CUDA where there is one.")
workers = click.option("--workers", type=int, metavar="N", help="Threads that decode video.")
model_pass = _together(
    data,
    click.option("--classes", metavar="FILE", help="The model's classes, or a zero-shot vocabulary: a name a line."),
    settings("Change the model's input or layer, like frames=16, or answer its loader."),
    choice("--method", choices.METHODS, "auto is the classic CAM under a linear head, else HiResCAM."),
    click.option(
        "--windows",
        metavar="cover|N|every:N",
        callback=_windows,
        help="Windows a clip, or one every N frames.  [default: cover; for evaluate, the model's own]",
    ),
    choice("--gaze-input", choices.GAZE_INPUTS, "For a model that takes gaze; real is circular."),
    click.option("--flow", metavar="tvl1|dis|FOLDER", help="Optical flow.  [default: what the model was trained on]"),
    flag("--other-flow", "Allow another kind of flow than the model was trained on."),
    device,
    choice("--precision", choices.PRECISIONS, "auto takes a reduced one if it passes a check against fp32."),
    click.option("--batch-size", type=int, metavar="N", help="Windows run together."),
    workers,
)
_MODEL = "A checkpoint, a Hugging Face name or folder, or file.py:function."
maps = click.option(
    "--maps", metavar="FOLDER", help="In place of a model, maps made elsewhere: CLIP.npy for each clip."
)
one_model = _together(
    click.argument("results", required=False),
    click.option("--model", metavar="MODEL", help=_MODEL),
    maps,
    model_pass,
)
models = _together(
    click.argument("results", nargs=-1),
    click.option("--model", metavar="MODEL", multiple=True, help=f"{_MODEL} It may be repeated."),
    model_pass,
)
results_out = click.option("--out", metavar="FILE.h5", help="Where to store the model pass.  [default: under cache/]")
thresholds = numbers("--thresholds", "Levels of the scaled map.  [default: 0.50 to 0.95]")
events = choice("--events", choices.EVENTS, "all admits saccades.")
interpolation = choice("--interpolation", choices.INTERPOLATIONS, "Between cells.")
scoring = _together(
    choice("--target", choices.TARGETS, "The class to explain."),
    choice("--scale", choices.SCALES, "How maps are brought to 0..1."),
    interpolation,
    events,
)
output_format = click.option(
    "--format", type=click.Choice(choices.FORMATS, case_sensitive=False), default="table", show_default=True
)
seed = click.option("--seed", type=int, metavar="N", help="Of what is drawn at random.  [default: 0]")
overwrite = flag("--overwrite", "Replace output files that exist.")
outputs = _together(
    click.option("--figure", metavar="FILE", help="Also draw the figure: .png, .pdf or .svg."), overwrite, output_format
)
analysis = _together(one_model, results_out, outputs)
