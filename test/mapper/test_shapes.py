import numpy as np
import shapely

from mambamap_ros.data.local_map import Label, MapElement
from mambamap_ros.geometry.polylines import resample
from mambamap_ros.mapper.tracking.shapes import valid_shapes


def line(corners, label=Label.DIVIDER, score=0.9):
    return MapElement(0, label, score, resample(np.array(corners, float), 20))


def scribbles(count):
    """Random walks. Some are cut by the range's edge and some lie on a grid, so that they also touch and overlap."""
    rng = np.random.default_rng(0)
    for number in range(count):
        points = rng.normal(0, rng.choice([0.01, 0.5, 4]), (20, 2)).cumsum(axis=0).clip(-6, 6)
        points = points.round() if number % 4 == 0 else points
        points[-1] = points[0] if number % 5 < 2 else points[-1]
        yield MapElement(number, list(Label)[number % 3], 0.5, points, abs(points) if number % 2 else np.empty((0, 2)))


def test_any_scribble_comes_out_simple_and_where_it_was():
    kept = 0
    for before in scribbles(300):
        for after in valid_shapes([before]):
            kept += 1
            assert (after.points.shape, after.sigma.shape) == (before.points.shape, before.sigma.shape)
            assert shapely.LineString(after.points).is_simple
            assert shapely.MultiPoint(before.points).convex_hull.buffer(1e-6).contains(shapely.MultiPoint(after.points))
            assert after.closed == (before.closed or before.label is Label.CROSSING)
            assert after.label is not Label.CROSSING or shapely.Polygon(after.points).is_valid
    assert kept > 200


def test_points_out_of_order_are_put_back_with_their_sigma():
    straight = np.column_stack([np.arange(20.0), np.arange(20) ** 2 / 50])
    swapped = straight[[*range(8), 9, 8, *range(10, 20)]]
    (mended,) = valid_shapes([MapElement(0, Label.BOUNDARY, 1, swapped, swapped + 1)])
    np.testing.assert_array_equal(np.hstack([mended.points, mended.sigma]), np.hstack([straight, straight + 1]))


def test_a_double_goes_and_a_neighbour_stays_as_it_was():
    distinct = [
        line([(-30, 0), (30, 0)]),
        line([(-30, 0.8), (30, 0.8)]),
        line([(-30, 0.1), (30, 0.1)], Label.BOUNDARY),
        line([(0, 0), (30, -3.5)]),
        line([(5, -6), (9, -6), (9, 6), (5, 6), (5, -6)], Label.CROSSING),
    ]
    kept = valid_shapes([*distinct, line([(10, -0.3), (-10, -0.2)], score=0.8)])
    np.testing.assert_array_equal([each.points for each in kept], [each.points for each in distinct])
