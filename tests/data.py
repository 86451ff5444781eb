"""Real data sets, read in place from a folder beside the checkout. Without them a test skips, or in
CI fails.
"""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(os.getenv("ONLINE_MOM_DATA", Path(__file__).parents[2] / "shared" / "data"))


def path(name):
    if not (FOLDER / name).exists():
        stop = pytest.fail if os.getenv("CI") else pytest.skip
        stop(f"the real data set {name} is not in {FOLDER}")
    return FOLDER / name


def frame(name, **options):
    return pd.read_csv(path(name), **options)


def nist(name):
    """The header of a NIST reference set, which hold its certified values, and its data."""
    lines = path(f"nist/{name}.dat").read_text().splitlines()
    return "\n".join(lines[:60]), np.loadtxt(lines[60:])


NIST_UNIVARIATE = ["Lew", "Lottery", "Mavro", "Michelso", "PiDigits"]
NIST_UNIVARIATE += [f"NumAcc{k}" for k in range(1, 5)]
NIST_REGRESSION = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST_REGRESSION += [f"Wampler{k}" for k in range(1, 6)]


def nist_univariate(name):
    """The values, and their certified mean and standard deviation."""
    header, x = nist(name)
    mean, deviation = re.findall(r"\b(?:ybar|s): +(-?[\d.]+)", header)
    return x, float(mean), float(deviation)


def nist_regression(name):
    """The features, the target, each coefficient's certified value and error, and the header."""
    header, table = nist(name)
    certified = {
        int(k) or "intercept": (float(value), float(error))
        for k, value, error in re.findall(r"^ +B(\d+) +([-\d]\S+) +(\d\S+)", header, re.MULTILINE)
    }
    slopes = [k for k in certified if k != "intercept"]
    columns = {k: table[:, k] if name == "Longley" else table[:, 1] ** k for k in slopes}
    return columns, table[:, 0], certified, header
