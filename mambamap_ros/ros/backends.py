"""tf2_ros and cv_bridge where ROS has them; where it has not, the code that `mambamap run` uses."""

from functools import partial
from importlib.util import find_spec

import numpy as np

from mambamap_ros.sources.image_messages import ToBgr, to_bgr
from mambamap_ros.sources.transform_tree import TransformTree
from mambamap_ros.sources.transforms import TransformStore

HAS_TF2 = find_spec("tf2_ros") is not None
# Humble's and Jazzy's cv_bridge is built against NumPy 1, and crashes the process under NumPy 2.
HAS_CV_BRIDGE = find_spec("cv_bridge") is not None and np.__version__.startswith("1.")

DESCRIPTION = f"{'tf2_ros' if HAS_TF2 else 'built-in TF'} and {'cv_bridge' if HAS_CV_BRIDGE else 'built-in decoding'}"


def transform_store() -> TransformStore:
    if not HAS_TF2:
        return TransformTree()
    from mambamap_ros.ros.tf2_store import Tf2Store

    return Tf2Store()


def image_converter() -> ToBgr:
    if not HAS_CV_BRIDGE:
        return to_bgr
    from cv_bridge import CvBridge

    return partial(CvBridge().imgmsg_to_cv2, desired_encoding="bgr8")
