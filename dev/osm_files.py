"""Lanelet2 files, written here without the product's exporter."""

from itertools import count

import numpy as np


class OsmFile:
    def __init__(self):
        self.nodes, self.rest, self._ids = {}, [], count(1)

    def way(self, points, kind, subtype=None):
        refs = [self.nodes.setdefault((*point, 0.0)[:3], next(self._ids)) for point in np.array(points, float).tolist()]
        return self._add("way", "".join(f'<nd ref="{ref}"/>' for ref in refs), type=kind, subtype=subtype)

    def lanelet(self, left, right, subtype="road", **tags):
        members = f'<member type="way" role="left" ref="{left}"/><member type="way" role="right" ref="{right}"/>'
        return self._add("relation", members, type="lanelet", subtype=subtype, **tags)

    def street(self, start, end, height=0.0, pieces=3):
        """Two lanes in opposite directions, 3.5 m wide, with no borders."""
        start, end = complex(*start), complex(*end)
        left, cuts = 3.5j * (end - start) / abs(end - start), np.linspace(start, end, pieces + 1)
        for ends in np.column_stack([cuts[:-1], cuts[1:]]):
            right_side, middle, left_side = (
                self.way([(at.real, at.imag, height) for at in ends + side * left], "line_thin", pattern)
                for side, pattern in ((-1, "solid"), (0, "dashed"), (1, "solid"))
            )
            self.lanelet(middle, right_side)
            self.lanelet(middle, left_side)
        return self

    def save(self, path, to_degrees=None):
        """With Autoware's local coordinates, or else in latitude and longitude alone."""
        nodes = []
        for (x, y, z), key in self.nodes.items():
            longitude, latitude = to_degrees(x, y) if to_degrees else ("", "")
            local = "" if to_degrees else _tags(local_x=x, local_y=y)
            nodes.append(f'<node id="{key}" lat="{latitude}" lon="{longitude}">{local}{_tags(ele=z)}</node>')
        path.write_text("\n".join(['<osm generator="test">', *nodes, *self.rest, "</osm>"]))
        return path

    def _add(self, name, content, **tags):
        self.rest.append(f'<{name} id="{(key := next(self._ids))}">{content}{_tags(**tags)}</{name}>')
        return key


def _tags(**tags):
    return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items() if value is not None)


def osm_of(dividers, boundaries, crossings):
    """Of lines alone, as a script would convert another map."""
    file = OsmFile()
    for kind, lines in (("line_thin", dividers), ("road_border", boundaries), ("crosswalk_polygon", crossings)):
        for line in lines:
            file.way(line, kind)
    return file
