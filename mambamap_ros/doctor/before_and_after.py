"""Two moments of a drive laid on the ground over each other, as stated and as calibrated. Right ones coincide."""

from contextlib import suppress

import cv2
import numpy as np

from mambamap_ros.data.calibration import Calibration
from mambamap_ros.data.decoding import decode_sample
from mambamap_ros.data.frame import CameraImage, Frame, Pixels
from mambamap_ros.doctor.ground_grid import draw_ground_grid
from mambamap_ros.errors import InputError
from mambamap_ros.export.pictures.camera_view import captioned, resized
from mambamap_ros.export.pictures.drawing import blank, draw_text
from mambamap_ros.geometry.poses import Array, invert, metres_apart, relative
from mambamap_ros.mapper.calibration.glances import Glance

_SIZE, _PIXELS_PER_M, _GAP, _FOOT = (720, 360), 22, 8, 24
_APART_M = (1.5, 12.0)
_NOTE = "Left: the ground from above at two moments, in green and magenta. It is grey where the two agree."


class Moments:
    """Keeps two frames that are a little apart, from the middle of a drive or else as near before it as there are."""

    def __init__(self, frame_count: int) -> None:
        self.pair: tuple[Frame, Frame] | None = None
        self._left = frame_count // 2
        self._start: Frame | None = None

    def add(self, frame: Frame) -> None:
        self._left -= 1
        if frame.ego_pose is None or (self.pair and self._left < 0):
            return
        start = self._start
        metres = np.inf if start is None or start.ego_pose is None else metres_apart(start.ego_pose, frame.ego_pose)
        if start and _APART_M[0] <= metres <= _APART_M[1]:
            self.pair = start, frame
        if metres >= _APART_M[0]:
            self._start = frame


def draw_before_and_after(pair: tuple[Frame, Frame], calibration: Calibration) -> Pixels:
    rows = []
    for title, (first, second) in (("As stated", pair), ("Calibrated", map(calibration.applied_to, pair))):
        tiles = [captioned(_from_above(first, second), title)]
        for image in sorted(first.images, key=lambda image: abs(image.camera.heading)):
            with suppress(InputError):
                grid = draw_ground_grid(first, image)
                tiles += [blank(_GAP, _SIZE[1]), resized(grid, (grid.shape[1] * _SIZE[1] // len(grid), _SIZE[1]))]
                break
        rows += [np.hstack(tiles), blank(sum(tile.shape[1] for tile in tiles), _GAP)]
    picture = np.vstack([*rows, blank(rows[0].shape[1], _FOOT)])
    draw_text(picture, _NOTE, _GAP, len(picture) - _FOOT // 2)
    return picture


def _from_above(first: Frame, second: Frame) -> Pixels:
    assert first.ego_pose is not None and second.ego_pose is not None
    picture, later = blank(*_SIZE), {image.camera.name: image for image in second.images}
    ahead = relative(first.ego_pose, second.ego_pose)[0, 3] / 2
    scale, (x, y) = 1 / _PIXELS_PER_M, np.divide(_SIZE, 2 * _PIXELS_PER_M)
    ground_from_pixel = np.array([[scale, 0, ahead - x], [0, -scale, y], [0, 0, 0], [0, 0, 1]])
    # Cameras that look along the road show most of it, so they come last.
    for image in sorted(first.images, key=lambda image: abs(np.cos(image.camera.heading))):
        with suppress(InputError, KeyError):
            views = ((first, image), (second, later[image.camera.name]))
            green, magenta = (_laid_out(*view, first.ego_pose, ground_from_pixel) for view in views)
            both = np.isfinite(green + magenta)
            if both.any():  # The exposure may have changed.
                colours = np.stack([magenta[both], green[both], magenta[both]], axis=1)
                picture[both] = (128 + 45 * (colours - colours.mean(0)) / (colours.std(0) + 1)).clip(0, 255)
    return picture


def _laid_out(frame: Frame, image: CameraImage, pose: Array, ground_from_pixel: Array) -> Array:
    """On the ground under `pose`. Not a number where the camera does not look."""
    glance = Glance(frame, image, decode_sample(image))
    moved = relative(glance.pose, pose)
    moved[2] = 0, 0, 1, 0  # The vehicle stays on the road, whatever its height in the world.
    projection = glance.pixel_from_camera() @ (invert(image.camera.vehicle_from_camera) @ moved)[:3] @ ground_from_pixel
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpPerspective(glance.grey.astype(np.float32), projection, _SIZE, flags=flags, borderValue=(np.nan,))
    depth = projection[2, 0] * np.arange(_SIZE[0]) + projection[2, 1] * np.arange(_SIZE[1])[:, None] + projection[2, 2]
    return np.where(depth > 0, laid, np.nan)
