"""What release 0.1.0 wrote, which every later release must open. Never write these files again.

events.json has the simulated events that each state was fed, and errors.json the standard errors
that the release itself read from it.
"""

import json
import pickle
import zipfile
from datetime import timedelta
from pathlib import Path

import msgpack
import numpy as np
import pytest
from scipy import special

import online_mom as om
from online_mom.checks import expect_alike
from online_mom.checks.comparison import readings_of
from tests import exact
from tests.regression.feeding import textbook
from tests.state.examples import examples
from tests.state.test_saving import sealed

FOLDER = Path(__file__).parent / "format_1"
EVENTS = json.loads((FOLDER / "events.json").read_text())
ERRORS = json.loads((FOLDER / "errors.json").read_text())
# Types that are newer than format 1.
NEWER = {"Autoregression", "Baseline", "Calls", "LocalMoments", "Rate", "TimeWeighted"}
TEMPLATES = {name: template for name, (template, _) in examples().items()} | {
    "BestFit-zeros": om.BestFit(),
    "BestFit-negative": om.BestFit(),
    "weeks-of-Moments": om.Tumbling(om.Moments(), period=timedelta(weeks=1), origin=0),
}


def from_file(name):
    return om.load(
        FOLDER / f"{name}.mom", TEMPLATES[name] if name in ("GMM", "from_scipy") else None
    )


def into_template(name):
    return om.load(FOLDER / f"{name}.mom", TEMPLATES[name])


def unpickled(name):
    with zipfile.ZipFile(FOLDER / "pickles.zip") as pickles:
        return pickle.loads(pickles.read(name))


def expect_same_sums(a, b):
    """Format 1 has no blocks, so only textbook errors can agree with those of a fresh state."""
    if not isinstance(a._leaf, om.BestFit):
        return expect_alike(*map(without_blocks, (a, b)))
    # Nor has it a BestFit's bins, or the sums behind the observed errors of a fit to logarithms.
    first, second = (
        {
            path: value
            for path, value in readings_of(own).items()
            if {"values", "params"} & {*path} or len(path) < 2
        }
        for own in (a, b)
    )
    assert first == pytest.approx(second, rel=1e-8, nan_ok=True)


def without_blocks(stream):
    description, data = msgpack.unpackb(om.dumps(stream)[5:-4])
    leaf = description
    while "template" in leaf:
        leaf = leaf["template"]
    leaf["independent"] = True
    return om.loads(sealed(msgpack.packb([description, data]), 2), like=textbook(stream))


def fed(name, stream=None):
    columns, named = EVENTS[name]
    stream = TEMPLATES[name].clone() if stream is None else stream
    stream.update_many(*columns, **named)
    return stream


@pytest.mark.parametrize("opened", [from_file, into_template, unpickled])
@pytest.mark.parametrize("name", EVENTS)
def test_it_opens_whole_and_goes_on(name, opened):
    loaded, fresh = opened(name), fed(name)
    assert type(loaded).__name__ == type(fresh).__name__ and loaded.n > 0
    expect_same_sums(loaded, fresh)
    expect_same_sums(om.loads(om.dumps(loaded), like=loaded), fresh)
    if not name.startswith("size"):
        expect_same_sums(loaded + fresh, fresh + fresh)
        expect_same_sums(fresh + loaded, fresh + fresh)
    expect_same_sums(fed(name, loaded), fed(name, fresh))


@pytest.mark.parametrize(
    "name",
    [name for name in ERRORS if not name.startswith(("size", "period")) and "BestFit" not in name],
)
def test_errors_are_those_that_it_gave(name):
    """A window is left out: it holds its events, so its errors now allow for their dependence."""
    loaded = from_file(name)
    _, states = loaded._rows(loaded._state)
    for state, errors in zip(states, ERRORS[name], strict=True):
        if errors:
            ours = loaded._leaf._around(state).estimate().std_errors
            assert {k: ours[k] for k in errors} == pytest.approx(errors, rel=1e-9, nan_ok=True)


def test_a_best_fit_has_its_models_errors_and_no_distance_until_it_is_fed():
    loaded = from_file("BestFit")
    estimate, n = loaded.estimate(), loaded.moments.n_eff
    shape = estimate.params["shape"]
    information = n * (shape * special.polygamma(1, shape) - 1) / shape
    assert estimate.std_errors["shape"] == pytest.approx(information**-0.5)
    assert np.isnan(loaded.distance)
    loaded.update_many(np.random.default_rng(0).gamma(2, 3, 10_000))
    assert loaded.distance < 0.02


def test_it_grows_blocks_as_it_is_fed():
    loaded = from_file("Normal")
    loaded.update_many(np.random.default_rng(0).normal(size=100).repeat(100))
    assert 7 < loaded.estimate().inflation["mu"] < 20


@pytest.mark.parametrize(("name", "power"), [("Gamma", 3), ("Gamma", 4), ("Moments-counted", 7)])
def test_the_comparison_sees_a_wrong_sum(name, power):
    saved = (FOLDER / f"{name}.mom").read_bytes()
    description, row = msgpack.unpackb(saved[5:-4])
    words = np.frombuffer(row, "<f8").copy()
    words[9 + 2 * power] *= 1.001
    with pytest.raises(AssertionError, match="one way"):
        expect_alike(om.loads(sealed(msgpack.packb([description, words.tobytes()]))), fed(name))


@pytest.mark.parametrize("opened", [from_file, into_template, unpickled])
def test_an_absent_variable_still_counts_as_0(opened):
    c = opened("CrossMoments")
    n = c.n
    c.update({c.variables[0]: 1.0})
    assert (c.n, c.absent) == (n + 1, 0)


@pytest.mark.parametrize("name", ["empty-groups-of-BestFit", "empty-Stat-of-BestFit"])
def test_empty_states(name):
    loaded = om.load(FOLDER / f"{name}.mom")
    loaded.update(*["key"] * loaded._n_keys, 2.0)
    assert om.loads(om.dumps(loaded)).n == 1


def test_against_exact_arithmetic():
    (x,), named = EVENTS["Moments"]
    values, weights = zip(*((v, w) for v, w in zip(x, named["w"], strict=True) if v), strict=True)
    kurtosis = exact.moments(values, weights)["kurtosis"]
    assert om.load(FOLDER / "Moments.mom").kurtosis == pytest.approx(kurtosis, rel=1e-13)


@pytest.mark.parametrize("opened", [lambda name: om.load(FOLDER / f"{name}.mom"), unpickled])
def test_river_components(opened):
    """Each was fed 1, 2, ..., 40."""
    stat, scorer, drift = map(opened, ("Stat", "TailScorer", "MomentDrift"))
    assert stat.get() == pytest.approx((40**2 - 1) / 12)
    assert (scorer.n, scorer.score_one({"x": 20.5})) == (40, 0)
    assert (drift.n, drift.false_alarm_every) == (40, 10**9)


def test_pickled_river_objects():
    pipeline, agg = unpickled("pipeline"), unpickled("agg")
    assert pipeline.predict_one({"T": 48, "site": "A"}) == pytest.approx(900)
    pipeline.learn_one({"T": 80, "site": "A"}, -100)
    assert pipeline.predict_one({"T": 50, "site": "A"}) == pytest.approx(1100)
    agg.learn_one({"q": "help", "x": 240})
    assert [*agg.transform_one({"q": "help"}).values()] == pytest.approx([8])


def test_pickled_results_and_derived_families():
    for estimate, limits in unpickled("estimates"):
        assert estimate.summary()
        for name, ends in estimate.conf_int().items():
            assert ends == pytest.approx(limits[name])
    assert unpickled("staffing").p_wait == pytest.approx(1 / 3)
    assert unpickled("derive").params == pytest.approx({"k": 24 / 7, "t": 7 / 6})


def test_every_type_has_a_file():
    saved = {path.stem for path in FOLDER.glob("*.mom")}
    public = {name for name in om.__all__ if hasattr(getattr(om, name), "clone")} - NEWER
    assert public - saved == {"Rolling", "Decayed", "Tumbling", "Grouped", "Family"}
    assert {type(TEMPLATES[name]).__name__ for name in EVENTS} >= public - saved - {"Family"}


@pytest.mark.parametrize("like", [None, om.Tumbling(om.Moments(), period=timedelta(weeks=1))])
def test_saved_weeks_still_begin_on_thursday(like):
    weeks = om.load(FOLDER / "weeks-of-Moments.mom", like)
    weeks.update(1, t=1_740_960_000)  # Monday 3 March 2025
    assert om.loads(om.dumps(weeks)).keys()[-1] == 1_740_960_000 - 4 * 86400
