"""Files and pictures made from maps."""
