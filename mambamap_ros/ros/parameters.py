"""The node's parameters. They are read once, at the start."""

from difflib import get_close_matches

from pydantic import Field
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mambamap_ros.errors import InputError
from mambamap_ros.mapper.local_map import DEFAULT_MIN_SCORE
from mambamap_ros.sources.stream_settings import StreamSettings


class Parameters(StreamSettings):
    model: str = Field(default="", description="A model file, or the name of a shipped model. Empty: small.")
    device: str = Field(default="auto", description="cpu, cuda, cuda:N, or auto for CUDA where there is one.")
    min_score: float = Field(
        default=DEFAULT_MIN_SCORE, ge=0, le=1, description="Elements with a lower score are left out."
    )
    queue_size: int = Field(
        default=2, ge=1, le=1000, description="Frames that may wait for the network. Beyond that the oldest is dropped."
    )
    marker_lifetime: float = Field(
        default=2.0, ge=0, le=3600, description="Seconds that markers outlast the last map. 0: for ever."
    )


def declare_parameters(node: Node) -> Parameters:
    values = {}
    for name, schema in Parameters.model_json_schema()["properties"].items():
        descriptor = ParameterDescriptor(
            description=schema["description"],
            additional_constraints=f"{schema['minimum']} to {schema['maximum']}" if "minimum" in schema else "",
            read_only=True,
            dynamic_typing=True,  # Types are checked below, where `0` is as good as `0.0`.
        )
        values[name] = node.declare_parameter(name, schema["default"], descriptor).value
    _report_unknown(node)
    # An empty list in a parameter file arrives as None.
    return Parameters.checked({name: value for name, value in values.items() if value is not None}, "parameters")


def _report_unknown(node: Node) -> None:
    """ROS ignores them. Only a near miss is fatal, since a `/**` section may hold other nodes' parameters."""
    for name in node._parameter_overrides:
        if node.has_parameter(name):
            continue
        if meant := get_close_matches(name, Parameters.model_fields, n=1, cutoff=0.7):
            raise InputError(f"there is no parameter {name}; did you mean {meant[0]}?")
        node.get_logger().warning(f"ignoring {name}; the parameters are {', '.join(Parameters.model_fields)}")
