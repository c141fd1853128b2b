"""An H.264 video in which the pictures come at the pace of their stamps."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from mambamap_ros.mapper.frame import Pixels

_BT_601 = 6  # What the conversion from BGR uses. Untold, players assume another for a picture this wide.
_TICK = Fraction(1, 1000)
_SHORTEST_TICKS, _LONGEST_TICKS = 10, 500


class Video:
    def __init__(self, path: Path, width: int, height: int) -> None:
        self._file = av.open(str(path.absolute()), "w", options={"movflags": "+faststart"})
        self._stream = self._file.add_stream("libx264", options={"preset": "veryfast", "crf": "24"})
        # Players want 4:2:0 colour, which wants even sides.
        self._stream.pix_fmt, self._stream.width, self._stream.height = "yuv420p", width // 2 * 2, height // 2 * 2
        self._stream.codec_context.colorspace = _BT_601
        self._stream.codec_context.time_base = _TICK
        self._stream.codec_context.max_b_frames = 0  # They would upset the length of a video whose pace varies.
        self._stamp_ns: int | None = None
        self._ticks = 0

    def add(self, picture: Pixels, stamp_ns: int) -> None:
        """A gap, or a step back in time, takes half a second."""
        if self._stamp_ns is not None:
            step = round((stamp_ns - self._stamp_ns) / 1e9 / _TICK)
            self._ticks += _LONGEST_TICKS if step < 0 else int(np.clip(step, _SHORTEST_TICKS, _LONGEST_TICKS))
        self._stamp_ns = stamp_ns
        even = np.ascontiguousarray(picture[: self._stream.height, : self._stream.width])
        frame = av.VideoFrame.from_ndarray(even, format="bgr24")
        frame.pts, frame.time_base = self._ticks, _TICK
        self._file.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._file.mux(self._stream.encode())
        self._file.close()
