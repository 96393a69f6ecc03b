"""A network together with all that is needed to run and explain it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from torch import nn

from gazeprobe import choices
from gazeprobe.data.geometry import Resize, require_crop
from gazeprobe.data.labels import check_classes
from gazeprobe.data.windows import require_protocol
from gazeprobe.errors import GazeprobeError, require_choice, require_count, some
from gazeprobe.models.layout import GRID, Layout


@dataclass(frozen=True)
class Model:
    """A video classifier, the layer to read, and the input that it expects.

    gazeprobe runs a copy of ``net``: its hooks, mode, gradients, device and dtype stay as they are.

    Attributes:
        net: Maps (B, 3, T, H, W) floats to (B, classes) logits.
        layer: The submodule to read, as ``net.named_modules()`` names it. Several may be named, one for each stream or
            pathway, and their maps add. Their grids may differ only in time, by a whole factor.
        classes: The names of the outputs, in order. ``--classes`` replaces them.
        frames: Frames in a window.
        stride: Source frames from one to the next.
        resize: The picture's short side is scaled to this many pixels; or, whatever its shape, to a (width, height).
        crop: The side of the centre square then cut.
        mean: Subtracted from RGB in 0 to 1.
        std: Divides the result.
        inputs: What ``net`` is called with. ``gaze`` is a (B, 1, T, H, W) map with mean 1 in each frame, and
            ``flow`` is (B, 2, T, H, W): horizontal then vertical, with −20 to +20 pixels mapped onto −1 to 1.
        layout: The axes of the layer's output, in einops' notation: ``"(b t) c h w"`` for a 2D network run frame by
            frame, ``"b (t h w) c"`` for tokens.
        grid: The (t, h, w) size of the map, where the layout groups those axes.
        extra_tokens: How many tokens before and after the grid's are no part of it, such as a class token.
        gaze_sigma: The width of the gaze input's Gaussian, in pixels of the crop.
        gaze_events: Which samples make the gaze input: ``fixations`` or ``all``.
        flow: The kind of flow that it was trained on: ``tvl1``, ``dis``, or the user's own ``frames``.
        attention: Submodules that output the network's own (B, 1, T, H, W) attention map, for ``--method attention``.
        stages: Three methods of ``net`` that together compute it, so that passes which differ only in gaze share
            work: ``first(*inputs but gaze)``; ``second(that, gaze)``, which gives the list of the layers' features; and
            ``third(list of their (B, C) means)``, which gives logits.
        windows: The window protocol under which ``evaluate`` tests it: a number, ``cover`` or ``every:N``.
        consensus: What ``evaluate`` averages over a clip's windows: ``probabilities`` or ``logits``.
        name: What results call the model.
    """

    net: nn.Module
    layer: str | Sequence[str]
    classes: Sequence[str]
    _: KW_ONLY
    frames: int = 32
    stride: int = 2
    resize: Resize = 256
    crop: int = 224
    mean: Sequence[float] = (0.45,) * 3
    std: Sequence[float] = (0.225,) * 3
    inputs: Sequence[str] = ("rgb",)
    layout: str = GRID
    grid: tuple[int, int, int] | None = None
    extra_tokens: tuple[int, int] = (0, 0)
    gaze_sigma: float = 40.0
    gaze_events: str = "fixations"
    flow: str | None = None
    attention: Sequence[str] = ()
    stages: Sequence[str] = ()
    windows: int | str = "cover"
    consensus: str = "probabilities"
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.net, nn.Module):
            raise GazeprobeError(f"net must be a torch.nn.Module; got {type(self.net).__name__}.")
        modules = dict(self.net.named_modules(remove_duplicate=False))
        for layer in (*(self.layers or [None]), *self.attention):
            if layer not in modules:
                shallow = sorted(filter(None, modules), key=lambda name: name.count("."))
                raise GazeprobeError(f"The network has no layer {layer!r}. It has {some(shallow, 12)}.")
        check_classes(self.classes, "classes")
        for name in ("frames", "stride"):
            require_count(name, getattr(self, name), high=4096)
        require_crop(self.resize, self.crop)
        if len(self.mean) != 3 or len(self.std) != 3 or min(self.std) <= 0:
            raise GazeprobeError(f"mean and std need three values each, std above 0; got {self.mean} and {self.std}.")
        if max(self.mean) > 1:
            raise GazeprobeError(f"mean and std apply to RGB in 0 to 1, but mean is {self.mean}. Divide both by 255.")
        if not {"rgb", "flow"} & set(self.inputs) or not set(self.inputs) <= choices.INPUT_CHANNELS.keys():
            raise GazeprobeError(f"inputs must be rgb, flow or both, with or without gaze; got {self.inputs!r}.")
        if "flow" in self.inputs:
            require_choice("flow, for a model with a flow input,", self.flow, choices.FLOWS)
        if self.stages and (len(self.stages) != 3 or not all(hasattr(self.net, name) for name in self.stages)):
            raise GazeprobeError(f"stages must name three methods of the network; got {self.stages!r}.")
        require_protocol(self.windows)
        require_choice("consensus", self.consensus, choices.CONSENSUSES)
        if not self.gaze_sigma > 0:
            raise GazeprobeError(f"gaze_sigma must be above 0; got {self.gaze_sigma!r}.")
        require_choice("gaze_events", self.gaze_events, choices.EVENTS)
        self.axes()

    @property
    def layers(self) -> tuple[str, ...]:
        """The layers to read."""
        return (self.layer,) if isinstance(self.layer, str) else tuple(self.layer)

    @property
    def span(self) -> int:
        """Source frames that one window covers."""
        return self.frames * self.stride

    def axes(self) -> Layout:
        """The layout of the layers' output."""
        return Layout(self.layout, self.grid, self.extra_tokens)

    def describe(self) -> str:
        """Its input and layer, as ``--set`` would give them."""
        mean, std = ([round(value, 4) for value in values] for values in (self.mean, self.std))
        sizes = (f"{name}={getattr(self, name)}" for name in ("frames", "stride", "resize", "crop"))
        return f"{', '.join(sizes)}, mean={mean}, std={std}, layer={', '.join(self.layers)}"

    def settings(self) -> dict[str, object]:
        """Every field but the network and its name, as plain values."""
        plain = {name: value for name, value in vars(self).items() if name not in ("net", "name")}
        return plain | {
            "layer": list(self.layers),
            "classes": [str(name) for name in self.classes],
            "mean": [float(value) for value in self.mean],
            "std": [float(value) for value in self.std],
        }
