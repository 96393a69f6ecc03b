"""``gazeprobe sanity``: do the maps depend on the model and the class, and mark what the model uses?"""

from dataclasses import replace
from typing import Any

import pandas as pd

from gazeprobe.choices import MASKED_AREA
from gazeprobe.display import wording
from gazeprobe.errors import GazeprobeError
from gazeprobe.files import PathLike
from gazeprobe.measures.hitrate import HEADLINE_AREA, Scores
from gazeprobe.measures.paired import Conditions
from gazeprobe.measures.scored import Scored, similarity
from gazeprobe.pipeline.analysis import Analysis, Inquiry, take_scoring
from gazeprobe.pipeline.request import Needs, ProbeRequest


def sanity(results: PathLike | None = None, *, seed: int = 0, **options: Any) -> Analysis:
    """Make the maps again with random weights and for a wrong class, and mask the most and least active regions.

    Args:
        results: A results file that holds these checks, in place of ``model`` and ``data``.
        seed: Of the weights, the wrong classes and the control mask.
        **options: ``model``, ``data``, ``out``, ``figure``, ``overwrite``, ``interpolation``, ``events`` and the
            pass's options, as for ``hitrate``.

    Returns:
        ``rows`` has, for each kind of ``maps``: their ``correlation`` with the real ones, and their ``excess`` at 10%
        area with its interval. ``tables["masking"]`` has the change in accuracy for each ``masked`` region.
    """
    scoring, probe = take_scoring(options), ProbeRequest("sanity", seed)
    if scoring.target != "true" or scoring.scale == "class-softmax":
        raise GazeprobeError("sanity checks the true class's raw maps. Leave out --target and --scale.")
    with Inquiry("sanity", results, Needs(scoring, labels=True, probe=probe), options) as inquiry:
        run, real, found = inquiry.run, inquiry.scored.required(), []
        for name in ("real", "random-weights", "wrong-class"):
            stored = f"{probe.name}/map_{name.replace('-', '_')}"
            scored = real if name == "real" else Scored.of(run, replace(real.scoring, maps=stored))
            row = {"maps": name, "correlation": similarity(real, scored), "frames": int(scored.chosen.sum())}
            if row["frames"]:
                row |= Scores(scored, [], [HEADLINE_AREA]).table().drop(columns="threshold").iloc[0].to_dict()
            found.append(row)
        rows = pd.DataFrame(found)

        conditions, regions = Conditions(run, run.read("logits")), ("most-active", "least-active", "elsewhere")
        masking = pd.DataFrame([{"masked": name, **conditions.row(inquiry.probed(name))} for name in regions])
        notes = [
            "Correlation: Pearson's, over a frame's cells, with the real map, averaged over frames.",
            f"Masking sets {MASKED_AREA:.0%} of each frame to the mean colour, by the map of the window's own top "
            "class. Elsewhere is the most active mask, moved to a random place.",
            *wording.paired_notes(conditions.units),
        ]
        return inquiry.result(rows, {}, notes, {"masking": masking}, seed=seed)
