"""The one result type: parameters with their uncertainty."""

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from itertools import zip_longest
from numbers import Real
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from online_mom._kernels import t_reach, t_tails
from online_mom.display import html_table, shown
from online_mom.errors import Error, NotEnoughData, PrecisionLost
from online_mom.inference.dependence import Dependence
from online_mom.persistence.pickling import public

Interval = tuple[float, float]
Limits = Callable[[float], dict[Any, Interval]]
UNBOUNDED = (-math.inf, math.inf)
DEPENDENT = "neighbouring events move together"
FEW_STRETCHES = (
    "most of the weight lies in under five stretches of the feed, so errors may miss dependence. "
    "Coarse or stray times do this"
)
NOTABLE = 1.5  # the inflation from which a note explains it


class Estimate:
    """An immutable record of a fit: `params`, `std_errors`, `cov`, `n` and `notes`.

    A model's own figures, such as `r2` or `j_pvalue`, are attributes too, and are all in
    `statistics`.

    >>> e = om.Estimate("Line", {"slope": 2.0}, [[0.25]], n=100)
    >>> e.std_errors, [round(limit, 2) for limit in e.conf_int()["slope"]]
    ({'slope': 0.5}, [1.02, 2.98])
    """

    model: str
    n: int
    dof: float
    notes: tuple[str, ...]
    _cov: np.ndarray
    _params: dict[Any, float]
    _ranges: dict[Any, Interval]
    _statistics: dict[str, Any]
    _limits: Limits | None
    # Where errors allow for dependence: the textbook covariance and freedom, what the blocks said,
    # and each parameter's factor for its variance and degrees of freedom.
    _textbook: tuple[np.ndarray, float] | None = None
    _dependence: tuple[Any, ...] | None = None
    _widening: tuple[np.ndarray, np.ndarray] | None = None
    _ends: Mapping[Any, Interval] = MappingProxyType({})  # at which intervals are cut off

    def __init__(
        self,
        model: str,
        params: Mapping[Any, float],
        cov: Any,
        n: int,
        *,
        dof: float = math.inf,
        ranges: Mapping[Any, Interval] | None = None,
        notes: Iterable[str] = (),
        statistics: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
        dependence: Dependence | None = None,
    ) -> None:
        """Intervals use Student's t with `dof`, on a scale that keeps them within `ranges`.

        A model with a better interval for a parameter gives `limits`, a function of the level.
        `cov` may be of only the first few parameters, if the errors of the others are unknown.
        `cov` and `dof` are for independent events, and are widened if there is any `dependence`.
        """
        matrix = np.array(cov, dtype=float)
        vars(self).update(
            model=model,
            _cov=matrix.reshape((math.isqrt(matrix.size),) * 2),
            n=n,
            dof=dof,
            notes=tuple(notes),
            _params={name: float(value) for name, value in params.items()},
            _ranges=dict(ranges or {}),
            _statistics=dict(statistics or {}),
            _limits=limits,
        )
        if dependence is not None:
            self._widen(dependence)

    def _widen(self, dependence: Dependence) -> None:
        factors, dofs = dependence.widen(self._cov.diagonal(), self.dof)
        worst = math.sqrt(factors.max(initial=1))
        note = (
            f"{DEPENDENT}, so errors are up to {worst:.2g} times the textbook ones. Sorted or "
            "cyclic data do this too"
        )
        notes = (note,) * (worst > NOTABLE) + (FEW_STRETCHES,) * dependence.is_coarse
        vars(self).update(
            _textbook=(self._cov, self.dof),
            _dependence=tuple(dependence),
            _widening=(factors, dofs),
            _cov=dependence.covariance(self._cov, factors),
            dof=float(dofs.min(initial=self.dof)),
            notes=self.notes + notes,
        )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("an Estimate is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("an Estimate is immutable")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_cov" if name == "cov" else name: v for name, v in state.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return public("Estimate"), ("", {}, (), 0), vars(self)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["_statistics"][name]
        except KeyError:
            raise AttributeError(f"this estimate has no {name!r}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._statistics]

    @property
    def params(self) -> dict[Any, float]:
        """The fitted values, by name."""
        return dict(self._params)

    @property
    def cov(self) -> np.ndarray:
        """The covariance matrix, in the order of `params`."""
        matrix = _padded(self._cov, len(self._params))
        matrix.flags.writeable = False
        return matrix

    @property
    def statistics(self) -> dict[str, Any]:
        """The model's own figures, by name."""
        return dict(self._statistics)

    @property
    def std_errors(self) -> dict[Any, float]:
        """The standard error of each parameter."""
        errors = np.sqrt(np.maximum(self._cov.diagonal(), 0)).tolist()
        return dict(zip_longest(self._params, errors, fillvalue=math.nan))

    @property
    def inflation(self) -> dict[Any, float]:
        """Each standard error over the one that independent events would have: 1.0 or more."""
        ratios = np.sqrt(self._widening[0]).tolist() if self._widening else []
        return dict(zip_longest(self._params, ratios, fillvalue=1.0))

    @property
    def _dofs(self) -> dict[Any, float]:
        """`dof` is the least of these."""
        dofs = self._widening[1].tolist() if self._widening else []
        return dict(zip_longest(self._params, dofs, fillvalue=self.dof))

    @property
    def t_values(self) -> dict[Any, float]:
        """Each parameter in standard errors from 0."""
        with np.errstate(all="ignore"):
            return {k: float(np.divide(self._params[k], e)) for k, e in self.std_errors.items()}

    @property
    def p_values(self) -> dict[Any, float]:
        """The two-sided p value of each parameter being 0."""
        dofs = self._dofs
        return {k: t_tails(t, dofs[k]) for k, t in self.t_values.items()}

    def conf_int(self, level: float = 0.95) -> dict[Any, Interval]:
        """The (low, high) of each parameter."""
        check_share("level", level)
        dofs = self._dofs
        t = {dof: t_quantile(level, dof) for dof in {*dofs.values()}}
        limits = {
            name: _interval(
                self._params[name], t[dofs[name]] * error, self._ranges.get(name, UNBOUNDED)
            )
            for name, error in self.std_errors.items()
        } | (self._limits(level) if self._limits else {})
        for name, (low, high) in self._ends.items():
            limits[name] = max(limits[name][0], low), min(limits[name][1], high)
        return limits

    def derived(
        self, quantity: Callable[..., float], name: Hashable = "value", within: Interval = UNBOUNDED
    ) -> "Estimate":
        """The estimate of a smooth function of the dict of parameters, by the delta method.

        Its interval stays `within` this range.

        >>> e = om.Estimate("Square", {"side": 3.0}, [[0.01]], n=100)
        >>> area = e.derived(lambda p: p["side"] ** 2, "area")
        >>> area.params, round(area.std_errors["area"], 6)
        ({'area': 9.0}, 0.6)
        """
        gradient = np.zeros(len(self._params))
        for i, (key, error) in enumerate(self.std_errors.items()):
            if not error:
                continue
            value, (low, high) = self._params[key], self._ranges.get(key, UNBOUNDED)
            step = max(1e-4 * error, 4 * math.ulp(value))
            below = max(value - step, (value + low) / 2)
            above = min(value + step, (value + high) / 2)
            ends = [quantity(self._params | {key: end}) for end in (below, above)]
            gradient[i] = (ends[1] - ends[0]) / (above - below) if ends[0] != ends[1] else 0.0
        used = np.ix_(gradient != 0, gradient != 0)  # an unknown error matters only if it is used
        cov, dof = self._textbook or (self._cov, self.dof)
        terms = np.outer(gradient, gradient)[used] * _padded(cov, len(gradient))[used]
        dependence = None
        if self._dependence and np.isfinite(terms).all():
            dependence = Dependence(*self._dependence).along(gradient[None, : len(cov)])
        if terms.sum() < 1e-14 * abs(terms).sum():
            raise PrecisionLost(
                f"the parameters' errors cancel in {name!r}, and leave no digits of its own: "
                "subtract an origin from data that lie far from 0"
            )
        return Estimate(
            self.model,
            {name: quantity(self.params)},
            terms.sum(),
            self.n,
            dof=dof,
            ranges={name: within},
            notes=[note for note in self.notes if not note.startswith((DEPENDENT, FEW_STRETCHES))],
            dependence=dependence,
            limits=partial(_image, self, quantity, name, within)
            if self._limits and len(self._limits(0.95)) == 1
            else None,
        )

    def _with(self, **fields: Any) -> "Estimate":
        """The same estimate, but for these attributes."""
        other = copy.copy(self)
        vars(other).update(fields)
        return other

    def _rows(self, level: float) -> list[list[str]]:
        errors, limits = self.std_errors, self.conf_int(level)
        rows = [["", "estimate", "std error", f"{level * 100:g}% low", "high"]]
        for name, value in self._params.items():
            digits = max(telling_digits(value, errors[name]), 6)
            middle, low, high = (f"{each:.{digits}g}" for each in (value, *limits[name]))
            rows.append([shown(name), middle, shown(errors[name]), low, high])
        return rows

    def _footer(self) -> list[str]:
        figures = [f"{name}: {shown(value)}" for name, value in self._statistics.items()]
        return figures + [f"Note: {shown(note)}" for note in self.notes]

    def summary(self, level: float = 0.95) -> str:
        """A table of the parameters, with the model's figures and the notes."""
        rows = self._rows(level)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return "\n".join([f"{shown(self.model)}, n = {self.n:,}", *lines, *self._footer()])

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        rows = self._rows(0.95) + [[line] for line in self._footer()]
        return html_table(f"{self.model}, n = {self.n:,}", rows)


def _padded(cov: np.ndarray, size: int) -> np.ndarray:
    unknown = size - len(cov)
    return np.pad(cov, (0, unknown), constant_values=math.nan) if unknown else cov.view()


def _image(
    estimate: Estimate,
    quantity: Callable[..., float],
    name: Hashable,
    within: Interval,
    level: float,
) -> dict[Any, Interval]:
    """The values that a quantity takes over the interval of the one parameter that has limits."""
    assert estimate._limits
    ((key, (low, high)),) = estimate._limits(level).items()
    points = [*np.linspace(low, high, 33), estimate._params[key]]
    with np.errstate(all="ignore"):
        values = [quantity(estimate._params | {key: point}) for point in points]
    for end, inner in (0, 1), (32, 31):
        if math.isnan(values[end]):  # undefined at the edge, so it may run on without bound
            values[end] = math.copysign(math.inf, values[inner] - values[-1])
    ends = np.clip([np.nanmin(values), np.nanmax(values)], *within)
    return {name: (float(ends[0]), float(ends[1]))}


def telling_digits(value: float, error: float) -> int:
    """How many digits of a value, up to 15, reach the second digit of its error: 6 with none."""
    if not (0 < error < math.inf and 0 < abs(value) < math.inf):
        return 6
    return min(math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2, 15)


def freedom(size: float, used: float) -> float:
    """The degrees of freedom that are left of `size` events, which errors cannot do without."""
    if size - used < 0.5:  # of weighted events, a fraction may be left
        raise NotEnoughData(f"errors need more than {used:g} events, and there are {size:g}")
    return size - used


def check_share(name: str, value: Any) -> None:
    if not (isinstance(value, (float, Real)) and 0 < float(value) < 1):
        raise Error(f"{name} must lie between 0 and 1, not {value!r}")


def t_quantile(level: float, dof: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    check_share("level", level)
    return t_reach(level, dof)


def _interval(value: float, reach: float, within: Interval) -> Interval:
    """Symmetric on the log or logit scale, where the range has one end or two."""
    low, high = within
    if within == UNBOUNDED or not low < value < high:
        return max(value - reach, low), min(value + reach, high)
    above, below = value - low, high - value
    factor = math.exp(min(reach / above + reach / below, 700))
    if high == math.inf:
        ends = low + above / factor, low + above * factor
    elif low == -math.inf:
        ends = high - below * factor, high - below / factor
    else:
        span, odds = high - low, below / above
        ends = low + span / (1 + odds * factor), low + span / (1 + odds / factor)
    return min(ends[0], value), max(min(ends[1], high), value)  # whatever the rounding
