"""Finds what in a stream of cameras and transforms would stop or mislead the mapper. Imports no ROS."""
