"""The node's parameters. All but `min_score` are read once, at the start."""

from array import array
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

from pydantic import Field, field_validator, model_validator
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from mambamap_ros.data.local_map import DEFAULT_MIN_SCORE
from mambamap_ros.errors import InputError
from mambamap_ros.export.messages.markers import DEFAULT_LIFETIME_S
from mambamap_ros.export.origin import Origin
from mambamap_ros.sources.topics.cameras.rig import open_rig
from mambamap_ros.sources.topics.topic_settings import TopicSettings


class Parameters(TopicSettings):
    model: str = Field(default="", description="A model file, or the name of a shipped model. Empty: small.")
    device: str = Field(default="auto", description="cpu, cuda, cuda:N, or auto for CUDA where there is one.")
    precision: str = Field(default="auto", description="auto, float32, float16, bfloat16 or plain.")
    min_score: float = Field(
        default=DEFAULT_MIN_SCORE, ge=0, le=1, description="Elements with a lower score are left out."
    )
    calibration: bool = Field(default=True, description="Check and correct mountings, poses and clocks while driving.")
    queue_size: int = Field(
        default=1, ge=1, le=1000, description="Frames that may wait for the network. Beyond that the oldest is dropped."
    )
    marker_lifetime: float = Field(
        default=DEFAULT_LIFETIME_S, ge=0, le=3600, description="Seconds that markers outlast the last map. 0: for ever."
    )
    global_map_radius: float = Field(
        default=150.0, ge=0, le=1000, description="Metres around the vehicle that are published. 0: no global map."
    )
    origin: str = Field(default="", description="lat,lon[,heading] of the global map's frame, or its grid.")
    save_folder: str = Field(
        default="~/mambamap_maps", min_length=1, description="Each saved global map gets a new folder in this one."
    )
    autosave_period: float = Field(
        default=30.0, ge=1, le=3600, description="Seconds from one automatic save of the global map to the next."
    )
    autosave_limit_mb: float = Field(
        default=500.0, ge=0, le=1e6, description="Beyond this the oldest drives' autosaves are deleted. 0: no autosave."
    )

    @field_validator("origin", mode="before")
    @classmethod
    def _origin_as_text(cls, origin: object) -> object:
        """Takes `[48.1, 11.5]` too."""
        text = ",".join(map(str, origin)) if isinstance(origin, list | array) else str(origin)
        if text:
            Origin.parse(text)
        return text

    @field_validator("model", "rig", "save_folder")
    @classmethod
    def _home_is_known(cls, path: str) -> str:
        try:
            Path(path).expanduser()
        except RuntimeError:
            raise ValueError(f"'{path}' names no home folder; start it with ~/ or give the whole path") from None
        return path

    @model_validator(mode="after")
    def _one_info_for_each_image(self) -> "Parameters":
        if self.camera_info_topics and len(self.camera_info_topics) != len(self.image_topics):
            raise ValueError("camera_info_topics needs one topic for each of image_topics")
        return self


def declare_parameters(node: Node) -> Parameters:
    values = {}
    for name, schema in Parameters.model_json_schema()["properties"].items():
        descriptor = ParameterDescriptor(
            description=schema["description"],
            additional_constraints=f"{schema['minimum']} to {schema['maximum']}" if "minimum" in schema else "",
            read_only=name != "min_score",
            dynamic_typing=True,  # Types are checked below, where `0` is as good as `0.0`.
        )
        values[name] = node.declare_parameter(name, schema["default"], descriptor).value
    _report_unknown(node)
    # An empty list in a parameter file arrives as None.
    parameters = Parameters.checked({name: value for name, value in values.items() if value is not None}, "parameters")
    for topic in (*parameters.image_topics, *parameters.camera_info_topics, *filter(None, [parameters.pose_topic])):
        try:
            node.resolve_topic_name(topic)
        except RuntimeError:
            raise InputError(f"'{topic}' is not a topic's name; write a list as [/front/image, /back/image]") from None
    if parameters.rig:
        open_rig(parameters.rig)  # So that a wrong one is refused at the start.
    return parameters


def follow_min_score(node: Node, apply: Callable[[float], None]) -> None:
    def on_set(changes: list[Parameter]) -> SetParametersResult:
        values = {change.name: change.value for change in changes if change.name == "min_score"}
        try:
            min_score = Parameters.checked(values, "parameters").min_score
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if values:
            apply(min_score)
            node.get_logger().info(f"min_score is now {min_score:g}")
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def _report_unknown(node: Node) -> None:
    """ROS ignores them. Only a near miss is fatal, since a `/**` section may hold other nodes' parameters."""
    for name in node._parameter_overrides:
        if node.has_parameter(name):
            continue
        # A line that is indented too far, or `-p mambamap.min_score`, gets a prefix.
        bare = name.rpartition(".")[2].lower()
        if meant := get_close_matches(bare, Parameters.model_fields, n=1, cutoff=0.7):
            raise InputError(f"there is no parameter {name}; did you mean {meant[0]}?")
        node.get_logger().warning(f"ignoring {name}; the parameters are {', '.join(Parameters.model_fields)}")
