"""Real data sets, read in place from a folder beside the checkout. Tests skip without them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(os.getenv("ONLINE_MOM_DATA", Path(__file__).parents[2] / "shared" / "data"))


def path(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"the real data set {name} is not in {FOLDER}")
    return FOLDER / name


def frame(name, **options):
    return pd.read_csv(path(name), **options)


def nist(name):
    """The header lines of a NIST reference set, which hold its certified values, and its data."""
    lines = path(f"nist/{name}.dat").read_text().splitlines()
    return lines[:60], np.loadtxt(lines[60:])
