"""Generates a tabletop study: people take one of four foods from a table, while their gaze is recorded.

Each trial shows all four foods, so only the hand tells the action. Gaze reaches the food before the hand does, goes
ahead of it again as it is carried, and is broken by saccades, blinks and glances elsewhere.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gazeprobe.data.encoding import write_mp4
from gazeprobe.progress import working

FOODS = {"tomato": (214, 48, 40), "lemon": (246, 216, 58), "lime": (74, 168, 62), "plum": (98, 56, 158)}
CLASSES = tuple(f"take {food}" for food in FOODS)
SIZE = np.array([256, 192])
RATE = 24
GAZE_RATE = 60
LEAD_SECONDS = 0.25
_SKINS = ((236, 188, 160), (198, 140, 104), (150, 100, 70), (224, 172, 132), (112, 74, 54), (210, 156, 122))
_RADIUS = 13
# The share of a trial at which the hand arrives, and at which it starts to carry.
_GRASP, _LIFT = 0.25, 0.4


@dataclass(frozen=True)
class _Trial:
    frames: int
    taken: int
    places: np.ndarray
    entry: np.ndarray
    goal: np.ndarray

    def hand(self, phase: np.ndarray | float) -> np.ndarray:
        """(..., 2) pixels at each share of the trial."""
        reach, carry = _ease(phase / _GRASP), _ease((phase - _LIFT) / (1 - _LIFT))
        food = self.places[self.taken]
        return self.entry + reach * (food - self.entry) + carry * (self.goal - food)


def _ease(share: np.ndarray | float) -> np.ndarray:
    share = np.clip(share, 0, 1)
    return np.asarray(share * share * (3 - 2 * share))[..., None]


def generate_study(folder: Path, *, participants: int = 6, trials: int = 32, seed: int = 0) -> Path:
    """Write a video and a gaze table for each participant, and a manifest, whose path is returned.

    The last quarter of each person's trials is the ``test`` split, and the rest ``train``.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    with working("Generating participants", participants) as advance:
        for person in range(participants):
            rng, name = np.random.default_rng([seed, person]), f"P{person + 1:02d}"
            order = np.concatenate([rng.permutation(len(FOODS)) for _ in range(0, trials, len(FOODS))])[:trials]
            series = [_trial(rng, int(taken)) for taken in order]
            pictures = enumerate(_pictures(series, _SKINS[person % len(_SKINS)], rng))
            write_mp4(
                folder / f"{name}.mp4",
                ((frame / RATE, picture) for frame, picture in pictures),
                RATE,
                preset="superfast",
            )
            _write(folder / f"{name}.csv", ["time", "x", "y", "event"], list(_gaze(series, rng)))
            edges = np.cumsum([0, *(trial.frames for trial in series)]) / RATE
            for index, trial in enumerate(series):
                split = "train" if index < trials * 3 // 4 else "test"
                seconds = [f"{edge:.4f}" for edge in edges[index : index + 2]]
                rows.append(
                    [
                        f"{name}-{index + 1:02d}",
                        f"{name}.mp4",
                        f"{name}.csv",
                        CLASSES[trial.taken],
                        name,
                        split,
                        *seconds,
                    ]
                )
            advance(1)
    _write(folder / "manifest.csv", ["clip", "video", "gaze", "label", "participant", "split", "start", "end"], rows)
    return folder / "manifest.csv"


def _write(path: Path, header: list[str], rows: list[list[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def _trial(rng: np.random.Generator, taken: int) -> _Trial:
    while True:
        places = rng.uniform((0.24, 0.16), (0.76, 0.8), (len(FOODS) + 1, 2)) * SIZE
        gaps = np.linalg.norm(places[:, None] - places, axis=2)[np.triu_indices(len(places), 1)]
        if gaps.min() > 3.4 * _RADIUS:
            entry = np.array([rng.uniform(0.3, 0.7), 1.1]) * SIZE
            return _Trial(int(rng.integers(28, 45)), taken, places[:-1], entry, places[-1])


def _pictures(series: list[_Trial], skin: tuple[int, int, int], rng: np.random.Generator) -> Iterator[np.ndarray]:
    zoom = 2  # drawn larger and reduced, for smooth edges
    for trial in series:
        grain = np.repeat(rng.normal(0, 3, (SIZE[1] * zoom // 16, 1, 1)), 16, axis=0)
        wood = np.array([206, 200, 190]) + rng.uniform(-12, 12) + grain + np.zeros((1, SIZE[0] * zoom, 1))
        table = Image.fromarray(wood.astype(np.uint8))
        foods = list(zip(trial.places * zoom, FOODS.values(), strict=True))
        for index, (place, colour) in enumerate(foods):
            if index != trial.taken:
                ImageDraw.Draw(table).circle(tuple(place), _RADIUS * zoom, colour)
        for frame in range(trial.frames):
            phase, image = frame / trial.frames, table.copy()
            pen, hand = ImageDraw.Draw(image), trial.hand(phase) * zoom
            shoulder = (trial.entry + np.array([0, 60])) * zoom
            pen.line([tuple(shoulder), tuple(hand)], (66, 84, 110), 15 * zoom)
            for angle in np.radians([-150, -115, -85, -55, -15]):
                pen.line(
                    [tuple(hand), tuple(hand + 23 * zoom * np.array([np.cos(angle), np.sin(angle)]))], skin, 6 * zoom
                )
            pen.circle(tuple(hand), 17 * zoom, skin)
            place, colour = foods[trial.taken]
            pen.circle(tuple(hand if phase >= _GRASP else place), _RADIUS * zoom, colour)
            yield np.asarray(image.reduce(zoom))


def _gaze(series: list[_Trial], rng: np.random.Generator) -> Iterator[list[str]]:
    """Rows of a gaze table: fixations on where the hand will be, or now and then on another food."""
    bias, distracted = rng.normal(0, 3, 2), rng.uniform(0.08, 0.3)
    edges = np.cumsum([0, *(trial.frames for trial in series)]) / RATE
    sample, point = 0, SIZE / 2
    while (now := sample / GAZE_RATE) < edges[-1]:
        index = int(np.searchsorted(edges, now, side="right")) - 1
        trial = series[index]
        ahead = max((now + LEAD_SECONDS - edges[index]) * RATE / trial.frames, _GRASP)
        wanted = trial.places[rng.integers(len(FOODS))] if rng.random() < distracted else trial.hand(ahead)
        wanted = wanted + bias + rng.normal(0, 3, 2)
        samples = [(point + (wanted - point) * share, "saccade") for share in (0.25, 0.6, 0.9)]
        samples += [(wanted + rng.normal(0, 0.7, 2), "fixation") for _ in range(rng.integers(9, 20))]
        samples += [(wanted, "blink")] * (9 if rng.random() < 0.08 else 0)
        for (x, y), event in samples:
            if sample / GAZE_RATE < edges[-1]:
                yield [f"{sample / GAZE_RATE:.4f}", f"{x:.1f}", f"{y:.1f}", event]
            sample += 1
        point = wanted
