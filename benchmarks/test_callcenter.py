import numpy as np
import polars as pl
import pytest
from river import stats as running
from scipy import stats

import online_mom as om
from online_mom.callcenter import Calls, Patience, staffing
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


def simulated_log(size):
    rng = np.random.default_rng(0)
    wait, abandoned = censored_waits(size)
    handle, t = rng.gamma(2, 100, size) * ~abandoned, np.arange(size) * 9.0
    return pl.DataFrame({"wait": wait, "handle": handle, "abandoned": abandoned, "t": t})


def polars_report():
    """The same figures, and what their textbook errors need."""
    wait, handle, lost = pl.col("wait"), pl.col("handle"), pl.col("abandoned")
    handled, answered, gave_up = (
        handle.filter(~lost & (handle > 0)),
        wait.filter(~lost),
        lost & (wait > 0),
    )
    patience = wait.sum() / gave_up.sum()
    return {
        "offered": pl.len(),
        "lost": lost.sum(),
        "service_level": ((wait <= 20) & ~lost).mean(),
        "aht": handled.mean(),
        "aht_se": handled.std() / handled.len().sqrt(),
        "asa": answered.mean(),
        "asa_se": answered.std() / answered.len().sqrt(),
        "patience": patience,
        "patience_se": ((wait - patience * gave_up) ** 2).sum().sqrt() / gave_up.sum(),
    }


def test_a_report(race):
    log, figures = simulated_log(1_000_000), polars_report()

    def ours():
        return om.aggregate(log, Calls(), x=["wait", "handle", "abandoned"]).estimate()

    assert ours().params["aht"] == pytest.approx(log.select(**figures)["aht"].item())
    race("`Calls`, 1,000,000 calls", ours, {"polars": lambda: log.select(**figures)})


def test_a_report_by_interval(race):
    log, figures = simulated_log(200_000), polars_report()

    def ours():
        history = om.Tumbling(Calls(), period=1800)
        return om.aggregate(log, history, x=["wait", "handle", "abandoned"], t="t").to_frame(
            "polars"
        )

    def theirs():
        return log.group_by(pl.col("t") // 1800).agg(**figures)

    race("`Calls`, a table of 1,000 half-hours", ours, {"polars": theirs})


def test_one_call(race):
    calls = simulated_log(10_000).drop("t").rows()

    def ours():
        c = Calls()
        for wait, handle, abandoned in calls:
            c.update(wait, handle, abandoned)

    def theirs():
        level, lost, gave_up = running.Mean(), running.Mean(), running.Mean()
        aht, asa, waits = running.Var(), running.Var(), running.Mean()
        for wait, handle, abandoned in calls:
            level.update(wait <= 20 and not abandoned)
            lost.update(abandoned)
            gave_up.update(abandoned and wait > 0)
            waits.update(wait)
            if not abandoned:
                asa.update(wait)
                if handle > 0:
                    aht.update(handle)

    race("`Calls.update`", ours, {"river `stats`": theirs}, per=len(calls))
