"""Reads coarse maps at exact positions, so that nothing is ever upsampled to pixels."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from gazeprobe.data.geometry import neighbours

# Fibonacci numbers, each with the one before it.
_LATTICES = {2584: 1597, 4181: 2584, 6765: 4181, 10946: 6765, 17711: 10946, 28657: 17711, 46368: 28657}


def _corners(xy: np.ndarray, shape: tuple[int, ...], interpolation: str) -> tuple[np.ndarray, np.ndarray]:
    """For (N, 2) fractions, the (N, 4) flat indices of the cells around each, and their weights."""
    left, right, across = neighbours(xy[:, 0], shape[1], interpolation)
    top, bottom, down = neighbours(xy[:, 1], shape[0], interpolation)
    cells = [row * shape[1] + column for row in (top, bottom) for column in (left, right)]
    weights = [vertical * horizontal for vertical in (1 - down, down) for horizontal in (1 - across, across)]
    return np.stack(cells, axis=1), np.stack(weights, axis=1)


def at_own_points(maps: np.ndarray, xy: np.ndarray, interpolation: str) -> np.ndarray:
    """(..., N) the value of each of (N, H, W) maps at its own points, which are (..., N, 2)."""
    cells, weights = (
        part.reshape(*xy.shape[:-1], 4) for part in _corners(xy.reshape(-1, 2), maps.shape[1:], interpolation)
    )
    return (maps.reshape(len(maps), -1)[np.arange(len(maps))[:, None], cells] * weights).sum(axis=-1)


class Points:
    """A set of (M, 2) fractions of the crop, at which many maps of one (H, W) shape are read."""

    def __init__(self, xy: np.ndarray, shape: tuple[int, ...], interpolation: str) -> None:
        cells, weights = _corners(xy, shape, interpolation)
        self._matrix = sparse.csr_array(
            (weights.ravel().astype(np.float32), cells.ravel(), np.arange(0, cells.size + 1, 4)),
            shape=(len(xy), shape[0] * shape[1]),
        )

    def read(self, maps: np.ndarray) -> np.ndarray:
        """(N, M) fp32 values of (N, H, W) maps."""
        return np.ascontiguousarray(self.read_by_point(maps).T)

    def read_by_point(self, maps: np.ndarray) -> np.ndarray:
        """The same as (M, N)."""
        return self._matrix @ maps.reshape(len(maps), -1).T.astype(np.float32, order="C")


def lattice(wanted: float) -> np.ndarray:
    """About ``wanted`` points, within limits, spread evenly over the crop.

    Unlike a grid's, no two points of a Fibonacci lattice share a row or a column, so it also measures straight edges.
    """
    count = max((size for size in _LATTICES if size <= wanted), default=min(_LATTICES))
    index = np.arange(count)
    return (np.stack([index, index * _LATTICES[count] % count], axis=1) + 0.5) / count


def spread_over_crop(maps: np.ndarray, interpolation: str) -> tuple[np.ndarray, np.ndarray]:
    """The exact (N,) mean and standard deviation, over the crop, of (N, H, W) maps once interpolated."""
    mean = maps.mean(axis=(1, 2))
    centred = maps - mean[:, None, None]
    rows, columns = (_overlaps(cells, interpolation) for cells in maps.shape[1:])
    return mean, np.sqrt((centred * (rows @ centred @ columns)).sum(axis=(1, 2)))


@lru_cache
def _overlaps(cells: int, interpolation: str) -> np.ndarray:
    """The integral, along one axis, of the product of each two cells' interpolation weights."""
    if interpolation == "nearest":
        return np.eye(cells) / cells
    beside = (np.eye(cells, k=1) + np.eye(cells, k=-1)) / 6
    return (beside + np.diag(1 - beside.sum(axis=1))) / cells
