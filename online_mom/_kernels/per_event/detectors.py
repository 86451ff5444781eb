"""The compiled half of `MomentDrift`."""

import cython
from cython import cclass, cfunc, final

if not cython.compiled:
    from ..states.protocol import State
    from ..states.ranks import Ranks
    from .streams import Value
    from .wrappers import Outermost


@cclass
class Ranked(Outermost):
    bound: Ranks

    @cfunc
    def bind(self, state: State) -> cython.int:
        self.bound = state  # type: ignore[assignment]
        return Outermost.bind(self, state)

    @cfunc
    @final
    @cython.inline
    def ranks(self) -> Ranks:
        self.check_started()
        return self.bound

    def update(self, x: Value) -> None:
        """Take in one value."""
        self.ranks().observe(self.field.checked(x))

    @property
    def drift_detected(self) -> bool:
        """Whether the last value raised an alarm."""
        return self.ranks().ledger.alarmed

    @property
    def n_drifts(self) -> int:
        """How many alarms there have been."""
        return self.ranks().ledger.n_drifts
