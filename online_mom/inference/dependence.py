"""How far dependence between events widens errors. docs/dependence.md explains the method."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from online_mom._kernels import widening


class Dependence(NamedTuple):
    """What the blocks say of some statistics, and so of any linear combination of them."""

    waves: np.ndarray  # their projections, by statistic and cosine
    own: np.ndarray  # the covariance that independent events would give them
    size: float  # the number of events in the blocks
    # For a regression whose blocks lack the products, `waves` are the features' and this is set:
    # the residuals' factor, its freedom, and the error that each statistic owes to their mean.
    noise: tuple[float, float, np.ndarray] | None = None
    # For a regression: what the covariance would be if independent, and then that of each cosine's
    # projections. A fit takes the slow waves of its own regressors out of the residuals.
    kept: np.ndarray | None = None

    @classmethod
    def of(cls, found: Any, loadings: Any, own: Any) -> Self | None:
        """Of statistics that move with the means of the blocks' terms, by statistic and term.

        `found` is the `waves_of` one state.
        """
        if found is None or not found[0][0]:
            return None
        (count,), (size,), (waves,) = found
        return cls(loadings @ waves[: np.shape(loadings)[1], : int(count)], np.asarray(own), size)

    def along(self, directions: np.ndarray) -> Self:
        """Of the combinations in the rows."""
        noise = self.noise and (*self.noise[:2], directions @ self.noise[2])
        kept = None if self.kept is None else directions @ self.kept @ directions.T
        own = directions @ self.own @ directions.T
        return type(self)(directions @ self.waves, own, self.size, noise, kept)

    @property
    def is_coarse(self) -> bool:
        """Whether there are events enough to show dependence, but too few blocks."""
        return bool(self.size >= 100 and self.waves.shape[1] < 4)

    @property
    def powers(self) -> np.ndarray:
        """The squared waves, each scaled up by as much as it would lose if independent."""
        if self.kept is None:
            return self.waves**2
        variances = self.kept.diagonal(axis1=1, axis2=2).T
        whole = variances[:, :1]
        return self.waves**2 * whole / np.maximum(variances[:, 1:], 1e-3 * whole + 1e-300)

    def widen(self, textbook: np.ndarray, dof: float) -> tuple[np.ndarray, np.ndarray]:
        """The factor for each statistic's `textbook` variance, and its degrees of freedom."""
        own = self.own.diagonal()
        if self.noise is None:
            return self._widening(self.powers, own, textbook, dof)
        residuals, residuals_dof, level = self.noise
        rest = np.maximum(own - level**2, 1e-9 * own)
        features, _ = self._widening(self.waves**2, rest, rest, dof)
        products = (1 + features * residuals) / (features + residuals)  # exact if both are AR(1)
        factors = np.fmax(residuals + (products - residuals) * rest / np.where(own, own, 1), 1)
        with np.errstate(divide="ignore"):
            return factors, 1 / np.maximum((1 - 1 / factors) / residuals_dof, 1 / dof)

    def jointly(self, dof: float) -> tuple[float, float]:
        """The divisor of a joint test on uncorrelated statistics of variance 1, and its freedom."""
        count = len(self.waves)
        if self.noise is not None:
            factors, dofs = self.widen(np.ones(count), dof)
            return float(factors.mean()), float(dofs.min())
        powers, own = self.powers.mean(axis=0, keepdims=True), self.own.trace() / count
        (factor,), (freedom,) = self._widening(powers, np.array([own]), np.ones(1), dof, count)
        return float(factor), float(freedom)

    def _widening(self, powers: Any, own: Any, textbook: Any, dof: float, pooled: int = 1) -> Any:
        counts, sizes = np.array([[powers.shape[1]], [self.size]], float)
        table = np.ascontiguousarray(powers[None])
        (factors,), (dofs,) = widening(table, counts, sizes, own[None], textbook[None], dof, pooled)
        return factors, dofs

    @np.errstate(all="ignore")
    def covariance(self, textbook: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The wider variances, with correlations that move towards those of the blocks."""
        if (factors == 1).all():
            return textbook
        known = np.nan_to_num(self.waves) * (self.noise is None)
        share = 1 - 1 / factors.max()
        mixed = (1 - share) * textbook + share * known @ known.T / known.shape[1]
        stretch = np.nan_to_num(np.sqrt(textbook.diagonal() * factors / mixed.diagonal()))
        return mixed * np.outer(stretch, stretch)


def widened_rows(found: Any, loadings: np.ndarray, own: np.ndarray, textbook: np.ndarray) -> Any:
    """The variances of a table, from its `waves_of`. The other axes are statistic, term and row."""
    if found is None or not len(own):
        return textbook
    counts, sizes, waves = found
    projections = loadings.transpose(2, 0, 1) @ waves[:, 1 : 1 + loadings.shape[1]]
    factors, _ = widening(projections**2, counts, sizes, own.T, textbook.T, math.inf, 1)
    return textbook * factors.T


def series_dependence(values: np.ndarray, weights: np.ndarray) -> Dependence:
    """Of the weighted mean of values that are at hand, in their order."""
    shares = weights / weights.sum()
    terms, size = shares * (values - shares @ values), 1 / (shares @ shares)
    places = (np.arange(len(values)) + 0.5) / len(values)
    cosines = np.sqrt(2) * np.cos(
        np.pi * np.arange(1, min(max(len(values), 2), 17))[:, None] * places
    )
    own = terms @ terms * size / max(size - 1, 1)
    return Dependence((cosines @ terms)[None], np.array([[own]]), size)
