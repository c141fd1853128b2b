"""Poses, cameras and polylines, in NumPy."""
