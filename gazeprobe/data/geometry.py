"""Every conversion between picture, crop and cell coordinates.

Coordinates are continuous, from the top-left corner: pixel ``i`` spans ``[i, i + 1)``. A *fraction* runs from 0 to 1
across the displayed picture or across the model's crop.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gazeprobe.errors import require_count

# The length of the short side; or a (width, height), whatever the picture's shape.
Resize = int | Sequence[int]


def require_crop(resize: Resize, side: int) -> None:
    """Refuse sizes that do not make a crop."""
    lengths: list[Any] = list(resize) if isinstance(resize, list | tuple) and len(resize) == 2 else [resize]
    for length in lengths:
        require_count("resize", length, high=4096)
    require_count("crop (at most resize)", side, high=min(lengths))


@dataclass(frozen=True)
class Crop:
    """The square that a model sees: the picture is resized to ``width × height``, then cut at ``left, top``."""

    width: int
    height: int
    left: int
    top: int
    side: int

    @classmethod
    def centred(cls, picture: tuple[int, int], resize: Resize, side: int) -> Self:
        """Resize a ``(width, height)`` picture and cut its centre.

        The long side rounds to nearest and the offsets round down.
        """
        short = min(picture)
        width, height = (
            [(2 * length * resize + short) // (2 * short) for length in picture] if isinstance(resize, int) else resize
        )
        return cls(width, height, (width - side) // 2, (height - side) // 2, side)

    def from_picture(self, xy: np.ndarray) -> np.ndarray:
        """(..., 2) fractions of the picture to fractions of the crop."""
        return (xy * (self.width, self.height) - (self.left, self.top)) / self.side

    def to_picture(self, xy: np.ndarray) -> np.ndarray:
        """(..., 2) fractions of the crop to fractions of the picture."""
        return (xy * self.side + (self.left, self.top)) / (self.width, self.height)

    def cut(self, resized: np.ndarray) -> np.ndarray:
        """The crop of a (height, width, ...) resized picture."""
        return resized[self.top : self.top + self.side, self.left : self.left + self.side]


def inside(xy: np.ndarray) -> np.ndarray:
    """Whether (..., 2) fractions lie in ``[0, 1)`` on both axes. NaN does not."""
    within = (xy >= 0) & (xy < 1)
    return np.asarray(within[..., 0] & within[..., 1])


def centres(count: int) -> np.ndarray:
    """The centres of ``count`` equal cells or pixels, as fractions."""
    return (np.arange(count) + 0.5) / count


def neighbours(fraction: np.ndarray, cells: int, interpolation: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells on either side of each position along one axis, and the weight of the second.

    Values lie at cell centres, and hold beyond the outermost (torch's ``align_corners=False``). ``interpolation`` is
    ``linear``, ``nearest``, or ``corners``, which instead puts the outermost values at the edges.
    """
    if interpolation == "corners":
        position = fraction * (cells - 1)
    else:
        position = np.floor(fraction * cells) if interpolation == "nearest" else fraction * cells - 0.5
    position = np.clip(position, 0, cells - 1)
    before = position.astype(np.intp)
    return before, np.ceil(position).astype(np.intp), position - before
