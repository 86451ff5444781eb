"""From the moments of calls to the number of agents that a queue needs."""

from online_mom.callcenter.patience import Patience
from online_mom.callcenter.planning import Staffing, staffing

__all__ = ["Patience", "Staffing", "staffing"]
