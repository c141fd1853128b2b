"""Chamfer average precision."""
