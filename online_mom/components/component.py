"""What the components share: they stand outside any scope, and most of them wrap a model."""

import copy
from typing import Any, Self

from online_mom._kernels import Batch
from online_mom.contract import Contract
from online_mom.errors import Error
from online_mom.inference.estimate import Estimate
from online_mom.scopes.moving import Recent
from online_mom.settings import overridden


class Component(Contract):
    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        raise Error(f"a scope cannot hold a {type(self).__name__}: give it the scope as its model")

    def _has_error(self, name: Any) -> bool:
        return False

    def _estimate(self) -> Estimate:
        return Estimate(type(self).__name__, self._values(), (), self.n)


class OfModel(Component):
    """Holds no data but its `model`'s, so it merges and is saved as that is."""

    model: Any
    _wrap: Any

    def _adopt(self, model: Any) -> Any:
        """Start from a copy of the model, and return the estimator at its core."""
        if not isinstance(model, Contract) or isinstance(model, Component):
            raise Error(f"the model must be an accumulator, estimator or scope, not {model!r}")
        self._wrap(copy.copy(model), not overridden(type(model), "update"))
        return self.model._leaf

    def _present(self) -> Any:
        """What kind of thing is read: the model, less any windows and decays around it."""
        model = self.model
        while isinstance(model, Recent):
            model = model.template
        return model

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"model": self.model._emptied()}

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"model": self.model._description()}

    def _reformed(self, description: dict[str, Any]) -> Self:
        return self._emptied({"model": self.model._reformed(description.get("model", {}))})

    def _check_shardable(self, timed: bool) -> None:
        self.model._check_shardable(timed)

    def _values(self) -> dict[Any, float]:
        return self.model._values()
