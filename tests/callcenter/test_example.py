import pytest

from online_mom.callcenter import staffing
from tests import data
from tests.scripts import run_example


def test_on_simulated_calls(capsys):
    script = run_example("staffing.py")
    low, high = script["history"].total().total().estimate().conf_int(0.99)["patience"]
    assert low < 300 < high
    support = script["agents"].support["Monday"]
    assert len(support) == 20 and support["13:00"] > support["08:00"] > 0
    assert "billing  sales  support" in capsys.readouterr().out


def test_on_the_bank():
    script = run_example("staffing.py", data.path("bank_calls.csv"))
    calls = script["calls"].query("queue == 'PS'")
    rate = (calls.arrived.dt.strftime("%a %H:%M").between("Mon 10:00", "Mon 10:29")).sum() / 4
    erlang_c = staffing(rate, calls.handle[calls.handle > 0].mean(), per=1800)
    assert script["agents"].PS["Monday", "10:00"] == pytest.approx(erlang_c.agents, abs=2)
