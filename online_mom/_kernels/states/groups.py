"""The state of `Grouped`: an inner state for each of the events' own keys."""

from typing import Any

import cython
from cython import address, cast, ccall, cclass, cfunc, double, final

if not cython.compiled:
    from ..input.events import Batch, Event
    from .members import FEW_TO_SORT, Keyed
    from .protocol import State


@ccall
def groups_state(prototype: State) -> "Groups":
    groups: Groups = Groups.__new__(Groups)
    groups.begin(prototype)
    groups.levels += 1
    return groups


@final
@cclass
class Groups(Keyed):
    @cfunc
    @cython.inline
    def key_of(self, event: Event) -> Any:
        if self.levels > 1 and len(event.outer) < self.levels - 1:
            raise TypeError("an event has too few keys")
        return event.key if self.levels == 1 else event.outer[self.levels - 2]

    @cfunc
    def find_peers(self, event: Event, found: list) -> cython.int:
        member = self.shelf.find(self.key_of(event))
        return 0 if member is None else member.find_peers(event, found)

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        return self.add_to(self.key_of(event), event, w)

    @cfunc
    @cython.exceptval(-1)
    def add_quickly(self, key: Any, x: double, w: double) -> cython.bint:
        if self.depth or self.shelf.watched or not (type(key) is str or type(key) is int):
            return False
        member = self.shelf.states.get(key)
        if member is None:
            return False
        cast(State, member).add_values(address(x), w)
        return True

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        if len(batch.keys) < self.levels:
            raise TypeError("a batch has too few keys")
        if batch.size <= FEW_TO_SORT:
            return self.add_each(batch, 0, batch.size)
        codes, labels = batch.keys[self.levels - 1]
        return self.distribute(batch, codes, labels, self.levels - 1)

    @ccall
    def blank(self) -> State:
        return groups_state(self.prototype)
