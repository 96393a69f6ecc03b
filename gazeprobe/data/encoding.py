"""Writes H.264 video that plays in a browser."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from gazeprobe.files import replacing

_TICKS = 90_000
_BT601 = 6


def write_mp4(path: Path, frames: Iterable[tuple[float, np.ndarray]], rate: float, *, preset: str = "veryfast") -> None:
    """Encode (seconds, RGB bytes) frames of one even size, each at its own time. ``rate`` is their typical rate."""
    converter = VideoReformatter()
    with replacing(path) as scratch, av.open(str(scratch), "w", "mp4", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream(
            "libx264", rate=Fraction(rate).limit_denominator(1001), options={"crf": "20", "preset": preset}
        )
        codec, tick = stream.codec_context, -1
        for seconds, picture in frames:
            if tick < 0:
                codec.height, codec.width = picture.shape[:2]
                codec.pix_fmt, codec.colorspace, codec.time_base = "yuv420p", _BT601, Fraction(1, _TICKS)
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(picture, "rgb24"), format="yuv420p", dst_colorspace="ITU601"
            )
            tick = max(tick + 1, round(seconds * _TICKS))
            frame.pts, frame.time_base = tick, Fraction(1, _TICKS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
