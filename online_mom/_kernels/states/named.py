"""Cross moments of variables that are known by name, and may turn up at any time."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import cython
import numpy as np
from cython import (
    address,
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    final,
    longlong,
    pointer,
    sizeof,
)
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memset

from online_mom.errors import IncompatibleState, InvalidObservation, InvalidState, UnknownKey

if not cython.compiled:
    from ..arithmetic.wide import Wide, over, plus, rounded, times
    from ..input.columns import ANYTHING, Support
    from ..input.events import Batch, Event
    from ..input.places import Place
    from ..input.saved_values import require, saved_count
    from ..input.scalars import is_lacking
    from ..sums.layout import MAX_VARIABLES, chosen_layout, full_layout
    from ..sums.readings import has_faded_away
    from ..sums.row import FILLED, sums_of, variables_of
    from ..sums.row_bytes import saved_size
    from .absence import judged, late_variable
    from .locking import Shared
    from .protocol import ABSENT_IS_ZERO, LATE_IS_NOTED, LATE_IS_REFUSED, State, Tally
    from .rearranging import rearranged
    from .sums import INDEPENDENT, Sums, empty_sums, new_sums


def open_sums(order: int, counts: bool, rule: int, independent: bool) -> "NamedSums":
    """Every product up to `order` of whatever variables the events name."""
    return new_named((), empty_sums(full_layout(0, order, counts), independent), False, rule)


def closed_sums(
    names: Iterable[Hashable], terms: Any, counts: bool, independent: bool, blocked: Any = None
) -> Any:
    """Only these products, given as positions in `names`, of only these variables."""
    names = tuple(names)
    sums = empty_sums(chosen_layout(len(names), terms, counts, blocked), independent)
    return new_named(names, sums, True, ABSENT_IS_ZERO)


@cfunc
def new_named(names: tuple, sums: Sums, closed: cython.bint, rule: cython.int) -> "NamedSums":
    state: NamedSums = NamedSums.__new__(NamedSums)
    state.names, state.sums, state.closed, state.rule = names, sums, closed, rule
    state.lacked = ()
    return state


@final
@cython.no_gc
@cclass
class NamedSums(Shared):
    names = declare(tuple, visibility="readonly")
    sums = declare(Sums, visibility="readonly")
    # Sandwich errors need the same sums under squared weights. None while the two are equal.
    squares: Sums
    closed = declare(cython.bint, visibility="readonly")
    version = declare(cython.ulonglong, visibility="readonly")  # rises with every change
    index: dict
    rule: cython.int  # for variables that are absent
    # Of the missing events, those that lacked a variable.
    n_lacking = declare(longlong, visibility="readonly")
    lacking_weight: double
    lacked: tuple  # the variables that those events lacked

    @cfunc
    def positions(self) -> dict:
        if self.index is None:
            self.index = {name: i for i, name in enumerate(self.names)}
        return self.index

    @cfunc
    def rename(self, names: tuple) -> cython.int:
        """Take this order of variables, which includes all the present ones."""
        layout = full_layout(len(names), self.sums.layout.order, self.sums.layout.counts)
        known = self.positions()
        positions = [known.get(name, -1) for name in names]
        squares = None if self.squares is None else rearranged(self.squares, layout, positions)
        self.sums, self.squares = rearranged(self.sums, layout, positions), squares
        self.names, self.index = names, None
        return 0

    @cfunc
    def meet(self, names: tuple, error: Any) -> cython.bint:
        """Make room for these variables. True if they are just the state's own, in its order."""
        if names is self.names or names == self.names:
            self.names = names
            return True
        known = self.positions()
        new = [name for name in names if name not in known]
        if new and self.closed:
            raise error(f"variable {new[0]!r} is not one of {self.names}")
        if new:
            self.check_room(len(self.names) + len(new), error)
            self.rename(self.names + tuple(new))
        return False

    @cfunc
    def expect_weights(self) -> cython.int:
        layout = self.sums.layout
        if self.squares is None and not layout.counts and (layout.order > 2 or self.closed):
            self.squares = new_sums(layout, self.sums.row)
            self.squares.source = INDEPENDENT
        return 0

    @cfunc
    def in_order(self, event: Event) -> Event:
        """The event with a value, 0 where absent, for each of the state's variables."""
        if self.meet(event.names, InvalidObservation):
            return event
        ordered: Event = Event.__new__(Event)
        known = self.positions()
        memset(ordered.name(self.names), 0, len(self.names) * sizeof(double))
        for i in range(len(event.names)):
            ordered.values[cast(cython.int, known[event.names[i]])] = event.values[i]
        return ordered

    @cfunc
    def mark_filled(self, present: tuple) -> cython.int:
        if len(present) < len(self.names):
            given = set(present)
            for v in range(len(self.names)):
                variables_of(self.sums.row)[v].flags |= FILLED * (self.names[v] not in given)
        return 0

    @cfunc
    def needs_more_than(self, names: Any) -> cython.bint:
        """Whether events with only these variables are to be skipped."""
        return self.rule != ABSENT_IS_ZERO and len(self.measured_beyond(names)) > 0

    @ccall
    def measured_beyond(self, names: Any) -> list:
        """The variables that are neither among these nor indicators."""
        own, sums = self.names, self.sums
        if not sums.row.n:
            return [name for name in self.lacked if name not in names]
        return [own[v] for v in range(len(own)) if own[v] not in names and not sums.is_indicator(v)]

    @cfunc
    def count_lacking(self, count: longlong, weight: double, names: tuple) -> cython.int:
        self.n_lacking += count
        self.lacking_weight += weight
        if names and names != self.lacked:
            self.lacked = tuple(dict.fromkeys(self.lacked + names))
        return 0

    @ccall
    def mostly_lacking(self) -> cython.bint:
        """Whether most events, or under decay most recent ones, lacked a variable."""
        if self.sums.has_faded():
            return self.lacking_weight > self.sums.weight
        return self.n_lacking > self.sums.row.n

    def filled_in(self) -> list[Any]:
        """The variables that were taken as 0 in some events, and then proved no indicators."""
        flags = variables_of(self.sums.row)
        return self.measured_beyond(
            {self.names[v] for v in range(len(self.names)) if not flags[v].flags & FILLED}
        )

    @cfunc
    def admit(self, event: Event) -> Event:
        if event.names is self.names or self.rule == ABSENT_IS_ZERO:
            return event
        return judged(event, [self], self.rule) if event.x == event.x and event.w else event

    @ccall
    def absence_rule(self) -> cython.int:
        return self.rule

    @cfunc
    def find_peers(self, event: Event, found: list) -> cython.int:
        if self.sums.row.n or self.lacked:
            found.append(self)
        return 0

    @cfunc
    def find_variables(self, arriving: cython.bint, t: longlong, found: dict) -> cython.int:
        found.update(self.positions())
        return 0

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        self.version += 1
        if event.x != event.x:
            self.sums.row.n_missing += 1
            return self.count_lacking(1, w, event.names) if is_lacking(event.x) else 0
        if w == 0:
            return 0
        place = event.placed()
        if event.names is not self.names:
            present, event = event.names, self.in_order(event)
            self.mark_filled(present)
        return self.add_placed(event.values, w, place)

    @cfunc
    @cython.exceptval(-1)
    def add_placed(self, x: pointer[double], w: double, place: Place) -> cython.int:
        """Take in a value for each of the state's variables, in its order."""
        self.version += 1
        if w != 1:
            self.expect_weights()
        if self.squares is not None and (not self.names or x[0] == x[0]):
            self.squares.add_products(x, w * w)
        return self.sums.add_placed(x, w, place)

    @cfunc
    def without(self, event: Event) -> State:
        result = cast(NamedSums, self.copy())
        lacked: cython.bint = self.n_lacking > 0 and is_lacking(self.admit(event).x)
        if lacked or event.x != event.x:
            result.sums = self.sums.without_values(cython.NULL, event.w)
            result.count_lacking(-lacked, -lacked * event.w, ())
        elif event.w:
            if not self.positions().keys() >= set(event.names):
                raise InvalidObservation("the event to revert has a variable that was never added")
            ordered = self.in_order(event)
            result.sums = self.sums.without_values(ordered.values, event.w)
            if self.squares is not None:
                result.squares = self.squares.without_values(ordered.values, event.w * event.w)
        return result

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        return self.append(self.summed(batch, ANYTHING))

    @cfunc
    def add_spans(self, states: list, batch: Batch, bounds: Any) -> cython.int:
        """Closed sums with no weights are plain rows, which take their spans in one pass."""
        state: NamedSums
        plain: cython.bint = self.closed and batch.w is None and batch.names == self.names
        for state in states:
            plain = plain and state.squares is None
            state.version += 1
        if not plain:
            return State.add_spans(self, states, batch, bounds)
        return self.sums.add_spans([cast(NamedSums, own).sums for own in states], batch, bounds)

    @cfunc
    def summed(self, batch: Batch, support: Support) -> State:
        part = cast(NamedSums, self.blank())
        if not part.meet(batch.names, InvalidObservation) and part.names != batch.names:
            raise TypeError("a batch must bring the variables of a closed state in their order")
        if batch.w is not None:
            part.expect_weights()
        part.sums = part.sums.summed_after(self.sums, batch, support)
        if part.sums is None:
            return None
        if part.squares is not None:
            squared = batch.replace(batch.names, batch.columns, np.square(batch.w, dtype=float))
            part.squares = part.squares.summed(squared, ANYTHING)
        return part

    @ccall
    def blank(self) -> State:
        layout = self.sums.layout
        if self.closed or not self.names:
            return new_named(self.names, self.sums.blank(), self.closed, self.rule)
        return open_sums(layout.order, layout.counts, self.rule, self.sums.source is INDEPENDENT)

    @ccall
    def copy(self) -> State:
        other = new_named(self.names, self.sums.copy(), self.closed, self.rule)
        other.n_lacking, other.lacking_weight = self.n_lacking, self.lacking_weight
        other.lacked = self.lacked
        if self.squares is not None:
            other.squares = self.squares.copy()
        return other

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        other = cast(NamedSums, spent)
        self.names, self.index = other.names, None
        self.sums, self.squares, self.n_lacking = other.sums, other.squares, other.n_lacking
        self.lacking_weight, self.lacked = other.lacking_weight, other.lacked
        self.version += 1
        return 0

    @cfunc
    @cython.exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        theirs = cast(NamedSums, other, typecheck=True)
        self.version += 1
        if theirs.names != self.names:
            if self.needs_more_than(theirs.positions()):
                theirs = theirs.skipped()
            elif not (later and self.rule == LATE_IS_NOTED) and self.lacks_what_is_in(theirs):
                self.become(self.skipped())
        self.count_lacking(theirs.n_lacking, theirs.lacking_weight, theirs.lacked)
        if theirs.sums.row.n == 0:
            self.sums.row.n_missing += theirs.sums.row.n_missing
            return 0
        if not self.meet(theirs.names, IncompatibleState) and self.names != theirs.names:
            theirs = cast(NamedSums, theirs.copy())
            theirs.rename(self.names)
        if theirs.squares is not None:
            self.expect_weights()
        if self.squares is not None:
            self.squares.merge(theirs.squared, later)
        return self.sums.merge(theirs.sums, later)

    @cfunc
    def lacks_what_is_in(self, other: "NamedSums") -> list:
        """The other's variables, but for indicators, that these events did not have."""
        matters: cython.bint = self.rule != ABSENT_IS_ZERO and self.sums.row.n > 0
        return other.measured_beyond(self.positions()) if matters else []

    @cfunc
    def skipped(self) -> "NamedSums":
        """A state in which all these events were skipped, for lack of a variable."""
        other = cast(NamedSums, self.blank())
        other.sums.row.n_missing = self.sums.row.n_missing + self.sums.row.n
        weight = self.lacking_weight + self.sums.weight
        other.count_lacking(self.n_lacking + self.sums.row.n, weight, self.lacked)
        return other

    @cfunc
    def vet(self, other: State) -> cython.int:
        theirs = cast(NamedSums, other, typecheck=True)
        if self.rule == LATE_IS_REFUSED and theirs.names != self.names:
            for name in self.lacks_what_is_in(theirs):
                raise IncompatibleState(late_variable(name))
        return 0

    @cfunc
    def drop_faded(self) -> cython.int:
        faintest: Sums = self.squared
        if has_faded_away(faintest.row, address(faintest.layout.shape)):
            self.sums.empty()
            self.squares = None
            self.version += 1
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.version += 1
        self.lacking_weight *= factor
        if factor != 1:
            self.expect_weights()
        if self.squares is not None:
            self.squares.fade(factor * factor)
        return self.sums.fade(factor)

    @property
    def squared(self) -> Sums:
        """The sums as a sandwich's filling needs them: under w² if relative, under w if counts."""
        return self.sums if self.squares is None else self.squares

    @property
    def form(self) -> dict[str, Any]:
        form = self.sums.form
        if self.closed:
            form["variables"] = self.names
            form["terms"] = tuple(self.sums.layout.terms.monomials)
        return form

    @ccall
    def position(self, name: Any) -> cython.int:
        if not isinstance(name, Hashable) or name not in self.positions():
            raise UnknownKey(f"no variable {name!r}: there are {list(self.names)}")
        return self.index[name]

    def keeps(self, names: tuple[Any, ...]) -> bool:
        """Whether the product of these variables is among the terms."""
        variables = sorted([self.position(name) for name in names], reverse=True)
        return tuple(variables) in self.sums.layout.terms.index

    def single(self, name: Any) -> Sums:
        """A copy of the sums of one variable's own powers."""
        return self.sums.single(self.position(name))

    def moment(self, names: tuple[Any, ...], central: bool, averaged: bool = True) -> float:
        """The mean, or the sum, of a product of variables, each less its mean if `central`."""
        self.acquire()
        try:
            if self.sums.row.n == 0:
                return NAN if averaged else 0.0
            total = self.product_sum(names, central)
            weight = sums_of(self.sums.row, self.sums.layout.shape.width)[0]
            return rounded(over(total, weight) if averaged else total)
        finally:
            self.release()

    @cfunc
    def product_sum(self, names: tuple, central: cython.bint) -> Wide:
        sums = self.sums
        layout, own = sums.layout, sums_of(sums.row, sums.layout.shape.width)
        variables = sorted([self.position(name) for name in names], reverse=True)
        if tuple(variables) not in layout.terms.index:
            raise IncompatibleState(f"the product of {names} is not kept at order {layout.order}")
        origins = declare(Wide[16])  # each pivot, as seen from the mean or from 0
        degree: cython.int = len(variables)
        i: cython.int
        for i in range(degree):
            v: cython.int = variables[i]
            sums.vouch(v, degree if central else 1)
            offset = over(own[layout.shape.axes[v].first], own[0])
            pivot = variables_of(sums.row)[v].pivot
            origins[i] = Wide(-offset.hi, -offset.lo) if central else Wide(pivot, 0.0)
        total = Wide(0.0, 0.0)
        chosen: cython.int
        for chosen in range(1 << degree):  # multiply out the product of (deviation + origin)
            kept = tuple([variables[i] for i in range(degree) if chosen >> i & 1])
            part = own[cast(cython.int, layout.terms.index[kept])]
            for i in range(degree):
                if not chosen >> i & 1:
                    part = times(part, origins[i])
            total = plus(total, part)
        return total

    @ccall
    def check_room(self, width: cython.Py_ssize_t, error: Any) -> cython.int:
        order = self.sums.layout.order
        if not self.closed and width > MAX_VARIABLES[order]:
            limit = MAX_VARIABLES[order]
            raise error(f"{width} variables are over the limit of {limit} at order {order}")
        return 0

    @ccall
    def tally(self) -> Tally:
        return self.sums.tally()

    @ccall
    def worth(self) -> double:
        """In a regression a light event is a full row that is only noisier, unless it has faded."""
        return (
            self.sums.worth() if self.sums.has_faded() else max(self.sums.worth(), self.sums.row.n)
        )

    @ccall
    def cross_sums(self) -> "NamedSums":
        return self

    @ccall
    def only_sums(self) -> Sums:
        return self.sums

    def dump(self) -> Any:
        data = {"names": self.names, **self.sums.dump()}
        if self.n_lacking:
            data["lacking"] = self.n_lacking, self.lacking_weight, self.lacked
        return data if self.squares is None else data | {"squared": self.squares.dump()}

    def restore(self, data: Any) -> None:
        names = data["names"]
        require(type(names) is tuple and len(set(names)) == len(names), "variables repeat")
        if self.closed:
            require(names == self.names, "the variables differ from the template's")
        else:  # the length is checked before a layout is made, which may be large
            self.check_room(len(names), InvalidState)
            terms = math.comb(len(names) + self.sums.layout.order, self.sums.layout.order)
            require(
                len(data["rows"]) == saved_size(len(names), terms), "a row has the wrong length"
            )
            self.meet(names, InvalidState)
        if "squared" in data:
            self.squares = empty_sums(self.sums.layout, True)
            self.squares.restore(data["squared"])
        self.sums.restore(data)
        count, weight, lacked = data.get("lacking", (0, 0.0, ()))
        require(type(lacked) is tuple and math.isfinite(weight), "skipped events are misdescribed")
        self.count_lacking(saved_count(count), weight, lacked)
