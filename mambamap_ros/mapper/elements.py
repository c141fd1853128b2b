"""The network's answer as map elements in metres."""

import numpy as np
from scipy.special import expit

from mambamap_ros.errors import InputError
from mambamap_ros.geometry.polylines import close_ring
from mambamap_ros.geometry.poses import Array
from mambamap_ros.mapper.local_map import Label, MapElement
from mambamap_ros.model.config import ModelConfig
from mambamap_ros.model.grid import to_metres
from mambamap_ros.model.network import Output

_EDGE_M = 3.0


def detections(output: Output, config: ModelConfig) -> list[MapElement]:
    """One for each query of the first sample, best first. The id is the query's index."""
    lines = to_metres(output.state.points[0].cpu().double().numpy(), config.map_range)
    logits = output.state.logits[0].cpu().double().numpy()
    # A Laplace distribution's standard deviation is √2 times its scale.
    sigmas = lines[:, :0] if output.scales is None else np.sqrt(2) * output.scales[0].cpu().double().numpy()
    if not (all(tensor.sum().isfinite() for tensor in output.state) and np.isfinite(sigmas).all()):
        raise InputError("the network's output is not finite")
    scores, classes = expit(logits.max(axis=1)), logits.argmax(axis=1)
    elements = []
    for query in np.argsort(-scores, kind="stable").tolist():
        label = Label(config.classes[classes[query]])
        points = _closed(label, lines[query], config)
        elements.append(MapElement(query, label, float(scores[query]), points, sigmas[query]))
    return elements


def _closed(label: Label, line: Array, config: ModelConfig) -> Array:
    # Both sides of a narrow median end close together where it leaves the range, but the median goes on.
    ends_inside = (abs(line[[0, -1]]) < np.divide(config.map_range, 2) - _EDGE_M).all()
    may_be_ring = label is Label.CROSSING or (label is Label.BOUNDARY and ends_inside)
    return close_ring(line) if config.close_rings and may_be_ring else line
