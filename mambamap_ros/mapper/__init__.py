"""Frames in, local maps out, with no ROS."""
