import copy
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats
from statsmodels.stats.proportion import proportion_confint

import online_mom as om
from tests import data, exact
from tests.families.cases import coverage

pytestmark = pytest.mark.filterwarnings("error")


def fed(family, values, w=None):
    family.update_many(values, w)
    return family


def test_five_values():
    values = [3, 1, 20, 6, 5]
    exponential = fed(om.Exponential(), values)
    assert (exponential.rate, exponential.var) == pytest.approx((1 / 7, 49), rel=1e-15)
    gamma = fed(om.Gamma(), values)
    assert gamma.params == pytest.approx({"shape": 49 / 45.2, "scale": 45.2 / 7}, rel=1e-15)
    assert fed(om.Gamma(), [2, 3, 7]).shape == pytest.approx(24 / 7, rel=1e-15)


def test_beta():
    assert exact.digits(fed(om.Beta(), [0.125, 0.25, 0.5, 0.75]).a, 611 / 472) >= 14
    assert exact.digits(fed(om.Beta(bounds=(8, 16)), [9, 10, 12, 14]).a, 611 / 472) >= 14


def test_served_calls(served):
    gamma = fed(om.Gamma(), served.handle)
    assert gamma.params == pytest.approx({"shape": 0.6630868, "scale": 266.79251}, rel=1e-7)
    lognormal = om.LogNormal.of(gamma.moments)
    assert lognormal.params == pytest.approx({"mu": 4.7158595, "sigma": 0.9589185}, rel=1e-7)
    assert "1.51 times" in om.Exponential.of(gamma.moments).estimate().notes[0]


def test_resampled_calls_beat_the_plain_delta_method(served):
    handle = served[served.queue == "PS"].handle.to_numpy()
    samples = np.random.default_rng(0).choice(handle, (1000, 100))
    assert coverage(om.Gamma, samples, fed(om.Gamma(), handle).params)[0]["shape"] > 0.84


def test_titanic():
    passengers = data.frame("titanic.csv")
    assert fed(om.Bernoulli(), passengers[passengers.Fare >= 100].Survived).p == 39 / 53


@pytest.mark.parametrize(
    ("family", "values", "reason"),
    [
        (om.Beta(), [0, 1, 1], "at a bound"),
        (om.Beta(), [0] + [1] * 9_999, "at a bound"),
        (om.Beta(bounds=(1e6 + 0.1, 1e6 + 0.7)), [1e6 + 0.1] * 2 + [1e6 + 0.7] * 5, "at a bound"),
        (om.NegativeBinomial(), [2, 3, 4], "under-dispersed"),
        (om.NegativeBinomial(), [0, 2], "under-dispersed"),
        (om.NegativeBinomial(r=2), [0, 0], "every count is 0"),
        (om.Exponential(), [0, 0], "every value is 0"),
        (om.LogNormal(mu=5), [1, 2], "too small"),
        (om.Gumbel(loc=5), [1, 2], "no positive scale"),
        (om.Uniform(low=1), [1, 1], "no room"),
        *(
            (family(), [0.7] * 7, "all equal")
            for family in (om.Normal, om.Uniform, om.Gamma, om.Weibull, om.Beta, om.LogNormal)
        ),
    ],
)
def test_impossible_fits_give_their_reason(family, values, reason):
    with pytest.raises(om.InfeasibleMoments, match=reason):
        _ = fed(family, values).params
    assert reason in repr(family)


@pytest.mark.parametrize(
    ("family", "values"),
    [(om.Gamma, [-1, 5]), (om.Poisson, [1, 2.5]), (om.Bernoulli, [0, 0.5, 1]), (om.Beta, [0.5, 2])],
)
def test_a_view_of_data_outside_the_support_is_refused(family, values):
    with pytest.raises(om.InfeasibleMoments, match="support"):
        _ = family.of(fed(om.Moments(), values)).params


def test_a_view_needs_enough_moments():
    with pytest.raises(om.IncompatibleState, match="order 2"):
        om.Gamma.of(om.Moments(1))
    with pytest.raises(om.IncompatibleState, match="order 4"):
        om.Gamma.of(fed(om.Moments(2), [1, 2])).estimate()
    with pytest.raises(om.IncompatibleState, match="Moments"):
        om.Gamma.of([1, 2])
    assert om.Gamma.of(fed(om.Moments(1), [1, 3]), shape=4).scale == 0.5


def test_offset_data_keep_their_digits():
    x = 1e9 + np.random.default_rng(0).gamma(2, 3, 200)
    truth = exact.moments(x)
    ratio = truth["central"][2] / truth["raw"][1] ** 2
    assert exact.digits(fed(om.Gamma(), x).shape, float(1 / ratio)) >= 14
    assert exact.digits(fed(om.LogNormal(), x).sigma, math.sqrt(ratio)) >= 14
    near, far = (fed(om.Uniform(), values).estimate().cov for values in (x - 1e9, x))
    assert far == pytest.approx(near, rel=1e-10)
    assert 0 < fed(om.LogNormal(), x).estimate().std_errors["sigma"] < 0.2 * math.sqrt(ratio)


@pytest.mark.parametrize("shape", [0.08, 0.3, 1, 3.6, 45, 55, 1e4, 1e9])
def test_weibull_shapes(shape):
    with mpmath.workdps(60):
        mean, square = (mpmath.gamma(1 + k / mpmath.mpf(shape)) for k in (1, 2))
        sums = [1, *(Fraction(str(value)) for value in (mean, square))]
    moments = om.Moments.from_power_sums([1000 * s for s in sums])
    assert om.Weibull.of(moments).params == pytest.approx({"shape": shape, "scale": 1}, rel=1e-10)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_errors_follow_the_scale(scale):
    x = np.random.default_rng(0).gamma(2, 3, 100)
    plain, scaled = (fed(om.Gamma(), v).estimate().std_errors for v in (x, x * scale))
    assert scaled["shape"] == pytest.approx(plain["shape"])
    assert scaled["scale"] / scale == pytest.approx(plain["scale"])


def test_counted_weights_are_repeated_events():
    counted = fed(om.Gamma(weights="counts", independent=True), [2, 3, 7], [30, 10, 20]).estimate()
    repeated = fed(om.Gamma(independent=True), np.repeat([2, 3, 7], [30, 10, 20])).estimate()
    assert counted.conf_int()["shape"] == pytest.approx(repeated.conf_int()["shape"])


@pytest.mark.parametrize("successes", [0, 1, 7, 20])
def test_a_proportion_has_wilsons_interval(successes):
    fit = fed(om.Bernoulli(), np.arange(20) < successes).estimate()
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, 19))
    wilson = proportion_confint(successes, 20, alpha, method="wilson")
    assert fit.conf_int()["p"] == pytest.approx(wilson)
    rest = fit.derived(lambda params: 1 - params["p"], "q").conf_int()["q"]
    assert rest == pytest.approx((1 - wilson[1], 1 - wilson[0]))


def test_counts_at_the_edge_keep_an_interval():
    low, high = fed(om.Poisson(), [0] * 20).estimate().conf_int()["rate"]
    assert low == 0 and high > -math.log(0.05) / 20
    low, high = fed(om.Geometric(), [1] * 20).estimate().conf_int()["p"]
    assert 0 < low < 0.05 ** (1 / 20) and high == 1
    assert fed(om.Geometric(), [4, 9]).estimate().conf_int()["p"][0] == 0
    assert fed(om.Geometric(), [4, 9]).estimate_ppf(0.5).conf_int()["ppf(0.5)"][1] == math.inf
    assert fed(om.Poisson(), [0] * 20).estimate_ppf(0.95).conf_int()["ppf(0.95)"] == (0, 1)


def test_notes():
    rng = np.random.default_rng(0)
    note, *_ = fed(om.Uniform(independent=True), [*range(40), 100]).estimate().notes
    assert "excludes observed values" in note and "100" in note
    note, *_ = fed(om.Poisson(), rng.negative_binomial(3, 0.4, 200)).estimate().notes
    assert "too dispersed for a Poisson" in note
    for family in om.Exponential(), om.Normal(sigma=1):
        note, *_ = fed(family, rng.gamma(9, 1, 200)).estimate().notes
        assert "times what the family implies" in note


@pytest.mark.parametrize(
    "make",
    [
        lambda: om.Gamma(shape=-1),
        lambda: om.Gamma(shape="2"),
        lambda: om.Binomial(2.5),
        lambda: om.Beta(bounds=(1, 0)),
        lambda: om.Beta(bounds=(0, math.inf)),
        lambda: om.Beta(bounds=3),
        lambda: om.Normal(weights="heavy"),
        lambda: fed(om.Normal(), [1, 2]).estimate_ppf(95),
        lambda: om.location_posterior(om.Moments(), 0, (0, 1)),
        lambda: om.location_posterior(om.Moments(), 1),
    ],
)
def test_bad_settings(make):
    with pytest.raises(om.Error):
        make()


def test_location_posterior():
    posterior = om.location_posterior(fed(om.Moments(), [57]), noise_std=1, bounds=(50, 60))
    total = integrate.quad(lambda t: math.exp(-((57 - t) ** 2) / 2), 50, 60)[0]
    assert posterior.pdf(55.5) == pytest.approx(math.exp(-(1.5**2) / 2) / total)
    assert posterior.pdf([49.9, 60.1]).tolist() == [0, 0]
    assert posterior.mean() == pytest.approx(56.995562, abs=1e-6)
    unbounded = om.location_posterior(fed(om.Moments(), [1, 2, 3, 6]), 3)
    assert unbounded.stats("mvsk") == pytest.approx((3, 2.25, 0, 0), abs=1e-13)
    assert om.location_posterior(om.Moments(), 1, (50, 60)).pdf(51) == 0.1


@pytest.mark.parametrize(
    ("family", "value"),
    [
        (om.Bernoulli(), 0),
        (om.Bernoulli(), 1),
        (om.Poisson(), 0),
        (om.Geometric(), 1),
        (om.Binomial(5), 0),
        (om.Binomial(5), 5),
    ],
)
def test_counts_at_the_edge_are_certain(family, value):
    fed(family, [value] * 3)
    assert family.sample() == family.ppf(0.01) == family.ppf(0.99) == family.mode == value
    assert [family(value + step) for step in (-1, 0, 1)] == [0, 1, 0]
    assert [family.cdf(value + step) for step in (-1, 0, 1)] == [0, 1, 1]


@pytest.mark.parametrize("family", [om.Normal, om.Exponential, om.Gamma, om.Weibull, om.Poisson])
def test_points_are_read_as_events_are(family):
    g = fed(family(), [1, 2, 9])
    assert math.isnan(g.cdf(None)) and g.cdf(Fraction(2)) == pytest.approx(g.cdf(2.0))
    assert np.isnan(g.cdf(np.ma.masked_array([[1, 2]], [[0, 1]]))).tolist() == [[False, True]]
    assert g(math.inf) == 0 and g.log_pdf([math.inf]) == [-math.inf]
    with pytest.raises(om.InvalidObservation, match="'3' is text"):
        g.cdf("3")
    for percent in 95, [0.5, 95]:
        with pytest.raises(om.Error, match=r"share from 0 to 1.*not 95"):
            g.ppf(percent)


def test_the_far_left_of_a_gumbel_gives_no_warning():
    assert fed(om.Gumbel(), [1e4, 1e4 + 1]).cdf(0) == 0


def test_the_far_right_of_a_weibull_has_no_density():
    g = fed(om.Weibull(), [99.99, 100, 100.01])
    assert g(110.0) == 0 and g([110, 1e300]).tolist() == [0, 0]


@pytest.mark.parametrize("shape", [400, 1000, 10**6])
def test_the_skew_and_kurtosis_of_a_narrow_weibull(shape):
    with mpmath.workdps(60):
        a, b, c, d = (mpmath.gamma(1 + k / mpmath.mpf(shape)) for k in (1, 2, 3, 4))
        skew = (c - 3 * a * b + 2 * a**3) / (b - a * a) ** 1.5
        kurtosis = (d - 4 * a * c + 6 * a * a * b - 3 * a**4) / (b - a * a) ** 2 - 3
    found = om.Weibull()._skew_and_kurtosis(shape, 1.0)
    assert found == pytest.approx((float(skew), float(kurtosis)), rel=1e-4)


def test_a_counted_weight_is_that_many_events_towards_a_fit():
    with pytest.raises(om.InfeasibleMoments, match="all equal"):
        fed(om.Gamma(weights="counts"), [3], [5]).estimate()
    ((best, aic),) = fed(om.BestFit(weights="counts"), [2], [3]).ranking()
    assert (best.rate, aic) == pytest.approx((0.5, 2 + 6 * (1 + math.log(2))))


def test_a_fixed_centre_is_matched_to_the_mean_square_about_it():
    """About 3, the values 2, 4 and 9 have a mean square of 38 / 3."""
    wald, normal = om.InverseGaussian(mu=3), om.Normal(mu=3)
    for family in wald, normal:
        family.update_many([2, 4, 9])
    assert (wald.lam, normal.sigma**2) == pytest.approx((81 / 38, 38 / 3))


@pytest.mark.parametrize("base", [om.Exponential, om.InverseGaussian])
def test_samples_follow_a_subclass_s_own_quantiles(base):
    class Capped(base):
        def ppf(self, q):
            return min(super().ppf(q), 2.0)

    family = Capped(seed=0)
    family.update_many([1, 9])
    for own in family, family + family:
        assert max(own.sample() for _ in range(50)) == 2


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_seeded_copy_goes_on_with_the_same_samples(copied):
    family = fed(om.Normal(seed=0), [1, 9])
    family.sample()
    twin = copied(family)
    assert [family.sample() for _ in range(3)] == [twin.sample() for _ in range(3)]


@pytest.mark.parametrize("ones", range(11))
def test_bernoulli_quantiles_at_the_share_of_noes(ones):
    family = fed(om.Bernoulli(), [1] * ones + [0] * (10 - ones))
    assert [family.ppf(k / 10) for k in range(1, 10)] == [k > 10 - ones for k in range(1, 10)]
    assert family.ppf(1e-30) == (ones == 10)
