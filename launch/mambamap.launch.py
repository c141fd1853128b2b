"""Starts the node, and on request a bag and RViz."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_prefix, get_package_share_directory
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import EnvironmentVariable, LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext, LaunchDescription

PACKAGE = "mambamap_ros"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
DDS_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def generate_launch_description() -> LaunchDescription:
    # Humble adds its loopback transport to a profile's own, so the usual profile would open the network again.
    profile = "fastdds_loopback.xml" if os.environ.get("ROS_LOCALHOST_ONLY") == "1" else "fastdds.xml"
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", default_value="", description="A ROS 2 or ROS 1 bag to play"),
            DeclareLaunchArgument("model", default_value="", description="A model file; overrides the one in params"),
            DeclareLaunchArgument("params", default_value=str(CONFIG / "node.yaml"), description="A parameter file"),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace"),
            DeclareLaunchArgument("rviz", default_value="false", description="Whether to open RViz"),
            SetEnvironmentVariable(DDS_PROFILE, EnvironmentVariable(DDS_PROFILE, default_value=str(CONFIG / profile))),
            OpaqueFunction(function=node_and_bag),
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(CONFIG / "mambamap.rviz")],
                namespace=LaunchConfiguration("namespace"),
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
        ]
    )


def node_and_bag(context: LaunchContext) -> list[Action]:
    bag, model, params = (LaunchConfiguration(name).perform(context) for name in ("bag", "model", "params"))
    bag, params = str(Path(bag).expanduser()) if bag else "", str(Path(params).expanduser())
    if not Path(params).is_file():  # launch_ros would go on with the defaults.
        raise FileNotFoundError(f"params:={params} is not a file")
    parameters = [params, *([{"model": ParameterValue(model, value_type=str)}] if model else [])]
    actions = [
        Node(
            package=PACKAGE,
            executable="mambamap_node",
            namespace=LaunchConfiguration("namespace"),
            parameters=parameters,
            output="screen",
            on_exit=Shutdown(),
        )
    ]
    if bag:
        # Unlike `ros2 bag play`, ours waits until the node has loaded its model and subscribed.
        command = str(Path(get_package_prefix(PACKAGE)) / "lib" / PACKAGE / "mambamap")
        actions.append(ExecuteProcess(cmd=[command, "replay", bag, "--wait", "60"], name="replay", output="screen"))
    return actions
