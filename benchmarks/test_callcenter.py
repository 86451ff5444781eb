import pytest
from scipy import stats

from online_mom.callcenter import Patience, staffing
from tests.callcenter.simulation import censored_waits


@pytest.mark.parametrize(("calls", "agents"), [(61.75, 10), (1000, 120), (88_000, 9_934)])
def test_staffing(race, calls, agents):
    queuing = pytest.importorskip("pyworkforce.queuing")

    def ours():
        return staffing(calls, 202.9, per=1800).agents

    def theirs():
        return queuing.ErlangC(calls, 202.9, 20, 1800).required_positions(0.8)["positions"]

    assert ours() == theirs() == agents
    race(f"`staffing`, {agents:,} agents", ours, {"pyworkforce": theirs})


def test_patience(race):
    wait, abandoned = censored_waits(20_000)

    def ours():
        p = Patience()
        p.update_many(wait, abandoned)
        return p.mean

    def theirs():
        return stats.expon.fit(stats.CensoredData.right_censored(wait, ~abandoned), floc=0)

    race("`Patience`, 20,000 calls", ours, {"scipy `CensoredData`": theirs})
