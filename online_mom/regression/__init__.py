"""Estimators that solve moment conditions on cross moments."""
