from itertools import product

import pytest

import online_mom as om
from tests.catalogue import LEAVES, SCOPES


@pytest.mark.parametrize("scope", [None, *SCOPES])
@pytest.mark.parametrize("leaf", LEAVES)
def test_every_type_in_every_scope(leaf, scope):
    template, *events = LEAVES[leaf]
    om.check_estimator(SCOPES[scope](template) if scope else template, *events)


NESTINGS = [
    *product(SCOPES, repeat=2),
    *product(["period", "decayed", "tumbling", "grouped"], repeat=3),
]


@pytest.mark.parametrize("nesting", NESTINGS, ids="-".join)
@pytest.mark.parametrize("leaf", ["Moments", "LinearRegression"])
def test_every_nesting(leaf, nesting):
    (template,) = LEAVES[leaf]
    if nesting in (("size", "size"), ("period", "size")):
        with pytest.raises(om.Error, match="cannot be merged"):
            SCOPES[nesting[0]](SCOPES["size"](template))
        return
    for scope in reversed(nesting):
        template = SCOPES[scope](template)
    om.check_estimator(template)


def test_the_checks_can_fail():
    class Forgetful(om.Moments):
        def update_many(self, x, w=None):
            super().update_many(x)

    with pytest.raises(AssertionError, match="a batch equals its events"):
        om.check_estimator(Forgetful())


def test_the_checks_see_a_reading_that_changes_the_state():
    class Restless(om.Moments):
        def __repr__(self):
            self.update(None)
            return "Restless()"

    with pytest.raises(AssertionError, match="reading changes nothing"):
        om.check_estimator(Restless())


def test_limits_of_nesting():
    template = om.Moments()
    with pytest.raises(om.Error, match="at most 4 deep"):
        for _ in range(5):
            template = om.Decayed(template, half_life=1)
    with pytest.raises(om.Error, match="at most 3 deep"):
        om.Grouped(om.Grouped(om.Grouped(om.Grouped(om.Moments()))))


def test_users_text_stays_text():
    c = om.LinearRegression()
    c.update_many({"<b>\x1b[31m": [1, 2, 4]}, [1, 2, 3])
    assert "<b>" not in c._repr_html_() and "\x1b" not in repr(c)
