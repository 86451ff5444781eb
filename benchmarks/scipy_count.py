"""For how many of scipy's distributions known parameters come back, by us and by scipy.

    python -m benchmarks.scipy_count

It needs a Unix timer, and takes several minutes.
"""

import signal
import warnings
from collections import Counter

import numpy as np
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete  # what scipy tests itself on

import online_mom as om

SIZE = 100_000
SECONDS = 5  # of processor time, for drawing a sample and for each fit
TOLERANCE = 0.1


class OutOfTime(BaseException):
    """Not an Exception, which a solver might take for a bad point."""


def expire(*_):
    raise OutOfTime


def attempt(job, *arguments):
    """The job's result, or a word for why there is none."""
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        return job(*arguments)
    except OutOfTime:
        return "out of time"
    except om.Error:
        return "refused"
    except Exception:
        return "failed"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def draw(family, shapes):
    return family.rvs(*shapes, size=SIZE, random_state=np.random.default_rng(0))


def ours(family, shapes, sample):
    pairs = zip(family._shape_info(), shapes, strict=True)
    whole = {info.name: value for info, value in pairs if info.integrality}
    fit = om.from_scipy(family, loc=0, **whole)()
    fit.update_many(sample)
    return list(fit.params.values())


def theirs(family, shapes, sample):
    whole = {f"f{i}": shapes[i] for i, info in enumerate(family._shape_info()) if info.integrality}
    return family.fit(sample, method="MM", floc=0, **whole)


def verdict(result, truth):
    if isinstance(result, str):
        return result
    near = np.allclose(result, truth[: len(result)], rtol=TOLERANCE, atol=TOLERANCE / 10)
    return "recovered" if near else "other parameters"


def main():
    signal.signal(signal.SIGPROF, expire)
    warnings.simplefilter("ignore")
    columns = {"from_scipy": Counter(), "scipy": Counter(), "from_scipy, discrete": Counter()}
    for name, shapes in {**dict(distcont[::-1]), **dict(distdiscrete[::-1])}.items():
        family = getattr(stats, name)
        sample = attempt(draw, family, shapes)
        continuous = isinstance(family, stats.rv_continuous)
        fits = (
            {"from_scipy": ours, "scipy": theirs} if continuous else {"from_scipy, discrete": ours}
        )
        for column, fit in fits.items():
            result = (
                "no sample" if isinstance(sample, str) else attempt(fit, family, shapes, sample)
            )
            outcome = verdict(result, [*shapes, 0, 1])
            columns[column][outcome] += 1
            print(f"{name}, {column}: {outcome}", flush=True)
    print(f"\n| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for outcome, _ in sum(columns.values(), Counter()).most_common():
        print(f"| {outcome} | {' | '.join(str(c[outcome]) for c in columns.values())} |")


if __name__ == "__main__":
    main()
