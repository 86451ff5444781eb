"""A building's energy as a function of the weather, and the savings that it shows."""

from online_mom.energy.avoided import savings
from online_mom.energy.baseline import Baseline
from online_mom.energy.change_point import ChangePoint

__all__ = ["Baseline", "ChangePoint", "savings"]
