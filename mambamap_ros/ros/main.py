"""The node's process."""

import sys

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.logging import get_logger

from mambamap_ros.errors import InputError
from mambamap_ros.ros.node import NAME, MambaMapNode


def main() -> None:
    rclpy.init()
    try:
        node = MambaMapNode()
        try:
            rclpy.spin(node)
        finally:
            node.destroy_node()
    except (InputError, OSError) as error:
        get_logger(NAME).fatal(str(error))
        sys.exit(1)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except RuntimeError:
        if rclpy.ok():  # Otherwise a signal shut ROS down in the middle of a call.
            raise
    finally:
        rclpy.try_shutdown()
