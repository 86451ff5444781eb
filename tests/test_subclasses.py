import copy
import inspect
import math
import pickle
import pickletools
from pkgutil import resolve_name

import pytest

import online_mom as om
from online_mom import callcenter, energy
from tests.catalogue import LEAVES, SCOPES


class Logs(om.Moments):
    def update(self, x, w=1.0):
        super().update(math.log(x), w)


class Floored(om.LinearRegression):
    def predict_one(self, x):
        return max(super().predict_one(x), 0.0)


class Labelled(om.Gamma):
    __slots__ = ("site",)

    def __init__(self, unit="s"):
        super().__init__()
        self.unit, self._seen = unit, []


@pytest.mark.parametrize("scope", SCOPES)
def test_a_scope_refuses_an_update_that_it_would_pass_over(scope):
    with pytest.raises(om.Error, match="Logs has its own update"):
        SCOPES[scope](Logs())
    with pytest.raises(om.Error, match="Logs has its own update"):
        om.aggregate({"x": [100]}, Logs(), x="x")


def test_components_honour_an_own_update():
    stat = om.Stat(Logs(), "mean")
    stat.update(100)
    assert stat.get() == math.log(100)


@pytest.mark.parametrize("scope", ["size", "decayed"])
def test_a_scope_honours_an_own_prediction(scope):
    model = SCOPES[scope](Floored())
    model.learn_many({"a": [1, 2, 3]}, [1, 2, 3])
    assert (model.predict_one({"a": -5}), model.predict_one({"a": 5})) == pytest.approx((0, 5))


@pytest.mark.parametrize("through", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_attributes_survive(through):
    g = Labelled("min")
    g.update_many([2, 3, 7])
    g.site, g.note = "north", {"checked": True}
    g._seen.append(1)
    other = through(g)
    assert (other.unit, other.site, other.note, other._seen) == ("min", "north", g.note, [1])
    assert other.params == g.params


class Forwarding:
    def __init__(self, *values, label="a", **settings):
        super().__init__(*values, **settings)
        self.label = label


class TaggedGamma(Forwarding, om.Gamma):
    pass


class TaggedLocal(Forwarding, om.LocalMoments):
    pass


class TaggedDecayed(Forwarding, om.Decayed):
    pass


class SitedGamma(TaggedGamma):
    def __init__(self, site="north", **settings):
        super().__init__(**settings)
        self.site = site


class Erlang(om.Gamma):
    def __init__(self, **settings):
        super().__init__(shape=2, **settings)


class SlimMoments(om.Moments):
    __slots__ = ()

    def __init__(self, **settings):
        super().__init__(**settings)


@pytest.mark.parametrize(
    ("own", "plain"),
    [
        (TaggedGamma(match="logs", label="b"), om.Gamma(match="logs")),
        (TaggedGamma(3, weights="counts"), om.Gamma(3, weights="counts")),
        (SitedGamma("south", label="b", match="logs", seed=1), om.Gamma(match="logs", seed=1)),
        (Erlang(independent=True), om.Gamma(shape=2, independent=True)),
        (SlimMoments(order=3, weights="counts"), om.Moments(3, weights="counts")),
        (TaggedLocal(8), om.LocalMoments(8)),
        (TaggedDecayed(om.Normal(), half_life=5), om.Decayed(om.Normal(), half_life=5)),
    ],
)
def test_settings_that_a_subclass_passes_on_are_kept(own, plain):
    x, group = [1 + i * i % 47 for i in range(100)], om.Grouped(own)
    group.update_many(["a"] * len(x), x)
    fresh = [own.clone(), pickle.loads(pickle.dumps(own)), own.clone().clone()]
    for each in plain, *fresh:
        each.update_many(x)
    for each in group["a"], *fresh, om.loads(om.dumps(fresh[0]), like=own):
        assert each._values() == pytest.approx(plain._values(), rel=1e-12)
        assert all(
            each._setting(name) == own._setting(name) for name in {*own._inherited} - {"template"}
        )


def test_settings_that_are_passed_on_must_agree_for_a_merge():
    assert (TaggedLocal() + TaggedLocal(bins=64)).bins == 64
    assert TaggedGamma().clone({"match": "logs"}).match == "logs"
    with pytest.raises(om.IncompatibleState, match="bins differs"):
        TaggedLocal() + TaggedLocal(bins=16)


def test_a_setting_for_a_users_own_base_need_be_no_plain_value():
    own = SitedGamma(label=math.log)
    assert pickle.loads(pickle.dumps(own + own)).label is own.clone().label is math.log


def test_older_files_do_not_record_the_settings_that_were_passed_on(monkeypatch):
    old = TaggedLocal(bins=16)
    old.update_many([3, 1, 20])
    with monkeypatch.context() as earlier:
        earlier.setattr(TaggedLocal, "_inherited", {})
        old._forwarded = None
        saved = om.dumps(old)
    assert om.loads(saved, like=TaggedLocal(bins=16)).median == 3


@pytest.mark.parametrize("made", [copy.copy, lambda g: g + g, lambda g: om.merge([g])])
def test_a_merge_draws_samples_apart_from_its_parts(made):
    first, second = om.Gamma(seed=1), om.Gamma(seed=1)
    for g in first, second:
        g.update_many([1, 2, 5])
    made(first).sample()
    assert first.sample() == second.sample()


def test_a_new_setting_takes_its_default_in_older_files():
    def version(**defaults):
        if defaults:

            class Mine(om.Moments):
                def __init__(self, unit="s"):
                    super().__init__()
                    self.unit = unit
        else:

            class Mine(om.Moments):
                def __init__(self):
                    super().__init__()

        return Mine

    old = om.Grouped(version()())
    old.update("a", 3)
    assert om.loads(om.dumps(old), like=om.Grouped(version(unit="s")()))["a"].mean == 3
    with pytest.raises(om.IncompatibleState, match="unit differs"):
        om.loads(om.dumps(old), like=om.Grouped(version(unit="s")("min")))


@pytest.mark.parametrize("leaf", LEAVES)
def test_pickles_name_only_public_paths(leaf):
    saved = pickle.dumps(om.Rolling(LEAVES[leaf][0], size=5), 4)
    words = [word for _, word, _ in pickletools.genops(saved) if isinstance(word, str)]
    ours = [word for word in words if word.startswith("online_mom")]
    assert ours and all(
        word.split(":")[1] in resolve_name(word.split(":")[0]).__all__ for word in ours
    )


PUBLIC = [getattr(module, name) for module in (om, callcenter, energy) for name in module.__all__]


@pytest.mark.parametrize(
    "cls", [c for c in PUBLIC if hasattr(c, "clone")], ids=lambda c: c.__name__
)
def test_every_method_shows_its_parameters(cls):
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        if not name.startswith("_") and not getattr(method, "__module__", "").startswith("river"):
            parameters = inspect.signature(method).parameters
            assert "..." not in str(inspect.signature(method)).replace(", ...]", "")
            if name.startswith(("update", "learn", "score", "trace")):
                assert parameters.keys() & {"x", "X", "wait"}


@pytest.mark.parametrize("error", [om.NotEnoughData, om.InfeasibleMoments, om.PrecisionLost])
def test_no_fit_has_one_base(error):
    assert issubclass(error, om.NoFit)


def test_predict_many_honours_an_own_prediction():
    class Floored(om.LinearRegression):
        def predict_one(self, x):
            return max(super().predict_one(x), 0.0)

    model = Floored()
    model.learn_many({"a": [1, 2, 3]}, [1, 2, 3])
    assert list(model.predict_many({"a": [-5, 5]})) == [0, 5]
