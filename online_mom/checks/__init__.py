"""`check_estimator`: the contract that everything keeps, checked on simulated events."""

from online_mom.checks.comparison import expect_alike
from online_mom.checks.rules import check_estimator
from online_mom.checks.simulation import Events

__all__ = ["Events", "check_estimator", "expect_alike"]
