"""What river's users expect, beyond its own checks."""

import math

import numpy as np
import pytest
from river import bandit, preprocessing, utils

import online_mom as om
from online_mom.callcenter import Patience
from online_mom.energy import ChangePoint


def test_mutate():
    changed, made = om.LinearRegression(), om.LinearRegression(l2=7)
    window = om.Rolling(om.LinearRegression(), size=5)
    for model in changed, made, window:
        model.learn_many({"a": [1, 2, 4]}, [1, 3, 4])
        model.predict_one({"a": 9})
    changed.mutate({"l2": 7})
    window.mutate({"template": {"l2": 7}})
    expected = 8 / 3 + (9 - 7 / 3) * (13 / 3) / (14 / 3 + 7)
    for model in changed, made, window:
        assert model.predict_one({"a": 9}) == pytest.approx(expected)


def test_a_scope_in_a_parameter_grid():
    pipeline = preprocessing.StandardScaler() | om.Rolling(om.LinearRegression(), size=5)
    models = utils.expand_param_grid(pipeline, {"Rolling": {"size": [10, 20]}})
    assert [model["Rolling"].size for model in models] == [10, 20]


@pytest.mark.parametrize("family", [om.Normal, om.Gamma, om.LogNormal, om.Exponential])
def test_a_bandit_bears_tied_rewards(family):
    policy, pulls = bandit.ThompsonSampling(reward_obj=family(seed=1), burn_in=3, seed=1), []
    for _ in range(300):
        pulls.append(policy.pull([0, 1]))
        policy.update(pulls[-1], (1.0, 5.0)[pulls[-1]])
    assert np.mean(pulls) > 0.7 and policy.ranking[0] == 1


@pytest.mark.parametrize(
    "model", [om.Moments(), om.Gamma(), om.BestFit(), om.Rolling(om.BestFit(), size=3)], ids=repr
)
def test_stat_refuses_an_unknown_reading(model):
    with pytest.raises(om.Error, match="shap_e"):
        om.Stat(model, "shap_e")


ODD = [None, "text", b"x", -1, 2.5, math.nan, 1j, [], [[1]], {}, {"a": "b"}, object(), len]
HOOKS = ("from_moments", "given_", "to_mo", "to_scipy")  # which only the library calls
MODELS = [
    om.Moments,
    om.CrossMoments,
    om.Gamma,
    om.Poisson,
    om.BestFit,
    om.LinearRegression,
    ChangePoint,
    Patience,
    om.MomentDrift,
    lambda: om.Rolling(om.Moments(), size=3),
    lambda: om.Decayed(om.LinearRegression(), 3),
    lambda: om.Tumbling(om.Gamma(), 3),
    lambda: om.Grouped(om.Gamma()),
    lambda: om.Stat(om.Gamma(), "shape"),
    lambda: om.TailScorer(om.Normal()),
]


def misuses(function):
    """The errors other than ours that odd arguments raise. Python's own on their number is fine."""
    for arguments in [(a,) for a in ODD] + [(a, b) for a in ODD for b in (1, a)]:
        try:
            function(*arguments)
        except (om.Error, OSError):
            pass
        except Exception as error:
            if "positional argument" not in str(error) and "takes " not in str(error):
                yield f"{function.__name__}{arguments}: {error!r}"
                return


@pytest.mark.parametrize("make", MODELS)
def test_misuse_of_a_method_is_our_error(make):
    model = make()
    names = [
        name
        for name in dir(model)
        if not name.startswith(("_", *HOOKS)) and callable(getattr(type(model), name, None))
    ]
    assert [problem for name in names for problem in misuses(getattr(make(), name))] == []


def test_misuse_of_a_function_is_our_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = [
        getattr(om, name)
        for name in om.__all__
        if name not in ("check_estimator", "Estimate", "load")
    ]
    assert [problem for each in public for problem in misuses(each)] == []
