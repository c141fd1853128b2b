"""A ROS 1 or ROS 2 recording, read one message at a time and without ROS."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection, ConnectionExtRosbag1, QosDurability
from rosbags.typesys import Stores, get_typestore

from mambamap_ros.errors import InputError
from mambamap_ros.sources.camera_topics import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, absolute
from mambamap_ros.sources.transforms import TF_STATIC_TOPIC

TF_MESSAGE = "tf2_msgs/msg/TFMessage"

_RENAMED_TYPES = {"tf/msg/tfMessage": TF_MESSAGE}
_ALIKE_IN_ROS1 = (IMAGE, COMPRESSED_IMAGE, CAMERA_INFO, TF_MESSAGE)
_ROS2_TYPES = get_typestore(Stores.ROS2_HUMBLE)
_MCAP_MAGIC = b"\x89MCAP0\r\n"


class Bag:
    """Use it in a `with` block. Topic names are absolute, and topics without messages are left out."""

    def __init__(self, path: Path) -> None:
        _check_format(path)
        self.path = path
        with self._reading():
            self._reader = AnyReader([path], default_typestore=_ROS2_TYPES)
            self._reader.open()
        self._connections = [connection for connection in self._reader.connections if connection.msgcount]
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.latched = {TF_STATIC_TOPIC}
        for connection in self._connections:
            topic = absolute(connection.topic)
            self.types[topic] = _RENAMED_TYPES.get(connection.msgtype, connection.msgtype)
            self.counts[topic] += connection.msgcount
            if _is_latched(connection):
                self.latched.add(topic)

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of recording and message."""
        with self._reading():
            for connection, time_ns, data in self._records(topics):
                yield absolute(connection.topic), time_ns, self._reader.deserialize(data, connection.msgtype)

    def serialized(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """As `messages`, in the bytes that ROS 2 sends."""
        with self._reading():
            for connection, time_ns, data in self._records(topics):
                topic = absolute(connection.topic)
                cdr = data if self._reader.is2 else _ROS2_TYPES.ros1_to_cdr(data, self.types[topic])
                yield topic, time_ns, bytes(cdr)

    def can_serialize(self, topic: str) -> bool:
        return self._reader.is2 or self.types[topic] in _ALIKE_IN_ROS1

    def _records(self, topics: Collection[str]) -> Iterator[tuple[Connection, int, bytes]]:
        return self._reader.messages([each for each in self._connections if absolute(each.topic) in topics])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise
        except Exception as error:  # Damage surfaces as whatever the decompressor, database or parser raises.
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise InputError(
                f"cannot read {self.path}: {cause}. If the recording was cut short, repair it with `mcap recover`, "
                "`ros2 bag reindex` or `rosbag reindex`"
            ) from error


def _is_latched(connection: Connection) -> bool:
    if isinstance(connection.ext, ConnectionExtRosbag1):
        return bool(connection.ext.latching)
    return any(qos.durability == QosDurability.TRANSIENT_LOCAL for qos in connection.ext.offered_qos_profiles)


def _check_format(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not ((path / "metadata.yaml").exists() if path.is_dir() else path.suffix in (".mcap", ".db3", ".bag")):
        raise InputError(f"{path} is not a bag: give a folder with a metadata.yaml, or a .mcap, .db3 or .bag file")
    if path.suffix != ".mcap" or path.is_dir():
        return
    with path.open("rb") as file:
        start = file.read(64)
    # After the magic come the header record's opcode and length, then the profile with its own length.
    profile = start[21 : 21 + int.from_bytes(start[17:21], "little")]
    if not start.startswith(_MCAP_MAGIC) or profile == b"ros2":
        return
    if profile == b"ros1":
        raise InputError(f"{path} is an MCAP file of ROS 1 messages, which is not supported; use the original .bag")
    raise InputError(f"{path} is not a ROS recording: its MCAP profile is not ros2, as with Protobuf or JSON messages")
