"""The tables of docs/percentiles.md: python -m benchmarks.rank_errors"""

import datasketches
import fastdigest
import numpy as np
from scipy import special

import online_mom as om
from tests import data
from tests.dependent import ar, fed
from tests.quantiles import LAWS, SHARES, rank_errors


def local(bins, x):
    s = fed(om.LocalMoments(bins), x)
    return s.ppf(SHARES), len(om.dumps(s))


def digest(centroids, x):
    sketch = fastdigest.TDigest(centroids)
    for value in x.tolist():
        sketch.update(value)
    return [sketch.quantile(q) for q in SHARES], 16 * sketch.n_centroids


def kll(k, x):
    sketch = datasketches.kll_doubles_sketch(k)
    sketch.update(x)
    return [sketch.get_quantile(q) for q in SHARES], len(sketch.serialize())


SKETCHES = {
    "`LocalMoments(bins=16)`": (local, 16),
    "`LocalMoments()`": (local, 64),
    "fastdigest's t-digest, 70 centroids": (digest, 70),
    "fastdigest's t-digest, 1,000 centroids": (digest, 1000),
    "datasketches' KLL, k = 32": (kll, 32),
    "datasketches' KLL, k = 200": (kll, 200),
}


def coverage(draw, truth, runs=1000):
    rng, template = np.random.default_rng(0), om.LocalMoments(percentiles=[50, 95, 99])
    ends = np.array(
        [[*fed(template, draw(rng)).estimate().conf_int().values()] for _ in range(runs)]
    )
    held, closed = (ends[..., 0] <= truth) & (truth <= ends[..., 1]), np.isfinite(ends).all(-1)
    return " | ".join(
        f"{100 * h:.0f} ({100 * c:.0f})" for h, c in zip(held.mean(0), closed.mean(0), strict=True)
    )


if __name__ == "__main__":
    samples = [
        law(np.random.default_rng(seed), 100_000) for law in LAWS.values() for seed in range(3)
    ]
    for name, (sketch, size) in SKETCHES.items():
        results = [sketch(size, x) for x in samples]
        errors = np.array(
            [rank_errors(x, own) for x, (own, _) in zip(samples, results, strict=True)]
        )
        saved = np.mean([size for _, size in results])
        print(f"| {name} | {saved:,.0f} | {errors.mean():.3f} | {errors.max(1).mean():.2f} |")
    calls, q = data.frame("bank_calls.csv"), [0.5, 0.95, 0.99]
    handle = calls.handle[(calls.outcome == "AGENT") & (calls.handle > 0)].to_numpy()
    truth = np.quantile(handle, q, method="inverted_cdf")
    print(f"| 1,000 resampled calls | {coverage(lambda rng: rng.choice(handle, 1000), truth)} |")
    for n in 1000, 20_000:
        figures = coverage(lambda rng, n=n: ar(rng, n, 0.9), special.ndtri(q))
        print(f"| AR(1), ρ = 0.9, n = {n:,} | {figures} |")
