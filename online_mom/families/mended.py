"""scipy's distributions, mended where they lose digits or time."""

from typing import Any

import numpy as np
from scipy import special, stats


class NearlyNormal:
    """Quantiles from those of a normal, by the Cornish-Fisher series in `_from_normal`."""

    def _from_normal(self, z: Any, shape: Any) -> Any:
        raise NotImplementedError

    def _ppf(self, q: Any, shape: Any) -> Any:
        return self._from_normal(special.ndtri(q), shape)

    def _isf(self, q: Any, shape: Any) -> Any:
        return self._from_normal(-special.ndtri(q), shape)


class NarrowInverseGaussian(NearlyNormal, type(stats.invgauss)):  # type: ignore[misc]
    def _from_normal(self, z: Any, mu: Any) -> Any:
        cv = np.sqrt(mu)
        return mu * (1 + cv * (z + cv * (z * z - 1) / 2 + mu * z * (z * z - 5) / 8))


class NarrowGamma(NearlyNormal, type(stats.gamma)):  # type: ignore[misc]
    def _from_normal(self, z: Any, a: Any) -> Any:
        return a + (np.sqrt(a) * z + (z * z - 1) / 3 + z * (z * z - 7) / 36 / np.sqrt(a))

    def _to_normal(self, x: Any, a: Any) -> Any:
        """The signed root of the deviance, with the saddlepoint correction."""
        root = np.copysign(np.sqrt(2 * _fall(x, a)), x - a)
        return root * (1 - 1 / (36 * a)) + 1 / (3 * np.sqrt(a))

    def _cdf(self, x: Any, a: Any) -> Any:
        return special.ndtr(self._to_normal(x, a))

    def _sf(self, x: Any, a: Any) -> Any:
        return special.ndtr(-self._to_normal(x, a))

    def _logpdf(self, x: Any, a: Any) -> Any:
        """Stirling's series, in which the large terms have cancelled."""
        mode = a - 1
        return -_fall(x, mode) - np.log(2 * np.pi * mode) / 2 - 1 / (12 * mode)


def _fall(x: Any, k: Any) -> Any:
    """How far the logarithm of xᵏ e⁻ˣ lies below its peak."""
    return abs(x - k - special.xlog1py(k, (x - k) / k))


class CutNormal(type(stats.truncnorm)):  # type: ignore[misc]
    """Its moments by quadrature: the closed forms cancel on a short cut, or one far in a tail."""

    def _stats(self, a: Any, b: Any) -> tuple[Any, ...]:
        peak = np.clip(0.0, a, b)
        reach = 100 / (np.hypot(peak, 10) + abs(peak))  # where the density has fallen by e⁵⁰
        low, high = np.maximum(a - peak, -reach), np.minimum(b - peak, reach)
        nodes, weights = special.roots_sh_legendre(64)
        offsets = low + np.multiply.outer(nodes, high - low)
        mass = (weights * np.exp(-offsets * (peak + offsets / 2)).T).T
        mean = np.average(offsets, 0, mass)
        var, third, fourth = (np.average((offsets - mean) ** k, 0, mass) for k in (2, 3, 4))
        return peak + mean, var, third / var**1.5, fourth / var**2 - 3


class PlainLogNormal(type(stats.lognorm)):  # type: ignore[misc]
    """Its density as a plain formula, which can be recorded."""

    def _logpdf(self, x: Any, s: Any) -> Any:
        return stats.norm._logpdf(np.log(x) / s) - np.log(s * x)


class QuickBeta(type(stats.beta)):  # type: ignore[misc]
    """scipy's upper tail takes ten times as long as its lower one, so it serves only far out."""

    def _sf(self, x: Any, a: Any, b: Any) -> Any:
        below = special.betainc(a, b, x)
        return 1 - below if np.all(below < 0.99) else special.betaincc(a, b, x)


beta = QuickBeta(a=0.0, b=1.0, name="beta")
lognorm = PlainLogNormal(a=0.0, name="lognorm")
gamma = NarrowGamma(a=0.0, name="gamma")
invgauss = NarrowInverseGaussian(a=0.0, name="invgauss")
truncnorm = CutNormal(name="truncnorm")
