"""How far runs of unusual days widen the errors of a change-point model."""

import math
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from online_mom._kernels import Binned, cells_of
from online_mom.energy.curves import Curve
from online_mom.inference.dependence import Dependence
from online_mom.regression.residuals import from_moments, moment_matrices


def dependence_along(curve: Curve, state: Binned, cov: np.ndarray) -> Dependence | None:
    """Between knots the curve is a line, so each stretch is a regression of its own."""
    exact = not curve.noise_var > 1e-20 * curve.bins.energy_var
    if state.is_independent() or exact or not np.isfinite(cov).all():
        return None
    spans = list(pairwise([-math.inf, *sorted({*curve.knots}), math.inf]))
    stretches, whole = [state.pooled(*span) for span in spans], state.pooled(0, 0)
    for stretch in stretches:
        whole.absorb(stretch)
    cells = cells_of(whole, whole)
    if cells is None or not len(cells[3]):
        return None
    starts, parts, gradients, residual = cells[0], [], [], []
    for (low, high), stretch in zip(spans, stretches, strict=True):
        if own := cells_of(stretch, whole):
            part = np.zeros((len(starts), 3, 3))
            places = np.maximum(starts.searchsorted(own[0], "right") - 1, 0)
            np.add.at(part, places, moment_matrices(own[2], 3))
            (t, energy), _ = stretch.wide()
            # The line through two temperatures of this stretch, about the pivot.
            a = max(low, min(t, high - 1)) + min(high - low, 1) / 4
            b = a + min(high - low, 1) / 4
            slope = (curve.gradient(b) - curve.gradient(a)) / (b - a)
            rise = (curve(b) - curve(a)) / (b - a)
            parts.append(part)
            gradients += [curve.gradient(a) + slope * (t - a), slope, slope * 0]
            residual += [energy - curve(a) - rise * (t - a), -rise, 1.0]
    moments = np.array([block_diag(*matrices) for matrices in zip(*parts, strict=True)])
    noise = curve.noise_var * whole.weight / curve.dof
    variances, directions = np.linalg.eigh(cov / np.sqrt(np.outer(*[cov.diagonal()] * 2)))
    root = np.sqrt(cov.diagonal() / noise)[:, None] * directions * np.sqrt(np.abs(variances))
    whitened = root.T @ np.transpose(gradients)
    forms = whitened, whitened, np.array(residual)
    return from_moments(moments, cells, whole.weight, forms, noise * np.eye(len(cov))).along(root)
