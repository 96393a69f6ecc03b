"""What the results of the analyses have in common."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from gazeprobe.display.text import Result
from gazeprobe.errors import counted
from gazeprobe.files import FIGURE_ENDINGS, PathLike, check_output
from gazeprobe.measures.accuracy import Predictions, accuracy
from gazeprobe.store.reading import Run


class Drawn(Result, ABC):
    """A result with a figure."""

    @abstractmethod
    def plot(self) -> Any:
        """Draw the figure, and return its axes."""

    def save_figure(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write ``plot``'s figure as PNG, PDF or SVG."""
        from gazeprobe.display.style import save

        check_output(Path(path), FIGURE_ENDINGS, overwrite=overwrite)
        save(self.plot, [Path(path)])


def run_warnings(run: Run, found: Predictions) -> list[str]:
    """What a reader of any number from this run must know."""
    warnings = [finding["message"] for finding in run.data["findings"] if finding["kind"] == "trained_on"]
    if found.near_chance:
        warnings.append(
            f"Accuracy ({accuracy(found)[0]:.1%} of {counted(len(found.true), 'clip')}) is near chance "
            f"({1 / found.classes:.1%}). Check the preprocessing and the classes' order before trusting any figure."
        )
    if skipped := len(run.data["skipped_clips"]):
        warnings.append(f"{counted(skipped, 'clip')} left out of every figure, for a missing video or gaze file.")
    if failed := int((run.predicted_classes < 0).sum()):
        warnings.append(f"The logits of {counted(failed, 'clip')} are not finite, which counts as a wrong prediction.")
    return warnings
