"""One row of sums, with its blocks, as a state."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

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
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy, memset

from online_mom.errors import InvalidObservation, PrecisionLost

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..arithmetic.threads import in_threads
    from ..arithmetic.wide import Wide, rounded
    from ..blocks.chunk_placing import Site
    from ..blocks.edges import FIRST_CELL, edges_like
    from ..blocks.joining import join_cells
    from ..blocks.placing import (
        level_for,
        next_edge,
        own_cells,
        place_event,
        place_quickly,
        settled_cells,
        take_back,
    )
    from ..blocks.storage import Blocks, cell_at, cells_like, disown, scale_cells, settle
    from ..input.clock import EARLIEST, LATEST, NEVER
    from ..input.columns import ANYTHING, Support
    from ..input.events import Batch, Event
    from ..input.places import EDGES, IN_ORDER, NOWHERE, TICKED, TIMED, Place
    from ..sums.layout import Layout, full_layout
    from ..sums.readings import (
        MEAN,
        SUMMARY,
        has_faded_away,
        holds,
        n_eff_of,
        summarise,
        variance_of,
        worth_of,
    )
    from ..sums.revert import DIGITS_LOST, NEVER_ADDED, revert_values, spread_of
    from ..sums.row import (
        FADED,
        SUBTRACTED,
        Row,
        add_several,
        add_value,
        fade_row,
        mean_of,
        merge_rows,
        move_pivot,
        scratch_size,
        sums_of,
        variables_of,
    )
    from .protocol import State, Tally

if not cython.compiled and TYPE_CHECKING:
    from .rearranging import rearranged
    from .sums_feeding import add_spans_to_rows, sum_range
    from .sums_saving import dumped_blocks, dumped_rows, restore_blocks, restore_rows


INDEPENDENT = declare(object, object())  # the `source` of sums that keep no blocks


@cfunc
def new_sums(layout: Layout, source: pointer[Row]) -> "Sums":
    sums: Sums = Sums.__new__(Sums)
    size = layout.shape.bytes
    sums.layout, sums.scale = layout, 1.0
    sums.row = cast(pointer[Row], sums.inline)
    if size > sizeof(sums.inline):
        sums.row = cast(pointer[Row], allocate(size))
    if source:
        memcpy(sums.row, source, size)
    else:
        memset(sums.row, 0, size)
    sums.due = sums.row.n
    return sums


@ccall
def empty_sums(layout: Layout, independent: cython.bint) -> "Sums":
    sums = new_sums(layout, cython.NULL)
    sums.source = INDEPENDENT if independent else None
    return sums


@final
@cython.no_gc
@cclass
class Sums(State):
    layout = declare(Layout, visibility="readonly")
    row: pointer[Row]
    # Changes other than by an event. With `row.n`, they tell a fit that it is stale.
    changes: cython.uint
    due: cython.uint  # the low bits of the n at which the blocks must next be seen to
    blocks: pointer[Blocks]  # null while there are few events
    scale: double  # by which the blocks have yet to fade
    source: Any  # None, INDEPENDENT, or a function that gives sums whose blocks these are to have
    inline: double[19]  # room for one variable at order 4

    def __dealloc__(self) -> None:
        disown(self.blocks)
        if self.row != cast(pointer[Row], self.inline):
            PyMem_Free(self.row)

    @cfunc
    @cython.exceptval(-1)
    def add_values(self, x: pointer[double], w: double) -> cython.int:
        if cast(cython.uint, self.row.n) == self.due:
            self.reach_edge(x, w)
        return self.add_to_row(x, w)

    @cfunc
    @cython.exceptval(-1)
    def add_placed(self, x: pointer[double], w: double, place: Place) -> cython.int:
        if place.kind == NOWHERE:
            self.source = INDEPENDENT
        if place.kind == IN_ORDER or self.source is INDEPENDENT:
            return self.add_values(x, w)
        shape = address(self.layout.shape)
        used: cython.bint = w != 0 and (not shape.width or x[0] == x[0])
        if used and not (
            self.source is None and place_quickly(self.blocks, self.scale, shape, place, x, w)
        ):
            place_event(self.slot(), self.row, shape, place, x, w)
        self.add_to_row(x, w)
        self.due = self.row.n
        return 0

    @cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def add_near(self, x: double, w: double, seconds: double) -> cython.bint:
        """Take a single value if its time, however it is rounded, has an open cell."""
        blocks, shape = self.blocks, address(self.layout.shape)
        if not blocks or self.source is not None or w == 0 or x != x:
            return False
        if not EARLIEST <= seconds < LATEST:
            return False
        place = Place(TIMED, 0, cast(longlong, seconds * 1e9))
        if (place.position - 4096 ^ place.position + 4096) >> blocks.level:
            return False
        if not place_quickly(blocks, self.scale, shape, place, address(x), w):
            return False
        add_value(self.row, shape, x, w)
        self.due = self.row.n
        return True

    @cfunc
    @cython.exceptval(-1)
    def reach_edge(self, x: pointer[double], w: double) -> cython.int:
        shape, row = address(self.layout.shape), self.row
        if self.source is INDEPENDENT:
            self.due -= 1
        elif w and (not shape.width or x[0] == x[0]):
            slot = self.slot()
            if row.n >= next_edge(slot[0], row, shape):
                place_event(slot, row, shape, Place(IN_ORDER, 0, 0), x, w)
            self.due = max(next_edge(slot[0], row, shape), row.n + 1)
        return 0

    @cfunc
    @cython.inline
    @cython.exceptval(-1)
    def add_to_row(self, x: pointer[double], w: double) -> cython.int:
        shape = address(self.layout.shape)
        if shape.width == 1:
            add_value(self.row, shape, x[0], w)
        elif shape.width and x[0] != x[0]:
            self.row.n_missing += 1
        else:
            self.add_products(x, w)
        return 0

    @cfunc
    @cython.exceptval(check=True)
    def slot(self) -> pointer[pointer[Blocks]]:
        """Where the blocks are, up to date and ready to change. Null if none are kept."""
        if self.source is INDEPENDENT:
            return cython.NULL
        self.fetch_blocks()
        if self.blocks and self.scale != 1:
            shape = address(self.layout.shape)
            scale_cells(own_cells(address(self.blocks), shape, 1), shape, self.scale)
        self.scale, self.due = 1.0, self.row.n
        return address(self.blocks)

    @cfunc
    @cython.inline
    @cython.exceptval(-1)
    def fetch_blocks(self) -> cython.int:
        """A window's snapshot gets its blocks only if it is asked for them."""
        if self.source is not None and self.source is not INDEPENDENT:
            full: Sums = self.source()
            self.share_blocks(full)
            self.scale *= self.weight / full.weight if full.weight else 0.0
        return 0

    @cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def share_blocks(self, other: "Sums") -> cython.void:
        if other.blocks:
            other.blocks.owners += 1
        disown(self.blocks)
        self.blocks, self.scale = other.blocks, other.scale
        self.source, self.due = other.source, self.row.n

    @cfunc
    @cython.exceptval(check=True)
    def blocks_to_read(self) -> pointer[Blocks]:
        """A settled copy of the blocks, for the caller to `disown`, or null."""
        self.fetch_blocks()
        if not self.blocks:
            return cython.NULL
        other, shape = cast(Sums, self.copy()), address(self.layout.shape)
        blocks = own_cells(other.slot(), shape, 0)
        settle(blocks, other.row, shape, True)
        other.blocks = cython.NULL
        return blocks

    @cfunc
    @cython.exceptval(check=True)
    def site(self, batch: Batch) -> Site:
        """Where the batch's rows go. It can be used without the GIL."""
        site = Site(self.slot(), batch.place, cython.NULL, 0.0, True)
        shape = address(self.layout.shape)
        if self.blocks and self.blocks.owners > 1:  # the count of owners needs the GIL
            shared = self.blocks
            self.blocks = (
                edges_like(shared, shared.count)
                if shared.kind == EDGES
                else cells_like(shared, shape, 0)
            )
            disown(shared)
        if batch.t is not None:
            site.positions, site.place.kind = address(batch.times), batch.place.kind or TIMED
        return site

    @ccall
    def follow(self, earlier: State, skipped: longlong, size: longlong) -> cython.int:
        first, shape = cast(Sums, earlier, typecheck=True), address(self.layout.shape)
        first.fetch_blocks()
        if self.source is INDEPENDENT or not (first.row.n or first.blocks or size):
            return 0
        if first.blocks and first.blocks.kind not in (IN_ORDER, EDGES):
            return 0
        blocks = settled_cells(self.slot(), self.row, shape, IN_ORDER, 1)
        end: longlong = first.row.n if first.row.n <= FIRST_CELL else 0
        if first.blocks:
            end, blocks.since = first.row.n + first.blocks.offset, first.blocks.since
            blocks.level = first.blocks.level
        blocks.begin = blocks.offset = end + skipped
        blocks.level = max(blocks.level, level_for(blocks.since, end + size) if size else 0)
        return 0

    @cfunc
    def delay(self, ticks: longlong) -> cython.int:
        """Move ticked blocks later, by whole cells. NEVER sets all the events aside."""
        slot, shape = self.slot(), address(self.layout.shape)
        if slot and (slot[0] or ticks == NEVER):
            blocks = settled_cells(slot, self.row, shape, TICKED, 0)
            if ticks == NEVER:
                blocks.kind, blocks.count, blocks.level = TICKED, 0, 0
            for i in range(blocks.count):
                cell_at(blocks, shape, i).key += ticks >> blocks.level
        return 0

    @cfunc
    @cython.exceptval(-1)
    def add_products(self, x: pointer[double], w: double) -> cython.int:
        """Take in values of which none is missing."""
        shape = address(self.layout.shape)
        small = declare(Wide[256])
        scratch: pointer[Wide] = small
        if scratch_size(shape) > sizeof(small):
            scratch = cast(pointer[Wide], allocate(scratch_size(shape)))
        add_several(self.row, shape, x, w, scratch)
        if scratch != small:
            PyMem_Free(scratch)
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        return self.append(self.summed(batch, ANYTHING))

    @cfunc
    def summed(self, batch: Batch, support: Support) -> State:
        return self.summed_after(self, batch, support)

    @cfunc
    def summed_after(self, earlier: "Sums", batch: Batch, support: Support) -> "Sums":
        """As `summed`, to be appended to sums that may have other variables."""
        terms: cython.Py_ssize_t = self.layout.shape.size
        count = max(min(batch.size * terms >> 21, 16, max(2, (1 << 17) // terms)), 1)
        # Weights may decay, and then only they can tell how wide a cell should be.
        size: longlong = batch.size if count > 1 and batch.w is None else 0
        tasks = []
        for i in range(count):
            part = cast(Sums, self.blank())
            if batch.t is None:
                part.follow(earlier, batch.size * i // count, size or (i > 0))
            tasks.append((part, batch.size * i // count, batch.size * (i + 1) // count))
        if count == 1:
            return sum_range(batch, support, tasks[0])
        total, *parts = in_threads(partial(sum_range, batch, support), tasks)
        if total is None or None in parts:
            return None
        for part in parts:
            total.append(part)
        return total

    @cfunc
    def add_spans(self, states: list, batch: Batch, bounds: Any) -> cython.int:
        first, last = int(bounds[0]), int(bounds[len(states)])
        count = min(8, 1 + (last - first >> 18))
        shares = [first + (last - first) * i // count for i in range(count + 1)]
        cuts = np.searchsorted(bounds, shares).tolist()
        in_threads(partial(add_spans_to_rows, states, batch, bounds), pairwise(cuts))
        return 0

    @ccall
    def blank(self) -> State:
        return empty_sums(self.layout, self.source is INDEPENDENT)

    @ccall
    def copy(self) -> State:
        other = new_sums(self.layout, self.row)
        other.share_blocks(self)
        return other

    @cfunc
    def copy_over(self, spare: State) -> State:
        spare.become(self)
        return spare

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        memcpy(self.row, cast(Sums, spent).row, self.layout.shape.bytes)
        self.share_blocks(cast(Sums, spent))
        self.changes += 1
        return 0

    @cfunc
    @cython.exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        theirs = cast(Sums, other, typecheck=True)
        shape = address(self.layout.shape)
        if theirs.layout.shape.bytes != shape.bytes:
            raise TypeError("rows of different layouts")
        self.changes += 1
        if self.source is INDEPENDENT or not theirs.row.n:
            return self.merge_row(theirs)
        if (
            not self.row.n
            and (theirs.blocks or not self.blocks)
            and theirs.source is not INDEPENDENT
        ):
            self.merge_row(theirs)
            self.share_blocks(theirs)
            return 0
        slot, n = self.slot(), self.row.n
        theirs.fetch_blocks()
        if not (slot[0] or theirs.blocks or n + theirs.row.n > FIRST_CELL):
            self.merge_row(theirs)
            self.due = self.row.n
            return 0
        theirs = cast(Sums, theirs.copy())
        theirs.source = None
        spent = theirs.settled(0)
        own = self.settled(spent.count)
        self.merge_row(theirs)
        settle(own, self.row, shape, False)
        settle(spent, self.row, shape, False)
        join_cells(own, spent, shape, n, theirs.row.n, later)
        self.due = self.row.n
        return 0

    @cfunc
    @cython.exceptval(check=True)
    def settled(self, more: cython.int) -> pointer[Blocks]:
        """The blocks as cells of their own kind, with room for `more`."""
        slot = self.slot()
        kind: cython.int = slot[0].kind if slot[0] and slot[0].kind != EDGES else IN_ORDER
        return settled_cells(slot, self.row, address(self.layout.shape), kind, more)

    @cfunc
    @cython.exceptval(-1)
    def merge_row(self, theirs: "Sums") -> cython.int:
        shape = address(self.layout.shape)
        small = declare(double[48])  # for a copy of their row, whose pivots may have to move
        if shape.bytes > sizeof(small):
            theirs = new_sums(self.layout, theirs.row)
            merge_rows(self.row, theirs.row, shape)
        else:
            merge_rows(self.row, cast(pointer[Row], memcpy(small, theirs.row, shape.bytes)), shape)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.changes += 1
        self.scale *= factor
        fade_row(self.row, address(self.layout.shape), factor)
        return sums_of(self.row, self.layout.shape.width)[0].hi > 0

    @cfunc
    def drop_faded(self) -> cython.int:
        if has_faded_away(self.row, address(self.layout.shape)):
            self.empty()
        return 0

    @cfunc
    def empty(self) -> cython.int:
        """Forget all but the count of missing events."""
        n_missing = self.row.n_missing
        self.become(self.blank())
        self.row.n_missing = n_missing
        return 0

    @cfunc
    def without(self, event: Event) -> State:
        return self.without_values(event.numbers() if event.x == event.x else cython.NULL, event.w)

    @cfunc
    def without_values(self, x: pointer[double], w: double) -> "Sums":
        """`x` is null for a missing event."""
        shape = address(self.layout.shape)
        result = cast(Sums, self.copy())
        if not x:
            if self.row.n_missing == 0:
                raise InvalidObservation("the missing event to revert was never added")
            result.row.n_missing -= 1
            return result
        if w and result.slot() and result.blocks:
            take_back(result.settled(0), shape, x, w)
        scratch = cast(pointer[Wide], allocate(scratch_size(shape)))
        outcome = revert_values(result.row, shape, x, w, scratch)
        PyMem_Free(scratch)
        if outcome == NEVER_ADDED:
            raise InvalidObservation("the event to revert was never added")
        if outcome == DIGITS_LOST:
            raise PrecisionLost(
                "reverting this event would cancel the digits of those that stay: "
                "use om.Rolling, which never subtracts"
            )
        result.due = result.row.n
        for v in range(shape.width if result.blocks else 0):
            if spread_of(result.row, shape, v).hi <= 1e-5 * spread_of(self.row, shape, v).hi:
                result.delay(NEVER)  # a spike has left, and taken the blocks' digits with it
        return result

    @ccall
    @cython.exceptval(-1)
    def vouch(self, v: cython.int, k: cython.int) -> cython.int:
        """Raise unless the sums hold a variable's powers up to `k`."""
        if v < self.layout.shape.width and holds(self.row, address(self.layout.shape), v, k):
            return 0
        if variables_of(self.row)[v].flags & SUBTRACTED:
            raise PrecisionLost(
                f"moment {k} has lost its digits, to a revert or to plain power sums far from 0"
            )
        raise PrecisionLost(f"the values or weights are too small for moment {k}: rescale them")

    @cfunc
    @cython.exceptval(-1.5, check=True)
    def mean(self, v: cython.int) -> double:
        self.vouch(v, 1)
        return mean_of(self.row, address(self.layout.shape), v)

    @cfunc
    @cython.exceptval(-1.5, check=True)
    def variance(self, v: cython.int) -> double:
        self.vouch(v, 2)
        return variance_of(self.row, address(self.layout.shape), v)

    @ccall
    def tally(self) -> Tally:
        return Tally(self.row.n, self.row.n_missing, 0)

    @ccall
    def power_sums(self) -> "Sums":
        return self

    @ccall
    def only_sums(self) -> "Sums":
        return self

    @ccall
    def is_independent(self) -> cython.bint:
        return self.source is INDEPENDENT

    @property
    def form(self) -> dict[str, Any]:
        weights = "counts" if self.layout.counts else "relative"
        return {"order": self.layout.order, "weights": weights}

    @property
    def n(self) -> int:
        return self.row.n

    @property
    def weight(self) -> float:
        return sums_of(self.row, self.layout.shape.width)[0].hi

    @property
    def n_eff(self) -> float:
        if self.layout.shape.width:
            self.vouch(0, 0)
        return n_eff_of(self.row, address(self.layout.shape), self.layout.counts)

    @ccall
    def worth(self) -> double:
        return worth_of(self.row, address(self.layout.shape), self.layout.counts)

    @ccall
    def has_faded(self) -> cython.bint:
        return self.layout.shape.width > 0 and variables_of(self.row).flags & FADED != 0

    @property
    def sample_size(self) -> float:
        """The n of a regression's degrees of freedom: its rows, unless counted or faded."""
        return self.n_eff if self.layout.counts or self.has_faded() else self.row.n

    def summary(self) -> list[float]:
        """SUMMARY, then the central moments from the second on, of a single variable."""
        out = declare(double[32])
        assert self.layout.shape.width == 1
        summarise(self.row, address(self.layout.shape), self.layout.counts, out, 1)
        return [out[i] for i in range(MEAN + self.layout.shape.size - 1)]

    def power_sum(self, k: cython.int) -> float:
        """The sum of a single variable's k-th powers, about 0."""
        assert self.layout.shape.width == 1 and 0 <= k < self.layout.shape.size
        moved = self.about_zero()
        return sums_of(moved.row, 1)[k].hi

    @cfunc
    def about_zero(self) -> "Sums":
        """A copy with no blocks, whose pivots are 0."""
        moved = new_sums(self.layout, self.row)
        for v in range(self.layout.shape.width):
            move_pivot(moved.row, address(self.layout.shape), v, 0.0)
        return moved

    def wide(self) -> tuple[Any, Any]:
        """The pivots, and the sum of each term about them as a (high, low) pair."""
        shape = self.layout.shape
        variables, sums = variables_of(self.row), sums_of(self.row, shape.width)
        pivots = [variables[v].pivot for v in range(shape.width)]
        return np.array(pivots), np.array([(sums[i].hi, sums[i].lo) for i in range(shape.size)])

    @ccall
    def is_indicator(self, v: cython.int) -> cython.bint:
        """Whether a variable has only been 0 or 1, so that its variance is p (1 - p)."""
        shape, variable = address(self.layout.shape), variables_of(self.row)[v]
        if variable.low not in (0, 1) or variable.high not in (0, 1):
            return False
        share = mean_of(self.row, shape, v)
        return not share * (1 - share) - variance_of(self.row, shape, v) > 1e-14

    def single(self, v: cython.int) -> "Sums":
        """A copy of the sums of one variable's own powers."""
        layout = self.layout
        return rearranged(self, full_layout(1, layout.shape.axes[v].top, layout.counts), [v])

    def dump(self) -> Any:
        return self.dump_many([self])

    def restore(self, data: Any) -> None:
        self.restore_many([self], data)

    def dump_many(self, states: list) -> Any:
        shape = address(self.layout.shape)
        return {"rows": dumped_rows(states, shape)} | dumped_blocks(states, shape)

    def restore_many(self, states: list, data: Any) -> None:
        restore_rows(states, data["rows"], address(self.layout.shape))
        if "blocks" in data and self.source is not INDEPENDENT:
            restore_blocks(states, data["blocks"], address(self.layout.shape))


def summaries(states: list[State], like: State) -> Any:
    """The `summary` of the power sums of many states, as the columns of an array."""
    layout, count = like.power_sums().layout, len(states)
    table = np.full((len(SUMMARY) + layout.shape.size - 2, count), NAN)
    out: double[:, ::1] = table
    state: State
    for i, state in enumerate(states):
        sums = state.power_sums()
        assert sums.layout.shape.bytes == layout.shape.bytes and layout.shape.width == 1
        summarise(sums.row, address(layout.shape), layout.counts, address(out[0, i]), count)
    return table


def raw_sums(states: list[Sums], vouched: bool) -> Any:
    """By state, the sum of each term about 0. If `vouched`, those of degree 1 have their digits."""
    shape = cast(Sums, states[0], typecheck=True).layout.shape
    table: double[:, ::1] = np.empty((len(states), shape.size))
    state: Sums
    for i, state in enumerate(states):
        assert state.layout.shape.bytes == shape.bytes
        for v in range(shape.width if vouched and state.row.n else 0):
            state.vouch(v, 1)
        moved = state.about_zero()
        for k in range(shape.size):
            table[i, k] = rounded(sums_of(moved.row, shape.width)[k])
    return np.asarray(table)
