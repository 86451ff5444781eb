"""Prints the correct digits of this library and its peers: python -m benchmarks.accuracy"""

import math

import numpy as np
import pandas as pd
import polars as pl
from river import stats

import online_mom as om
from tests import data, exact
from tests.feeding import WAYS
from tests.hard_cases import cases
from tests.regression.feeding import WAYS as REGRESSION_WAYS


def by_river(x, w):
    var, kurtosis = stats.Var(ddof=0), stats.Kurtosis(bias=True)
    for i, value in enumerate(x.tolist()):
        var.update(value, 1.0 if w is None else w[i])
        kurtosis.update(value)
    return var.get(), kurtosis.get() if w is None else None


def by_numpy(x, w):
    deviations = x - np.average(x, weights=w)
    var = np.average(deviations**2, weights=w)
    return var, np.average(deviations**4, weights=w) / var**2 - 3


def by_pandas(x, w):
    if w is not None:
        return None, None
    n, series = len(x), pd.Series(x)
    return series.var(ddof=0), (float(series.kurt()) * (n - 2) * (n - 3) / (n - 1) - 6) / (n + 1)


def by_polars(x, w):
    return (pl.Series(x).var(ddof=0), pl.Series(x).kurtosis()) if w is None else (None, None)


PEERS = {"river": by_river, "numpy": by_numpy, "pandas": by_pandas, "polars": by_polars}


def digits(got, truth):
    return "–" if got is None else f"{math.floor(exact.digits(float(got), truth) * 10) / 10:g}"


def table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(row), "|")
    print()


def worst(values, truth):
    return digits(min(values, key=lambda value: exact.digits(value, truth)), truth)


def hard_cases():
    for name, (x, w) in cases().items():
        truth = exact.moments(x, w)
        ours = [feed(om.Moments(), x, w) for feed in WAYS]
        own = [worst([getattr(m, k) for m in ours], truth[k]) for k in ("var", "kurtosis")]
        others = [
            map(digits, peer(x, w), (truth["var"], truth["kurtosis"])) for peer in PEERS.values()
        ]
        yield [name, *map(" / ".join, [own, *others])]


def nist_univariate():
    for name in data.NIST_UNIVARIATE:
        x, _, deviation = data.nist_univariate(name)
        ours = [feed(om.Moments(2), x).sample_var for feed in WAYS]
        theirs = [peer(x, None)[0] * len(x) / (len(x) - 1) for peer in PEERS.values()]
        allowed = exact.moments(x)["sample_var"]
        yield [name, *(worst(np.sqrt(v), deviation) for v in ([allowed], ours, *zip(theirs)))]


def nist_regression():
    for name in data.NIST_REGRESSION:
        columns, y, certified, _ = data.nist_regression(name)
        intercept = "intercept" in certified
        design = np.column_stack([np.ones(len(y))] * intercept + list(columns.values()))
        q, r = np.linalg.qr(design)
        ours = [feed(om.LinearRegression(intercept), columns, y).params for feed in REGRESSION_WAYS]
        fits = [
            [[params[k] for k in certified] for params in ours],
            [np.linalg.lstsq(design, y)[0]],
            [np.linalg.solve(r, q.T @ y)],
        ]
        yield [name, *(least_digits(each, certified) for each in fits)]


def least_digits(fits, certified):
    pairs = [
        (got, value)
        for fit in fits
        for got, (value, _) in zip(fit, certified.values(), strict=True)
    ]
    return digits(*min(pairs, key=lambda pair: exact.digits(*pair)))


if __name__ == "__main__":
    table(["Variance / kurtosis", "online_mom", *PEERS], hard_cases())
    if (data.FOLDER / "nist").exists():
        table(
            ["Standard deviation", "Exact on the doubles", "online_mom", *PEERS], nist_univariate()
        )
        table(["Worst coefficient", "online_mom", "numpy `lstsq`", "numpy QR"], nist_regression())
    else:
        print(f"The NIST sets are not in {data.FOLDER / 'nist'}: set ONLINE_MOM_DATA.")
