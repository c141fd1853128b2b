"""A VectorMap as lines for RViz."""

from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from mambamap_ros.export.colours import RGB
from mambamap_ros.msg import VectorMap
from mambamap_ros.ros.messages import LABELS

_LINE_WIDTH = 0.2


def to_markers(vector_map: VectorMap, lifetime: float) -> MarkerArray:
    """Starts by deleting all markers, so that none goes stale even where an earlier array was lost."""
    markers = [Marker(header=vector_map.header, action=Marker.DELETEALL)]
    for element in vector_map.elements:
        label = LABELS[element.label]
        red, green, blue = (channel / 255 for channel in RGB[label])
        marker = Marker(
            header=vector_map.header,
            ns=label.value,
            id=element.id % 2**31,
            type=Marker.LINE_STRIP,
            action=Marker.ADD,
            points=element.points,
            color=ColorRGBA(r=red, g=green, b=blue, a=0.4 + 0.6 * element.score),
            lifetime=Duration(seconds=lifetime).to_msg(),
        )
        marker.scale.x = _LINE_WIDTH
        markers.append(marker)
    return MarkerArray(markers=markers)
