"""Times gazeprobe on single windows, as ``analyses.peers`` times the others: from bytes to maps on the host.

python -m analyses.window command|library auto|fp32 CHECKPOINT
"""

import sys

import numpy as np

from analyses.timing import seconds_each
from gazeprobe.cli.process import tune_process
from gazeprobe.data.windows import Segment
from gazeprobe.maps.engine import set_up
from gazeprobe.maps.feed import Window
from gazeprobe.maps.hardware import choose_device, reduced_precision
from gazeprobe.maps.sweep import Sweep, fitting_batch_size
from gazeprobe.models import load_model


def main(interface: str, precision: str, checkpoint: str) -> None:
    """Print the seconds that a window takes."""
    if interface == "command":
        tune_process()
    model, device = load_model(checkpoint), choose_device("auto")
    pictures = np.random.default_rng(0).integers(0, 256, (model.frames, model.crop, model.crop, 3), np.uint8)
    window = Window({"rgb": pictures}, np.zeros((model.frames, 2)), Segment(0, 0, model.span, 0, (0,), (1,)), 0)
    reduced = reduced_precision(device) if precision == "auto" else None
    engine = set_up(model, [window], device, "auto", reduced or "fp32", check=False)
    size = fitting_batch_size(engine.explainer, window)
    sweep = Sweep(engine, None, np.zeros(1, int), size, False, lambda _: None, None)  # type: ignore[arg-type]
    print(seconds_each(lambda: list(sweep([window] * size))) / size)


if __name__ == "__main__":
    main(*sys.argv[1:])
