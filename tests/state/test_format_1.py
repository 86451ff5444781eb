"""Files of format 1, which every later release must open. Never write them again."""

import json
from pathlib import Path

import pytest

import online_mom as om
from online_mom.checks import expect_alike
from tests import exact
from tests.state.examples import examples

FOLDER = Path(__file__).parent / "format_1"
EVENTS = json.loads((FOLDER / "events.json").read_text())  # simulated: what each file was fed
TEMPLATES = {name: template for name, (template, _) in examples().items()}


@pytest.mark.parametrize("name", EVENTS)
def test_it_opens_whole_and_goes_on(name):
    columns, named = EVENTS[name]
    fresh = TEMPLATES[name].clone()
    like = fresh.clone() if "custom" in str(fresh._description()) else None
    loaded = om.load(FOLDER / f"{name}.mom", like)
    fresh.update_many(*columns, **named)
    assert type(loaded) is type(fresh) and loaded.n > 0
    expect_alike(loaded, fresh)
    for stream in loaded, fresh:
        stream.update_many(*columns, **named)
    expect_alike(loaded, fresh)


def test_against_exact_arithmetic():
    (x,), named = EVENTS["Moments"]
    values, weights = zip(*((v, w) for v, w in zip(x, named["w"], strict=True) if v), strict=True)
    kurtosis = exact.moments(values, weights)["kurtosis"]
    assert om.load(FOLDER / "Moments.mom").kurtosis == pytest.approx(kurtosis, rel=1e-13)


def test_river_components():
    """Each was fed 1, 2, ..., 40."""
    stat, scorer, drift = (
        om.load(FOLDER / f"{k}.mom") for k in ("Stat", "TailScorer", "MomentDrift")
    )
    assert stat.get() == pytest.approx((40**2 - 1) / 12)
    assert (scorer.n, scorer.score_one({"x": 20.5})) == (40, 0)
    assert (drift.n, drift.false_alarm_every) == (40, 10**9)


def test_every_type_has_a_file():
    saved = {path.stem for path in FOLDER.glob("*.mom")}
    public = {name for name in om.__all__ if hasattr(getattr(om, name), "clone")}
    assert public - saved == {"Rolling", "Decayed", "Tumbling", "Grouped"}
    assert {type(TEMPLATES[name]).__name__ for name in EVENTS} >= public - saved
