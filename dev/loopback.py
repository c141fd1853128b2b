"""The environment that keeps DDS on this machine, and apart from other runs on it."""

import os
from pathlib import Path

ENVIRONMENT = {
    "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
    "FASTRTPS_DEFAULT_PROFILES_FILE": str(Path(__file__).resolve().parents[1] / "config" / "fastdds_loopback.xml"),
    # LOCALHOST would add transports that listen on every interface.
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    "ROS_DOMAIN_ID": str(1 + os.getpid() % 100),
}
