"""Indicators that are collinear, or that the model has never seen."""

import math
from itertools import permutations

import pytest
from river import preprocessing

import online_mom as om


@pytest.mark.parametrize("names", ["".join(order) for order in permutations("abc")])
@pytest.mark.parametrize("settings", [{}, {"robust": True}, {"intercept": False}])
def test_an_unseen_label(names, settings):
    def fitted(labels):
        encoder, model = preprocessing.OneHotEncoder(), om.LinearRegression(**settings)
        for i in range(30):
            (encoder | model).learn_one({"g": labels[i % 3]}, (10, 20, 60)[i % 3] + (-1) ** i)
        return encoder.transform_one, model

    (encode, model), (_, reference) = fitted(names), fitted("xyz")
    unseen = encode({"g": "new"})
    assert model.predict_one(unseen) == pytest.approx(reference.predict_one({"g_new": 1}))
    assert model.predict_interval(unseen) == (-math.inf, math.inf)
    low, high = model.predict_interval(encode({"g": names[2]}))
    assert 55 < low < 60 < high < 65


@pytest.mark.parametrize("settings", [{}, {"robust": True}, {"l2": 1e-12}])
def test_a_constant_that_dummies_imply(settings):
    model = om.LinearRegression(intercept=False, **settings)
    model.learn_many({"am": [1, 1, 0, 0], "pm": [0, 0, 1, 1]}, [99, 101, 99, 101])
    estimate = model.estimate()
    assert (estimate.r2, estimate.f_stat) == pytest.approx((0, 0), abs=1e-7)
    assert estimate.f_pvalue == pytest.approx(1)
