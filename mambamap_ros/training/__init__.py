"""Matching, losses, sampling and the training loop."""
