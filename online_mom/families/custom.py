"""What the families made at run time share: general moment equations, and pickling by recipe."""

import copyreg
from abc import ABCMeta
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from online_mom.accumulators.summaries import Summary, shifted
from online_mom.families.family import Family
from online_mom.persistence.pickling import Call

MAX_MATCHED = 8  # errors need twice the order, and an accumulator keeps 16


class Made(ABCMeta):
    """The type of a class that has no name in any module, and pickles as the call that made it."""


def _reduce_class(cls: Any) -> Any:
    return vars(cls)["_recipe"].__reduce__() if "_recipe" in vars(cls) else cls.__qualname__


copyreg.pickle(Made, _reduce_class)


class Custom(Family, metaclass=Made):
    """Matches the moments whose orders are `_orders`, one for each free parameter."""

    _recipe: ClassVar[Call]
    _definition: ClassVar[Any]  # plain data, equal for equal calls
    _given_values: ClassVar[dict[str, float]] = {}
    _orders: ClassVar[tuple[int, ...]]
    _quick_order = 0  # its equations are solved on arrays

    def __init__(
        self, weights: str = "relative", seed: int | None = None, independent: bool = False
    ) -> None:
        super().__init__(weights, seed, independent)

    def _adapt(self) -> None:
        self._fixed, self._fit_order = self._given_values, self._orders[-1]

    def _pickled_class(self) -> Any:
        # cloudpickle, which engines use, would copy the class instead of asking for its recipe.
        return vars(type(self)).get("_recipe", type(self))

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"custom": True, "definition": self._definition}

    def _forward_slopes(self, params: np.ndarray) -> np.ndarray:
        """Derivatives by matched moment, free parameter and row."""
        raise NotImplementedError

    def _slopes(self, moments: list[Any], params: np.ndarray) -> np.ndarray:
        forward = self._forward_slopes(params).transpose(2, 0, 1)
        # Each equation in its own unit, so that pivots are chosen well at any scale.
        units = np.abs(forward).max(axis=2, keepdims=True)
        usable = np.abs(np.linalg.det(forward / units)) > 0
        inverse = np.full(forward.shape, np.nan)
        inverse[usable] = np.linalg.inv((forward / units)[usable]) / units[usable].swapaxes(1, 2)
        free = [i for i, name in enumerate(self.parameters) if name not in self._fixed]
        slopes = np.zeros((len(params), self._fit_order, params.shape[1]))
        slopes[np.array(free)[:, None], np.subtract(self._orders, 1)] = inverse.transpose(1, 2, 0)
        return slopes

    @property
    def _matches_variance(self) -> bool:
        return 2 in self._orders

    def _notes(self, summary: Summary, params: Sequence[float]) -> Iterator[str]:
        yield from super()._notes(summary, params)
        if self._fit_order > 2:
            yield (
                f"the errors rest on moments up to order {2 * self._fit_order}, "
                "which need many events and light tails"
            )


def central_from_raw(raw: Sequence[Any]) -> list[Any]:
    """The mean and central moments, given raw moments from the first on, as arrays or symbols."""
    return [raw[0], *shifted([1, *raw], -raw[0])[2:]]
