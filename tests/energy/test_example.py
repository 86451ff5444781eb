import pytest

from tests import data
from tests.scripts import run_example


def test_on_a_simulated_retrofit(capsys):
    script = run_example("savings.py")
    assert 0.06 < script["low"] < 0.08 < script["high"] < 0.1
    assert "Savings against Baseline" in capsys.readouterr().out


def test_on_the_building(building):
    result = run_example("savings.py", data.path("building_daily.csv"))["result"]
    assert result.used == pytest.approx(building.kwh[building.date >= "2014-03-01"].sum())
    assert result.conf_int()["avoided"][0] > 0


def test_one_year_is_not_enough(baseline, tmp_path):
    baseline.to_csv(tmp_path / "year.csv")
    with pytest.raises(SystemExit, match="two years"):
        run_example("savings.py", tmp_path / "year.csv")
