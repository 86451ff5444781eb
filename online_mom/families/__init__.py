"""Distributions fitted by their moments."""
