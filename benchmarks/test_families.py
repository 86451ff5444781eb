import pytest
from river import proba, stats
from scipy import stats as scipy_stats

import online_mom as om
from benchmarks.loops import EVENTS, loop
from online_mom.families import numeric
from tests.families.cases import CASES

CLOSED_FORMS = [case for case in CASES if case.family is not om.Weibull]
CONTINUOUS = [case for case in CASES if hasattr(case.truth.dist, "fit")]


def events(case):
    return case.draw(EVENTS).tolist()


@pytest.mark.parametrize("case", CASES, ids=str)
def test_update(race, case):
    ours, peer = (loop("m.update(x)", events(case), m=m) for m in (case.new(), proba.Gaussian()))
    race("`update`, each family", ours, {"river `Gaussian`": peer}, per=EVENTS)


@pytest.mark.parametrize("case", CLOSED_FORMS, ids=str)
def test_update_and_params(race, case):
    values = events(case)
    ours = loop("m.update(x); m.params", values, m=case.fed(values))
    peer = loop("m.update(x); m.get()", values, m=stats.Var())
    race("`update` and `params`, each but `Weibull`", ours, {"river `Var`": peer}, per=EVENTS)


READINGS = {"the density": "m(x)", "`sf`": "m.sf(x)", "`sample`": "m.sample()"}


def kind_of(case, reading):
    """Whether a special function, or an iteration, stands between the sums and the reading."""
    special = {"Weibull"}
    if reading != "the density":
        special |= {"Gamma", "Beta", "InverseGaussian", "Poisson", "Binomial", "NegativeBinomial"}
    kind = "closed forms" if str(case) not in special else "the other families"
    return "`Normal`" if case.family is om.Normal else kind


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_update_and_read(race, case, reading):
    values, step = events(case)[:2000], f"m.update(x); {READINGS[reading]}"
    ours = loop(step, values, m=case.fed(values))
    peers = {
        "river `Gaussian`": loop(step.replace("m.sf", "1 - m.cdf"), values, m=proba.Gaussian())
    }
    race(f"`update` and {reading}, {kind_of(case, reading)}", ours, peers, per=len(values))


def scipy_fit(family, x, **fixed):
    return {'scipy `fit(method="MM")`': lambda: family.fit(x, method="MM", **fixed)}


@pytest.mark.parametrize("case", CONTINUOUS, ids=str)
def test_fit(race, case):
    x, family = case.draw(100_000), case.truth.dist
    fixed = {"floc": 0} if family.a == 0 and case.family is not om.Uniform else {}
    fixed |= {"fscale": 1} if case.family is om.Beta else {}
    peer = scipy_fit(family, x, **fixed)
    race("Feed 1e5 and fit, each continuous family", lambda: case.fed(x).params, peer)


@pytest.mark.parametrize(
    ("name", "shapes", "fixed"),
    [
        ("gamma", (2,), {"loc": 0}),
        ("genlogistic", (0.5,), {}),
        ("beta", (2, 5), {}),
        ("rayleigh", (), {}),
    ],
)
def test_from_scipy(race, name, shapes, fixed):
    family = getattr(scipy_stats, name)
    x = family.rvs(*shapes, size=100_000, random_state=0)

    def ours():
        numeric._make.cache_clear()  # so that the class is made, and the search is cold, each time
        fit = om.from_scipy(family, **fixed)()
        fit.update_many(x)
        return fit.params

    peer = scipy_fit(family, x, **{f"f{key}": value for key, value in fixed.items()})
    race("The same by `from_scipy`, four laws", ours, peer)
