import io
from datetime import timedelta
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from pytest import approx
from scipy import stats

import online_mom as om
from online_mom.energy import ChangePoint

matplotlib.use("agg")
X = np.random.default_rng(0).gamma(2, 100, 600)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def fed(obj, *columns, **named):
    obj.update_many(*columns, **named)
    return obj


def texts(figure):
    """What a reader sees, from a picture that has really been drawn."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def test_a_density_lies_over_its_histogram():
    (axes,) = om.plot(fed(om.Gamma(), X), [*X, None]).axes
    x, y = axes.lines[0].get_data()
    assert y == approx(stats.gamma.pdf(x, X.mean() ** 2 / X.var(), scale=X.var() / X.mean()))
    heights, edges, _ = axes.patches[0].get_data()
    assert heights @ np.diff(edges) == approx(np.mean(edges[-1] >= X))


def test_counts_get_a_bar_and_a_dot_each():
    counts = [0, 1, 1, 2, 2, 2, 3, 5]
    (axes,) = om.plot(fed(om.Poisson(), counts), counts).axes
    x, y = axes.lines[0].get_data()
    assert y == approx(stats.poisson.pmf(x, 2))
    assert axes.patches[0].get_data().values[:6] * 8 == approx([1, 2, 3, 1, 0, 1])


def test_groups_stand_side_by_side_with_their_intervals():
    figure = om.plot(fed(om.Grouped(om.Moments(order=2)), ["a", "b"] * 300, X))
    for (ends, _), x in zip(
        (bar.T for bar in figure.axes[0].collections[0].get_segments()),
        (X[::2], X[1::2]),
        strict=True,
    ):
        assert ends == approx(stats.t.interval(0.95, 299, x.mean(), stats.sem(x)))
    assert {"a  (n = 300)", "b  (n = 300)"} <= set(texts(figure))


def test_many_groups_are_cut_and_the_title_says_so():
    figure = om.plot(fed(om.Grouped(om.Exponential()), np.arange(600) // 6, X))
    assert "the 40 largest of 100 groups" in figure.get_suptitle()


def test_parameters_over_time_leave_gaps_empty():
    times = np.datetime64("2026-01-01") + np.repeat([0, 1, 3], 200).astype("m8[D]")
    figure = om.plot(fed(om.Tumbling(om.Normal(), timedelta(days=1)), X, t=times))
    a, b, c = X.reshape(3, 200).mean(axis=1)
    assert figure.axes[0].lines[0].get_ydata() == approx([a, b, np.nan, c], nan_ok=True)
    assert len(figure.axes[0].collections[0].get_paths()) == 2
    assert {"mu", "sigma"} <= set(texts(figure))


def test_the_energy_curve_has_its_bins():
    t = np.arange(30.0, 90.0)
    energy = 400 + 12 * np.maximum(t - 65, 0)
    (axes,) = om.plot(fed(ChangePoint(on="T"), {"T": t}, energy)).axes
    assert axes.lines[0].get_xydata() == approx(np.array([[30, 400], [65, 400], [89, 688]]))
    assert np.array(axes.collections[0].get_offsets()) == approx(np.column_stack([t, energy]))


def test_a_line_is_drawn_with_or_without_data():
    y = X + np.sin(X)
    model = fed(om.LinearRegression(), {"x": X}, y)
    for data in None, (X, y):
        x, fitted = om.plot(model, data).axes[0].lines[0].get_data()
        assert fitted == approx(np.polyval(np.polyfit(X, y, 1), x))


@pytest.mark.parametrize("key", [r"$\frac$", "$x^2$", r"\$5 $6", "_hidden", "<script>&"])
def test_keys_and_names_stay_text(key):
    groups = fed(om.Grouped(om.Exponential()), [key] * 600, X)
    assert f"{key}  (n = 600)" in texts(om.plot(groups))
    lines = fed(om.Grouped(om.Tumbling(om.Exponential(), 300)), [key] * 600, X, t=np.arange(600))
    assert key in texts(om.plot(lines))
    assert f"intercept 1, {key} 2" in texts(
        om.plot(fed(om.LinearRegression(), {key: X}, 1 + 2 * X))
    )


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: fed(om.BestFit(), X), "Gamma fit, n = 600"),
        (lambda: fed(om.Rolling(om.Weibull(), size=50), X), "Weibull fit, n = 50"),
        (lambda: fed(om.Bernoulli(), [0, 0, 0]), "probability"),
        (lambda: fed(om.Moments(), X), "kurtosis"),
        (lambda: fed(om.Gamma(), X).estimate(), "shape"),
        (lambda: fed(om.Grouped(om.BestFit()), ["a"] * 600, X), "Gamma shape"),
        (
            lambda: fed(om.LinearRegression(), {k: X ** (k / 4) for k in range(1, 5)}, np.sin(X)),
            "n = 600",
        ),
    ],
)
def test_everything_has_a_picture(make, expected):
    assert expected in texts(om.plot(make()))


def test_what_cannot_be_drawn_says_why():
    with pytest.raises(om.NotEnoughData, match="all equal"):
        om.plot(fed(om.Gamma(), [3, 3]))
    with pytest.raises(om.Error, match="not list"):
        om.plot([1, 2])
    with pytest.raises(om.Error, match="single group"):
        om.plot(fed(om.Grouped(om.Gamma()), ["a"] * 600, X), X)


@pytest.mark.parametrize("x", [np.random.default_rng(0).gamma(2, 80, 5000), [7], [0, 0, 0, 3]])
def test_the_datas_own_histogram(x):
    s = om.LocalMoments()
    s.update_many(x)
    left, right = om.plot(s).axes
    heights, edges, _ = left.patches[0].get_data()
    assert heights * np.diff(edges) == pytest.approx(np.histogram(x, edges)[0] / len(x), abs=0.003)
    assert right.lines[0].get_ydata().max() == max(x)


def test_a_lone_interval_keeps_its_limits_and_savings_show_zero():
    hours = om.Tumbling(om.Exponential(), 3600)
    hours.update_many([1, 2, 3, 4], t=[0, 1, 2, 3])
    (bar,) = om.plot(hours).axes[0].collections[-1].get_segments()
    assert bar[:, 1] == pytest.approx(hours[0].estimate().conf_int()["rate"])
    assert (
        om.plot(om.Estimate("Savings against", {"avoided": 900}, [[1]], 9)).axes[0].get_xlim()[0]
        <= 0
    )
