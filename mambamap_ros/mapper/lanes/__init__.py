"""Lanes from lines: a guide along the road, cuts across it, and each lane followed from cut to cut."""
