"""Draws a map, its mask's outline and gaze on frames, and lays them out side by side or as a contact sheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gazeprobe.data.geometry import Crop

GAZE_COLOUR = (0, 255, 255)
# Each level's colour, and its opacity: the low parts of a map leave the picture clear.
HEAT = matplotlib.colormaps["inferno"](np.arange(256), bytes=True)
HEAT[:, 3] = 25 + np.arange(256) ** 2 * 135 // 255**2
_RESAMPLING = {"linear": Image.Resampling.BILINEAR, "nearest": Image.Resampling.NEAREST}
_PAPER, _INK, _TRAIL = (255, 255, 255), (25, 25, 25), (60, 120, 255)


@dataclass(frozen=True)
class Marks:
    """What to draw on one frame.

    Attributes:
        map: (H, W) values from 0 to 1 over the crop; None for no usable map.
        level: The value at which the mask begins.
        trail: (N, 2) gaze as fractions of the picture, this frame's last; NaN for none.
        caption: Text for the top.
        labels: Text for the bottom.
    """

    map: np.ndarray | None
    level: float
    trail: np.ndarray
    caption: str
    labels: str


@lru_cache
def _font(pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), pixels)


def draw(picture: np.ndarray, marks: Marks, crop: Crop, interpolation: str) -> Image.Image:
    """One (height, width, 3) frame with its marks. The picture keeps its size and place."""
    image = Image.fromarray(picture)
    line = max(1, round(min(image.size) / 240))
    left, top, right, bottom = (crop.to_picture(np.array([[0, 0], [1, 1]])) * image.size).round().astype(int).flat
    if marks.map is not None:
        size = (right - left, bottom - top)
        values = np.asarray(Image.fromarray(marks.map.astype(np.float32)).resize(size, _RESAMPLING[interpolation]))
        layer = HEAT.view(np.uint32)[:, 0].take((values * 255).astype(np.uint8))
        layer[_outline(values >= marks.level, line)] = 2**32 - 1  # opaque white
        heat = Image.frombuffer("RGBA", size, layer.data, "raw", "RGBA", 0, 1)
        image.paste(heat, (left, top), heat)

    pen = ImageDraw.Draw(image, "RGBA")
    pen.rectangle((left, top, right - 1, bottom - 1), outline=(255, 255, 255, 110), width=1)
    *earlier, gaze = marks.trail * image.size - 0.5
    for age, point in enumerate(earlier, 1):
        if np.isfinite(point).all():
            pen.circle(tuple(point), 2 * line, (*_TRAIL, 80 + 175 * age // len(earlier)))
    if np.isfinite(gaze).all():
        radius = max(6, min(image.size) / 36)
        pen.circle(tuple(gaze), radius + 1, outline=(0, 0, 0), width=line + 3)
        pen.circle(tuple(gaze), radius, outline=GAZE_COLOUR, width=line + 1)
    text = max(11, min(image.size) // 26)
    for words, at_bottom in ((marks.caption, False), (marks.labels, True)):
        strip = _strip(words, text, image.width)
        image.paste(strip, (0, (image.height - strip.height) * at_bottom), strip)
    return image


@lru_cache(maxsize=32)
def _strip(words: str, text: int, width: int) -> Image.Image:
    """Lines of text on a dark ground, in smaller type if they would not fit."""
    lines = [" ".join(line.split())[:160] for line in words.split("\n") if line]
    longest = max((_font(text).getlength(line) for line in lines), default=0)
    font = _font(max(8, min(text, int(text * (width - text) / max(longest, 1)))))
    strip = Image.new("RGBA", (min(width, round(longest + text)), round(1.4 * text * len(lines))), (0, 0, 0, 170))
    for row, line in enumerate(lines):
        ImageDraw.Draw(strip).text((text / 2, text * (0.7 + 1.4 * row)), line, _PAPER, font, "lm")
    return strip


def _outline(mask: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(mask, width)
    middle, twice = slice(width, -width), 2 * width
    return mask & ~(padded[twice:, middle] & padded[:-twice, middle] & padded[middle, twice:] & padded[middle, :-twice])


def side_by_side(panels: Sequence[Image.Image]) -> Image.Image:
    """Several models' versions of one frame, as one picture."""
    return Image.fromarray(np.hstack(panels)) if len(panels) > 1 else panels[0]  # type: ignore[arg-type]


def contact_sheet(tiles: Sequence[Image.Image], heading: Sequence[str], columns: int) -> Image.Image:
    """Frames of one size in rows, under a few lines of text."""
    (width, height), gap, text = tiles[0].size, 6, 15
    columns, top = min(columns, len(tiles)), gap * 2 + len(heading) * (text + 7)
    widest = round(max(_font(text).getlength(line) for line in heading))
    size = (max(columns * (width + gap), widest + gap) + gap, top + -(-len(tiles) // columns) * (height + gap))
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    for row, line in enumerate(heading):
        pen.text((gap, gap + row * (text + 7)), line, fill=_INK, font=_font(text))
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (gap + index % columns * (width + gap), top + index // columns * (height + gap)))
    return sheet
