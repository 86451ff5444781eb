"""`LocalMoments` beside the quantile sketches, and fits to logarithms."""

import datasketches
import fastdigest
import numpy as np
import pytest
from river import proba, stats

import online_mom as om
from benchmarks.loops import EVENTS, loop
from tests.dependent import fed


def test_update(race):
    peers = {
        "fastdigest": fastdigest.TDigest(),
        "datasketches KLL": datasketches.kll_doubles_sketch(),
        "datasketches t-digest": datasketches.tdigest_double(),
        "river `Quantile`": stats.Quantile(),
    }
    jobs = {name: loop("m.update(x)", m=peer) for name, peer in peers.items()}
    race("`LocalMoments.update`", loop("m.update(x)", m=om.LocalMoments()), jobs, per=EVENTS)


@pytest.mark.parametrize("size", [1000, 10**7])
def test_a_first_batch(race, size):
    x = np.random.default_rng(0).lognormal(4.5, 1.2, size)
    peers = {
        "fastdigest": lambda: fastdigest.TDigest.from_values(x),
        "datasketches KLL": lambda: datasketches.kll_doubles_sketch().update(x),
    }
    race(
        f"A new `LocalMoments` of {size:,} values", lambda: om.LocalMoments().update_many(x), peers
    )


def test_a_later_batch(race):
    x = np.random.default_rng(0).lognormal(4.5, 1.2, 1000)
    s, digest, kll = om.LocalMoments(), fastdigest.TDigest(), datasketches.kll_doubles_sketch()
    peers = {
        "fastdigest": lambda: digest.batch_update(x),
        "datasketches KLL": lambda: kll.update(x),
    }
    race("`LocalMoments.update_many`, 1,000 more values", lambda: s.update_many(x), peers)


def test_a_quantile_after_each_event(race):
    digest, kll = fastdigest.TDigest(), datasketches.kll_doubles_sketch()
    values = np.random.default_rng(0).gamma(2, 90, 1000).tolist()
    race(
        "`LocalMoments`, update and `ppf`",
        loop("m.update(x); m.ppf(0.95)", values, m=om.LocalMoments()),
        {
            "fastdigest": loop("m.update(x); m.quantile(0.95)", values, m=digest),
            "datasketches KLL": loop("m.update(x); m.get_quantile(0.95)", values, m=kll),
        },
        per=len(values),
    )


def test_an_update_of_logarithms(race):
    ours = loop("m.update(x)", m=fed(om.Gamma(match="logs"), []))
    peers = {"river `Gaussian`": loop("m.update(x)", m=proba.Gaussian())}
    race('`Gamma(match="logs").update`', ours, peers, per=EVENTS)


def test_an_update_of_five_families(race):
    peers = {"river `Gaussian`": loop("m.update(x)", m=proba.Gaussian())}
    race("`BestFit.update`", loop("m.update(x)", m=om.BestFit()), peers, per=EVENTS)
