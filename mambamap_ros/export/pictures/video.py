"""A video in which the pictures come at the pace of their stamps.

It is VP9, which browsers play and whose encoder is not under the GPL. OpenCV has that encoder too, but only at a
setting that is thirty times as slow.
"""

from fractions import Fraction
from pathlib import Path
from typing import cast

import cv2

from mambamap_ros.data.frame import Pixels
from mambamap_ros.export.pictures.camera_view import resized

_TICKS_PER_S = 10
_LONGEST_STEP_S = 0.5
_HEIGHT = 336
_FASTEST = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0", "threads": "1"}
_QUALITY = {"crf": "36", "b": "0", "g": "50"}


class Video:
    """The file appears with the first picture."""

    def __init__(self, path: Path) -> None:
        import av  # A run without pictures need not load it.

        self._frame_of = av.VideoFrame.from_ndarray
        self._file = av.open(str(path.absolute()), "w")
        self._stream = self._file.add_stream("libvpx-vp9", _TICKS_PER_S, _FASTEST | _QUALITY)
        self._stream.codec_context.colorspace = 6  # BT.601, in which OpenCV converts. Players would guess by size.
        self._seconds, self._tick = 0.0, -1
        self._last_ns: int | None = None

    def add(self, picture: Pixels, stamp_ns: int) -> None:
        """A gap, or a step back in time, takes half a second. Of pictures within a tick, the first is shown."""
        codec = self._stream.codec_context
        if self._last_ns is None:
            codec.width, codec.height = 2 * round(picture.shape[1] * _HEIGHT / len(picture) / 2), _HEIGHT
        else:
            step = (stamp_ns - self._last_ns) / 1e9
            self._seconds += step if 0 <= step < _LONGEST_STEP_S else _LONGEST_STEP_S
        self._last_ns = stamp_ns
        if (tick := round(self._seconds * _TICKS_PER_S)) > self._tick:
            planes = cv2.cvtColor(resized(picture, (codec.width, codec.height)), cv2.COLOR_BGR2YUV_I420)
            frame = self._frame_of(cast(Pixels, planes), "yuv420p")
            frame.pts, frame.time_base, self._tick = tick, Fraction(1, _TICKS_PER_S), tick
            self._file.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._file:
            if self._last_ns is not None:
                self._file.mux(self._stream.encode())
