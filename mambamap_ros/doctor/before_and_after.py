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
from mambamap_ros.geometry.poses import Array, invert, metres_apart, relative, turn_deg
from mambamap_ros.mapper.calibration.glances import Glance

_SIZE, _PIXELS_PER_M, _GAP, _FOOT = (720, 300), 24, 8, 24
_APART_M = (1.5, 12.0)
_NOTE = "Left: the ground from above at two moments, in green and magenta. It is grey where the two agree."


class Moments:
    """Keeps the two frames, a little apart, between which the vehicle turns and sways least."""

    def __init__(self) -> None:
        self.pair: tuple[Frame, Frame] | None = None
        self._start: Frame | None = None
        self._least_turn = np.inf

    def add(self, frame: Frame) -> None:
        start = self._start
        if frame.ego_pose is None:
            return
        if start and start.ego_pose is not None:
            metres, turn = metres_apart(start.ego_pose, frame.ego_pose), turn_deg(start.ego_pose, frame.ego_pose)
            if metres < _APART_M[0]:
                return
            if metres <= _APART_M[1] and turn <= self._least_turn:
                self.pair, self._least_turn = (start, frame), turn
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
    along_the_road = [image for image in first.images if abs(np.cos(image.camera.heading)) > 0.64]
    for image in along_the_road or first.images:
        with suppress(InputError, KeyError):
            views = ((first, image), (second, later[image.camera.name]))
            green, magenta = (_laid_out(*view, first.ego_pose, ground_from_pixel) for view in views)
            both = np.isfinite(green + magenta)
            if both.any():
                colours = np.stack([magenta[both], green[both], magenta[both]], axis=1)
                picture[both] = (128 + 35 * colours / (colours.std() + 1)).clip(0, 255)
    return picture


def _laid_out(frame: Frame, image: CameraImage, pose: Array, ground_from_pixel: Array) -> Array:
    """On the ground under `pose`. Not a number where the camera does not look."""
    glance = Glance(frame, image, decode_sample(image))
    moved = relative(glance.pose, pose)
    moved[2] = 0, 0, 1, 0  # The vehicle stays on the road, whatever its height in the world.
    projection = glance.pixel_from_camera() @ (invert(image.camera.vehicle_from_camera) @ moved)[:3] @ ground_from_pixel
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    texture = (glance.grey - cv2.blur(glance.grey.astype(np.float32), (31, 31))).astype(np.float32)
    laid = cv2.warpPerspective(texture, projection, _SIZE, flags=flags, borderValue=(np.nan,))
    depth = projection[2, 0] * np.arange(_SIZE[0]) + projection[2, 1] * np.arange(_SIZE[1])[:, None] + projection[2, 2]
    return np.where(depth > 0, laid, np.nan)
