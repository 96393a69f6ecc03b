"""Draws a map, its mask's outline and gaze on frames, and lays them out as a contact sheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gazeprobe.data.geometry import Crop

GAZE_COLOUR = (0, 255, 255)
_HEAT = Image.fromarray(matplotlib.colormaps["inferno"](np.arange(256), bytes=True)[None, :, :3]).tobytes()
_RESAMPLING = {"linear": Image.Resampling.BILINEAR, "nearest": Image.Resampling.NEAREST}
_PAPER, _INK = (255, 255, 255), (25, 25, 25)


@dataclass(frozen=True)
class Marks:
    """What to draw on one frame.

    Attributes:
        map: (H, W) values from 0 to 1 over the crop; None for no usable map.
        level: The value at which the mask begins.
        gaze: (x, y) as fractions of the picture; NaN for none.
        caption: A line of text.
    """

    map: np.ndarray | None
    level: float
    gaze: np.ndarray
    caption: str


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
        heat = Image.fromarray((values * 255).astype(np.uint8))
        opacity = heat.point([25 + value**2 * 135 // 255**2 for value in range(256)])
        heat.putpalette(_HEAT)
        image.paste(heat.convert("RGB"), (left, top), opacity)
        image.paste(_PAPER, (left, top), Image.fromarray(_outline(values >= marks.level, line)))

    pen = ImageDraw.Draw(image, "RGBA")
    pen.rectangle((left, top, right - 1, bottom - 1), outline=(255, 255, 255, 110), width=1)
    if np.isfinite(marks.gaze).all():
        x, y = marks.gaze * image.size - 0.5
        radius = max(6, min(image.size) / 36)
        pen.circle((x, y), radius + 1, outline=(0, 0, 0), width=line + 3)
        pen.circle((x, y), radius, outline=GAZE_COLOUR, width=line + 1)
    text = max(11, min(image.size) // 26)
    pen.rectangle((0, 0, _font(text).getlength(marks.caption) + text, text * 1.6), fill=(0, 0, 0, 170))
    pen.text((text / 2, text * 0.8), marks.caption, fill=_PAPER, font=_font(text), anchor="lm")
    return image


def _outline(mask: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(mask, width)
    middle, twice = slice(width, -width), 2 * width
    return mask & ~(padded[twice:, middle] & padded[:-twice, middle] & padded[middle, twice:] & padded[middle, :-twice])


def contact_sheet(tiles: Sequence[Image.Image], heading: Sequence[str], columns: int = 4) -> Image.Image:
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
