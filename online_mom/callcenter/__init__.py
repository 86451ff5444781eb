"""From a log of calls to its report, and to the number of agents that a queue needs."""

from online_mom.callcenter.calls import Calls
from online_mom.callcenter.patience import Patience
from online_mom.callcenter.planning import Staffing, staffing
from online_mom.callcenter.roster import plan

__all__ = ["Calls", "Patience", "Staffing", "plan", "staffing"]
