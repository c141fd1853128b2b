"""Image, CameraInfo and TF messages in, frames out. A bag reader or the node's subscriptions feed it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.frame import CameraImage, Frame
from mambamap_ros.sources.camera_info import camera_from_info
from mambamap_ros.sources.camera_sync import CameraSync, Round
from mambamap_ros.sources.camera_topics import CameraTopics
from mambamap_ros.sources.image_messages import ToBgr, image_data
from mambamap_ros.sources.stamps import SECOND, stamp_of
from mambamap_ros.sources.stream_settings import StreamSettings
from mambamap_ros.sources.transforms import NotYet, Transforms


class FrameAssembler:
    """Calls `drop` with the cause whenever images are given up."""

    def __init__(
        self,
        cameras: Sequence[CameraTopics],
        settings: StreamSettings,
        transforms: Transforms,
        to_bgr: ToBgr,
        drop: Callable[[str], None],
    ) -> None:
        self._cameras = cameras
        self._transforms = transforms
        self._to_bgr = to_bgr
        self._drop = drop
        self._vehicle_frame = settings.vehicle_frame.lstrip("/") or "base_link"
        self._fixed_frame = settings.fixed_frame.lstrip("/")
        self._timeout_ns = round(settings.tf_timeout * SECOND)
        self._sync = CameraSync([camera.image for camera in cameras], round(settings.sync_window * SECOND), drop)
        self._infos: dict[str, Any] = {camera.info: None for camera in cameras}
        self._waiting: deque[tuple[int, Round]] = deque()

    def add(self, topic: str, message: Any) -> None:
        """Takes a message of one of the cameras' topics."""
        if topic in self._infos:
            self._infos[topic] = message
        else:
            self._sync.add(topic, message)

    def awaited(self) -> list[str]:
        """The image topics that the next round still needs."""
        return self._sync.awaited()

    def frames(self, now_ns: int, final: bool = False) -> Iterator[Frame]:
        """The frames that are complete. `now_ns` is the clock by which messages arrive; `final` ends all waiting."""
        self._waiting.extend((now_ns + self._timeout_ns, images) for images in self._sync.rounds(final))
        while self._waiting:
            deadline_ns, images = self._waiting[0]
            try:
                frame = self._assemble(images)
            except InputError as error:
                if isinstance(error, NotYet) and now_ns < deadline_ns and not final:
                    return
                self._waiting.popleft()
                self._drop(str(error))
            else:
                self._waiting.popleft()
                yield frame

    def _assemble(self, images: Round) -> Frame:
        if uncalibrated := [topic for topic, info in self._infos.items() if info is None]:
            raise NotYet(f"no calibration has arrived on {', '.join(uncalibrated)}; publish CameraInfo there")
        fixed_frame = self._fixed_frame or self._transforms.usual_fixed_frame()
        stamp_ns = max(map(stamp_of, images.values()))
        ego_pose = self._transforms.lookup(fixed_frame, self._vehicle_frame, stamp_ns)
        camera_images = [self._place(camera, images[camera.image], fixed_frame) for camera in self._cameras]
        return Frame(stamp_ns, camera_images, ego_pose, self._vehicle_frame, fixed_frame)

    def _place(self, topics: CameraTopics, image: Any, fixed_frame: str) -> CameraImage:
        info, stamp_ns = self._infos[topics.info], stamp_of(image)
        optical_frame = info.header.frame_id or image.header.frame_id
        if not optical_frame:
            raise InputError(f"{topics.image} and {topics.info} have no frame_id; set it to the camera's optical frame")
        camera = camera_from_info(topics, info, self._transforms.lookup(self._vehicle_frame, optical_frame, stamp_ns))
        ego_pose = self._transforms.lookup(fixed_frame, self._vehicle_frame, stamp_ns)
        return CameraImage(camera, image_data(topics.image, image, self._to_bgr), stamp_ns, ego_pose)
