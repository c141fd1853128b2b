"""Chamfer average precision, and measures of ids, jitter and uncertainty."""
