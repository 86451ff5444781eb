from itertools import product

import pytest

import online_mom as om
from tests.catalogue import LEAVES, SCOPES


def scopes_for(index, leaf):
    """Families share their code for scopes, so all but the gammas take turns with them."""
    if leaf in ("Gamma", "Gamma of logs", "Gamma view") or not isinstance(
        LEAVES[leaf][0], om.Family
    ):
        return list(SCOPES)
    return [list(SCOPES)[index % len(SCOPES)]]


@pytest.mark.parametrize(
    ("leaf", "scope"),
    [(leaf, scope) for i, leaf in enumerate(LEAVES) for scope in (None, *scopes_for(i, leaf))],
)
def test_every_type_alone_and_in_scopes(leaf, scope):
    template, *events = LEAVES[leaf]
    om.check_estimator(SCOPES[scope](template) if scope else template, *events)


NESTINGS = [
    *product(["Moments", "LinearRegression"], product(SCOPES, repeat=2)),
    *product(["Moments"], product(["period", "decayed", "tumbling", "grouped"], repeat=3)),
]


@pytest.mark.parametrize(("leaf", "nesting"), NESTINGS, ids=str)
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
