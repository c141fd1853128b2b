"""Bags and datasets, each read as a stream of frames."""
