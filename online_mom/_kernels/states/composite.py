"""Several states as one, so that an estimator can hold more than one."""

from typing import Any

import cython
from cython import (
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    longlong,
    pointer,
    sizeof,
)
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from ..arithmetic.threads import in_threads
    from ..input.events import Batch, Event
    from ..input.places import Place
    from ..input.transforms import Transform
    from .protocol import State, Tally
    from .sums import Sums


ROWS_TO_TRANSFORM = declare(cython.const[cython.int], 1 << 16)  # at once: they stay in the cache
Input = cython.struct(values=pointer[double], room=double[16])  # what one part gets of an event


def composite_state(**parts: tuple[Any, State]) -> "Composite":
    """Each part is a `Transform`, or None for the values as they are, and the state that it feeds.

    The first part takes every event, and speaks for the whole in counts and in `power_sums`.
    There may be up to eight parts, and they must need no lock.
    """
    if len(parts) > 8:
        raise TypeError("a composite has at most eight parts")
    transforms, states = zip(*parts.values(), strict=True)
    composite: Composite = Composite.__new__(Composite)
    composite.names, composite.transforms, composite.parts = tuple(parts), transforms, list(states)
    return composite


@final
@cython.no_gc
@cclass
class Composite(State):
    names: tuple
    transforms: tuple
    parts: list

    def __getitem__(self, name: str) -> Any:
        return self.parts[self.names.index(name)]

    @cfunc
    @cython.inline
    def part(self, i: cython.Py_ssize_t) -> State:
        return cast(State, self.parts[i])

    @cfunc
    def of_parts(self, parts: list) -> "Composite":
        other: Composite = Composite.__new__(Composite)
        other.names, other.transforms, other.parts = self.names, self.transforms, parts
        return other

    @cfunc
    @cython.inline
    @exceptval(check=False)
    def prepare(self, x: pointer[double], inputs: pointer[Input]) -> cython.void:
        """Apply every transform before any sum needs its result, so that they run side by side."""
        for i in range(len(self.parts)):
            own = inputs + i
            own.values = x
            if self.transforms[i] is not None:
                own.values = own.room
                cast(Transform, self.transforms[i]).apply(x, own.values, 1)

    @cfunc
    def batch_for(self, i: cython.Py_ssize_t, batch: Batch) -> Batch:
        transform: Transform = self.transforms[i]
        return batch if transform is None else transform.applied(batch)

    @cfunc
    @exceptval(-1)
    def add_values(self, x: pointer[double], w: double) -> cython.int:
        inputs = declare(Input[8])
        self.prepare(x, inputs)
        for i in range(len(self.parts)):
            cast(State, self.parts[i]).add_values(inputs[i].values, w)
        return 0

    @cfunc
    @exceptval(-1)
    def add_placed(self, x: pointer[double], w: double, place: Place) -> cython.int:
        inputs = declare(Input[8])
        self.prepare(x, inputs)
        for i in range(len(self.parts)):
            cast(State, self.parts[i]).add_placed(inputs[i].values, w, place)
        return 0

    @ccall
    def follow(self, earlier: State, skipped: longlong, size: longlong) -> cython.int:
        for i in range(len(self.parts)):
            self.part(i).follow(cast(Composite, earlier).part(i), skipped, size)
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        if batch.size <= ROWS_TO_TRANSFORM:
            self.sum_slab((self, batch))
            return 0
        size = max(batch.size // 8 + 1, 4 * ROWS_TO_TRANSFORM)
        starts = range(0, batch.size, size)
        slabs = [(self.blank(), batch[start : start + size]) for start in starts]
        whole = batch.size if len(slabs) > 1 and batch.w is None else 0
        for (total, _), start in zip(slabs, starts, strict=True):
            total.follow(self, start, whole or start > 0)
        for slab in in_threads(self.sum_slab, slabs):
            self.append(slab)
        return 0

    def sum_slab(self, task: tuple) -> State:
        total: Composite = task[0]
        slab: Batch = task[1]
        step = ROWS_TO_TRANSFORM * (1 if any(self.transforms) else 4)
        for start in range(0, slab.size, step):
            rows = slab[start : start + step] if slab.size > step else slab
            for i in range(len(self.parts)):
                total.part(i).add_batch(self.batch_for(i, rows))
        return total

    @cfunc
    def add_spans(self, states: list, batch: Batch, bounds: Any) -> cython.int:
        rows, edges = batch[bounds[0] : bounds[len(states)]], bounds - bounds[0]
        for i in range(len(self.parts)):
            self.part(i).add_spans(parts_at(states, i), self.batch_for(i, rows), edges)
        return 0

    @cfunc
    def without(self, event: Event) -> State:
        room, parts = declare(double[16]), []
        for i in range(len(self.parts)):
            own, transform = event, cast(Transform, self.transforms[i])
            if transform is not None:
                own = event.weighted(event.w)
                transform.apply(event.numbers(), room, 1)
                own.x = room[0]
                names = transform.names or (None,)
                memcpy(own.name(names), room, len(names) * sizeof(double))
            parts.append(self.part(i).without(own))
        return self.of_parts(parts)

    @ccall
    def blank(self) -> State:
        return self.of_parts([cast(State, part).blank() for part in self.parts])

    @ccall
    def copy(self) -> State:
        return self.of_parts([cast(State, part).copy() for part in self.parts])

    @cfunc
    @exceptval(-1)
    def become(self, spent: State) -> cython.int:
        for i in range(len(self.parts)):
            self.part(i).become(cast(Composite, spent).part(i))
        return 0

    @cfunc
    @exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        theirs = cast(Composite, other, typecheck=True)
        for i in range(len(self.parts)):
            self.part(i).merge(theirs.part(i), later)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        return any([cast(State, part).fade(factor) for part in self.parts])

    @cfunc
    def drop_faded(self) -> cython.int:
        for i in range(len(self.parts)):
            self.part(i).drop_faded()
        return 0

    @ccall
    def tally(self) -> Tally:
        return self.part(0).tally()

    @ccall
    def worth(self) -> double:
        return self.part(0).worth()

    @property
    def form(self) -> dict[str, Any]:
        return self.part(0).form

    @ccall
    def power_sums(self) -> Sums:
        return self.part(0).power_sums()

    @ccall
    def only_sums(self) -> Sums:
        for i in range(1, len(self.parts)):
            if not self.part(i).is_independent():
                return None
        return self.part(0).only_sums()

    @ccall
    def is_independent(self) -> cython.bint:
        return self.part(0).is_independent()

    def dump(self) -> Any:
        return self.dump_many([self])

    def restore(self, data: Any) -> None:
        self.restore_many([self], data)

    def dump_many(self, states: list) -> Any:
        return {
            name: self.part(i).dump_many(parts_at(states, i)) for i, name in enumerate(self.names)
        }

    def restore_many(self, states: list, data: Any) -> None:
        for i, name in enumerate(self.names if states else ()):
            self.part(i).restore_many(parts_at(states, i), data[name])


@cfunc
def parts_at(composites: list, i: cython.Py_ssize_t) -> list:
    return [cast(Composite, composite).parts[i] for composite in composites]
