"""Bags with localisation, and a map of the site, as labelled data."""
