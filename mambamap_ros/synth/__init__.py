"""Rendered drives on generated roads."""
