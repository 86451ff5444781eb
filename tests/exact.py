"""Statistics of doubles in exact arithmetic, to test against."""

import math
from fractions import Fraction


def moments(values, weights=None, order=4):
    """mean, var, sample_var, skew and kurtosis, and `central`, a list of Fractions by order."""
    xs, x_unit = _integers(values)
    ws, _ = _integers([1] * len(xs) if weights is None else weights)
    total = sum(ws)
    raw, terms = [], ws
    for k in range(max(order, 2) + 1):
        raw.append(Fraction(sum(terms), total * x_unit**k))
        terms = [term * x for term, x in zip(terms, xs, strict=True)]
    central = [
        sum(math.comb(k, j) * raw[j] * (-raw[1]) ** (k - j) for j in range(k + 1))
        for k in range(len(raw))
    ]
    var, pairs = central[2], total**2 - sum(w * w for w in ws)
    result = {"mean": float(raw[1]), "var": float(var), "raw": raw, "central": central}
    result["sample_var"] = float(var * total**2 / pairs) if pairs else math.nan
    if order >= 4:
        size = math.sqrt(central[3] ** 2 / var**3) if var else math.nan
        result["skew"] = -size if central[3] < 0 else size
        result["kurtosis"] = float(central[4] / var**2 - 3) if var else math.nan
    return result


def _integers(values):
    ratios = [float(value).as_integer_ratio() for value in values]
    unit = max(denominator for _, denominator in ratios)
    return [numerator * (unit // denominator) for numerator, denominator in ratios], unit


def digits(got, expected):
    """How many significant digits are right, from 0 to 16."""
    if got == expected:
        return 16.0
    error = abs(got - expected) / abs(expected) if expected else math.inf
    return max(0.0, min(16.0, -math.log10(error))) if math.isfinite(error) else 0.0
