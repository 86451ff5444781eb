"""What every state can do. States hold data and trust their input; streams check it for them."""

from time import sleep
from typing import Any

import cython
from cython import ccall, cclass, cfunc, double
from cython.cimports.cpython.pythread import PyThread_get_thread_ident

from online_mom.errors import InvalidState

if not cython.compiled:
    from .events import Batch, Event


@cclass
class State:
    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        """Take in one event, with `w` in place of its own weight."""
        raise NotImplementedError

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        raise NotImplementedError

    @ccall
    def blank(self) -> "State":
        """An empty state with the same settings."""
        raise NotImplementedError

    @ccall
    def copy(self) -> "State":
        raise NotImplementedError

    @cfunc
    def copy_over(self, spare: "State") -> "State":
        """A copy, which may reuse a state of the same settings that nobody needs any more."""
        return self.copy()

    @ccall
    @cython.exceptval(-1)
    def absorb(self, other: "State") -> cython.int:
        """Merge in another state of the same settings, which is neither changed nor aliased."""
        raise NotImplementedError

    @ccall
    def fade(self, factor: double) -> cython.int:
        """Multiply every weight by `factor`."""
        raise NotImplementedError

    def tally(self) -> tuple[int, int, int]:
        """How many events are used, were missing, and came too late."""
        raise NotImplementedError

    def dump(self) -> Any:
        """The data, as plain values."""
        raise NotImplementedError

    def restore(self, data: Any) -> None:
        """Fill a blank state from a `dump` that may be damaged."""
        raise NotImplementedError

    @cfunc
    @cython.exceptval(-1)
    def acquire(self) -> cython.int:
        return 0

    @cfunc
    @cython.exceptval(check=False)
    def release(self) -> cython.void:
        pass

    def __enter__(self) -> Any:
        self.acquire()
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self.release()


@cclass
class Shared(State):
    """A state whose operations can be interrupted by another thread, and so need a lock.

    The GIL guards these two fields, which makes the lock nearly free when nobody waits.
    """

    owner: cython.long
    depth: cython.int

    @cfunc
    @cython.exceptval(-1)
    def acquire(self) -> cython.int:
        me: cython.long = PyThread_get_thread_ident()
        while self.depth and self.owner != me:
            sleep(5e-5)
        self.owner = me
        self.depth += 1
        return 0

    @cfunc
    @cython.exceptval(check=False)
    def release(self) -> cython.void:
        self.depth -= 1


@ccall
def require(condition: cython.bint, problem: str) -> cython.int:
    if not condition:
        raise InvalidState(f"saved state is inconsistent: {problem}")
    return 0
