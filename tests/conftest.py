import gc
import random

import numpy as np
import pytest
from hypothesis import settings

from tests import data

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or every full collection would search all the libraries that the tests have imported."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def seeded():
    """river's checks draw from the global generators."""
    random.seed(0)
    np.random.seed(0)


@pytest.fixture(scope="session")
def served():
    """The bank's calls that an agent handled."""
    calls = data.frame("bank_calls.csv", parse_dates=["arrived"])
    return calls[(calls.outcome == "AGENT") & (calls.handle > 0)]


@pytest.fixture(scope="session")
def building():
    return data.frame("building_daily.csv", parse_dates=["date"])


@pytest.fixture(scope="session")
def baseline(building):
    """The building's year before its retrofit."""
    return building[building.date < "2013-03-01"]
