"""What the components share: they stand outside any scope, and most of them wrap a model."""

import copy
from types import MethodDescriptorType
from typing import Any, Self

from online_mom._kernels import Batch
from online_mom.contract import Contract
from online_mom.errors import Error
from online_mom.scopes.moving import Recent


class Component(Contract):
    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        raise Error(f"a scope cannot hold a {type(self).__name__}: give it the scope as its model")


class OfModel(Component):
    """Holds no data but its `model`'s, so it merges and is saved as that is."""

    model: Any
    _wrap: Any

    def _adopt(self, model: Any) -> Any:
        """Start from a copy of the model, and return the estimator at its core."""
        if not isinstance(model, Contract) or isinstance(model, Component):
            raise Error(f"the model must be an accumulator, estimator or scope, not {model!r}")
        compiled = isinstance(getattr(type(model), "update", None), MethodDescriptorType)
        self._wrap(copy.copy(model), compiled)
        return getattr(self.model, "_leaf", self.model)

    def _present(self) -> Any:
        """What kind of thing is read: the model, less any windows and decays around it."""
        model = self.model
        while isinstance(model, Recent):
            model = model.template
        return model

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"model": self.model.clone()}

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"model": self.model._description()}

    def _reformed(self, description: dict[str, Any]) -> Self:
        return self.clone({"model": self.model._reformed(description["model"])})

    def _values(self) -> dict[Any, float]:
        return self.model._values()
