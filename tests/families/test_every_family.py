"""One suite for all sixteen families."""

import copy
import math
import pickle
from types import MethodDescriptorType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import bandit, proba, utils
from scipy import stats

import online_mom as om
from tests.families.cases import CASES, coverage

pytestmark = [pytest.mark.parametrize("case", CASES, ids=str), pytest.mark.filterwarnings("error")]


def is_counts(case):
    return isinstance(case.truth.dist, stats.rv_discrete)


def exact(case, **fixed):
    """A family on weighted points that have just the true mean and variance."""
    family, truth = case.new(**fixed), case.truth
    if is_counts(case):
        points = np.arange(truth.support()[0], min(truth.support()[1], 300) + 1)
        family.update_many(points, truth.pmf(points))
    else:
        family.update_many(truth.mean() + truth.std() * np.array([-0.8, 1.25]), [1.25, 0.8])
    return family


def test_recovers_its_parameters_from_exact_moments(case):
    assert exact(case).params == pytest.approx(case.params, rel=1e-10)


def test_either_parameter_can_be_fixed(case):
    if len(case.params) == 1:
        with pytest.raises(TypeError):
            case.new(**case.params)
        return
    for name, value in case.params.items():
        family = exact(case, **{name: value})
        assert family.params == pytest.approx(case.params, rel=1e-10)
        assert getattr(family, name) == value == getattr(family.clone(), name)
        assert pickle.loads(pickle.dumps(family)).params == family.params
        fit = case.fed(case.draw(500), **{name: value}).estimate()
        assert {k for k, error in fit.std_errors.items() if error == 0} == {name}
        assert fit.conf_int()[name] == (value, value)
        with pytest.raises(om.IncompatibleState, match=name):
            family + case.new()
        with pytest.raises(om.Error, match=name):
            case.new(**{name: math.nan})
    with pytest.raises(om.Error, match="nothing to estimate"):
        case.new(**case.params)


def test_the_distribution_has_the_moments_of_the_sample(case):
    x = case.draw(200)
    family = case.fed(x)
    mean, var = family.distribution.stats()
    assert (family.mean, family.var) == pytest.approx((mean, var), rel=1e-11)
    assert mean == pytest.approx(x.mean(), rel=1e-11)
    assert len(case.params) == 1 or var == pytest.approx(x.var(), rel=1e-11)


def test_density_cdf_and_quantiles_are_scipys(case):
    family, truth = exact(case), case.truth
    density = truth.pmf if is_counts(case) else truth.pdf
    points = [*truth.ppf([0.01, 0.3, 0.8, 0.999]).tolist(), -1.5, 0, 1, 2.5, math.nan]
    with np.errstate(all="ignore"):
        pairs = [(family, density), (family.cdf, truth.cdf), (family.sf, truth.sf)]
        for ours, theirs in [*pairs, (lambda x: np.exp(family.log_pdf(x)), density)]:
            expected = pytest.approx(theirs(points), rel=1e-8, abs=1e-300, nan_ok=True)
            assert [ours(x) for x in points] == expected
            assert ours(np.array(points)) == expected
    assert (family(math.inf), family.cdf(math.inf), family.sf(math.inf)) == (0, 1, 0)
    levels = [0.001, 0.41, 0.95, math.nan]
    expected = pytest.approx(truth.ppf(levels), rel=1e-8, nan_ok=True)
    assert [family.ppf(q) for q in levels] == expected
    grid = truth.ppf(np.linspace(0.001, 0.999, 500))
    assert family(family.mode) >= density(grid).max() * (1 - 1e-9)


def test_the_formulas_for_its_shape(case):
    family, params, q = case.new(), case.params.values(), np.array([0.001, 0.3, 0.8, 0.999])
    assert family._skew_and_kurtosis(*params) == pytest.approx(case.truth.stats("sk"), abs=1e-10)
    assert tuple(family._fitted_range([*params])) == case.truth.support()
    assert np.corrcoef(family._shape_quantiles(q, *params), case.truth.ppf(q))[0, 1] > 1 - 1e-12


def test_samples_follow_the_fit_and_the_seed(case):
    family, again = exact(case, seed=1), exact(case, seed=1)
    draws = [family.sample() for _ in range(300)]
    assert draws[:5] == [again.sample() for _ in range(5)]
    assert abs(np.mean(draws) - case.truth.mean()) < 4 * case.truth.std() / 300**0.5
    assert is_counts(case) or stats.kstest(draws, case.truth.cdf).pvalue > 0.01
    assert type(draws[0]) is (int if is_counts(case) else float)


def test_is_a_river_distribution(case):
    kind = proba.base.DiscreteDistribution if is_counts(case) else proba.base.ContinuousDistribution
    assert isinstance(case.new(), kind)
    assert type(case.family.update) is MethodDescriptorType
    x = case.draw(150).tolist()
    window = utils.Rolling(case.family, 100, **case.new()._get_params())
    for value in x:
        window.update(value)
    assert window.n_samples == 100
    assert window.params == pytest.approx(case.fed(x[50:]).params, rel=1e-9)
    policy = bandit.ThompsonSampling(case.new(), seed=0).clone()
    for i, value in enumerate(x):
        policy.update(i % 2, value)
    assert policy.pull([0, 1]) in (0, 1)


def test_keeps_the_contract(case):
    om.check_estimator(case.new(), case.draw(200))


@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, 120), max_size=4), shuffle=st.randoms())
def test_shards_merge_in_any_order(case, cuts, shuffle):
    x = np.sort(case.draw(120))
    shards = [case.fed(part) for part in np.split(x, sorted(cuts))]
    shuffle.shuffle(shards)
    assert om.merge(shards).params == pytest.approx(case.fed(x).params, rel=1e-12)


def test_values_outside_the_support_are_refused(case):
    family = case.fed(case.draw(50))
    before, (low, high) = om.dumps(family), case.truth.support()
    bad = [math.inf, "3", *[0.5] * is_counts(case)]
    if case.family is not om.Uniform:
        bad += [end for end in (low - 1, high + 1) if math.isfinite(end)]
    for value in bad:
        with pytest.raises(om.InvalidObservation):
            family.update(value)
        with pytest.raises(om.InvalidObservation, match="position 1"):
            family.update_many([1, value])
    assert om.dumps(family) == before


def test_too_little_data_is_said(case):
    family = case.new()
    for _ in case.params:
        for read in (lambda: family.params), (lambda: family.cdf(1.0)), family.estimate:
            with pytest.raises(om.NotEnoughData):
                read()
        assert str(case) in repr(family)
        family.update(1)


def test_a_view_is_live(case):
    x, m = case.draw(80), om.Moments(2 * len(case.params))
    view = case.family.of(m, *case.settings)
    m.update_many(x)
    assert view.params == pytest.approx(case.fed(x).params, rel=1e-13)
    assert view.estimate().std_errors == pytest.approx(case.fed(x).estimate().std_errors)
    assert copy.deepcopy(view).params == pickle.loads(pickle.dumps(view)).params == view.params
    view.update(1)
    assert m.n == view.moments.n == 81


def test_tables_equal_single_fits(case):
    samples = [[None], *(case.draw(n, seed=n) for n in (1, 40, 300)), [1, 1, 1]]
    groups = om.Grouped(case.new())
    for i, x in enumerate(samples):
        groups.update_many([i] * len(x), x)
    for row, x in zip(groups.to_frame().to_dict("records"), samples, strict=True):
        params, errors = ({k: row[k + end] for k in case.params} for end in ("", "_se"))
        try:
            estimate = case.fed(x).estimate()
        except om.NoFit as error:
            assert row["status"] == str(error)
            assert np.isnan([*params.values(), *errors.values()]).all()
        else:
            assert row["status"] == "ok"
            assert params == pytest.approx(estimate.params, rel=1e-13)
            assert errors == pytest.approx(estimate.std_errors)
    for name in (*case.params, "mean", "var"):
        column = om.Rolling(case.new(), size=300).trace([None, *samples[3]], name)
        assert np.isnan(column[0])
        assert column[-1] == pytest.approx(getattr(case.fed(samples[3]), name), rel=1e-12)


def test_errors_match_the_spread_of_simulated_fits(case):
    fits = [list(case.fed(x).params.values()) for x in case.draw((1000, 1000))]
    cov = case.fed(case.draw(200_000, seed=1)).estimate().cov * 200
    scale = np.sqrt(np.outer(cov.diagonal(), cov.diagonal()))
    assert np.abs((np.cov(np.transpose(fits)) - cov) / scale).max() < 0.2


@pytest.mark.parametrize(("n", "low", "high"), [(30, 0.92, 1.0), (1000, 0.93, 0.98)])
def test_intervals_cover(case, n, low, high):
    """A quick version of benchmarks/coverage.py, with room for its own sampling error."""
    shares, fitted = coverage(case.new, case.draw((500, n)), case.params)
    noise = math.sqrt(0.05 * 0.95 / fitted)
    assert all(low - noise <= share <= high for share in shares.values()), shares


def test_a_percentile_has_an_interval(case):
    family = case.fed(case.draw(400))
    fit = pickle.loads(pickle.dumps(family.estimate_ppf(0.95)))
    (low, high), value = fit.conf_int(0.999)["ppf(0.95)"], fit.params["ppf(0.95)"]
    assert value == pytest.approx(family.ppf(0.95))
    assert low <= min(value, case.truth.ppf(0.95)) <= max(value, case.truth.ppf(0.95)) <= high
    assert high - low < 3 * case.truth.std()


def test_a_true_model_gets_no_note(case):
    notes = case.fed(case.draw(2000)).estimate().notes
    assert not [note for note in notes if "excludes" not in note or case.family is not om.Uniform]
    assert "too few events" in case.fed(case.draw(25)).estimate().notes[0]
