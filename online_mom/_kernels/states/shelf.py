"""The members of a keyed state, to be copied, counted and faded without visiting them all."""

import weakref
from typing import Any

import cython
from cython import cast, cclass, cfunc, declare, double, final

if not cython.compiled:
    from .protocol import State, Tally


MOST_VIEWS = declare(cython.const[cython.int], 8)


@final
@cclass
class Shelf:
    """A dict of states. Whoever is about to change one must get it from `to_change`.

    A copy starts as a view of its source, and holds only the members that the source has changed
    since, as they were. It becomes whole once it is changed itself, or is read in full.
    """

    __weakref__: object
    states: dict  # in a view, None stands for a key that the source has gained
    source: Any  # the Shelf that this is a view of
    size: cython.Py_ssize_t  # of a view
    views: list  # weak references
    # `counted` is the sum of the tallies of all members but those in `uncounted`, if that is set.
    counted: Tally
    uncounted: set
    lively: set  # if set, the keys of all members that may have any weight
    watched: cython.bint  # whether any of these three needs to hear of a change

    def __cinit__(self) -> None:
        self.states = {}

    @cfunc
    def count(self) -> cython.Py_ssize_t:
        return len(self.states) if self.source is None else self.size

    @cfunc
    def find(self, key: Any) -> State:
        """The member, which must not be changed, or None."""
        if self.source is not None and key not in self.states:
            return cast(Shelf, self.source).states.get(key)
        return self.states.get(key)

    @cfunc
    def whole(self) -> dict:
        """All the members, which must not be changed."""
        if self.source is not None:
            changed, states = self.states, {}
            for key, state in list(cast(Shelf, self.source).states.items()):
                own = changed[key] if key in changed else cast(State, state).copy()
                if own is not None:
                    states[key] = own
            states.update({key: own for key, own in changed.items() if own is not None})
            self.states, self.source = states, None
            self.watched = self.uncounted is not None
        return self.states

    @cfunc
    @cython.inline
    def to_change(self, key: Any) -> State:
        """The member, or None if there is none yet."""
        if self.watched:
            self.announce(key)
        return cast(State, self.states.get(key))

    @cfunc
    def announce(self, key: Any) -> cython.int:
        state: State = self.whole().get(key)
        view: Shelf
        for view in self.live_views():
            if key not in view.states:
                view.states[key] = None if state is None else state.copy()
        if self.uncounted is not None and key not in self.uncounted:
            if 2 * len(self.uncounted) > len(self.states):  # counting afresh will be as quick
                self.uncounted = None
            else:
                self.uncounted.add(key)
                if state is not None:
                    self.add_to_count(state, -1)
        if self.lively is not None:
            self.lively.add(key)
        self.watched = bool(self.views) or self.uncounted is not None or self.lively is not None
        return 0

    @cfunc
    def live_views(self) -> list:
        views = [reference() for reference in self.views or ()]
        live = [view for view in views if view is not None and cast(Shelf, view).source is self]
        if len(live) < len(views):
            self.views = [weakref.ref(view) for view in live]
        return live

    @cfunc
    def copy(self) -> "Shelf":
        view: Shelf = Shelf()
        view.source, view.size, view.watched = self, len(self.whole()), True
        if self.uncounted is not None:
            view.counted, view.uncounted = self.tally(), set()
        if view.size <= MOST_VIEWS:
            view.whole()
            return view
        views = self.live_views()
        if len(views) >= MOST_VIEWS:
            cast(Shelf, views[0]).whole()
        self.views, self.watched = [*(self.views or ()), weakref.ref(view)], True
        return view

    @cfunc
    def rewound(self, view: "Shelf") -> "Shelf":
        """A shelf with the members of a copy that nobody needs any more, in little memory."""
        if view.source is not self:
            return view
        for key, state in view.states.items():
            if state is None:
                self.states.pop(key, None)
            else:
                self.states[key] = state
        view.source, self.uncounted, self.lively = None, None, None
        return self

    @cfunc
    def add_to_count(self, state: State, sign: cython.int) -> cython.int:
        own = state.tally()
        self.counted.n += sign * own.n
        self.counted.n_missing += sign * own.n_missing
        self.counted.n_late += sign * own.n_late
        return 0

    @cfunc
    def tally(self) -> Tally:
        uncounted, self.uncounted = self.uncounted, None  # in case this is interrupted
        if uncounted is None:
            self.counted = Tally(0, 0, 0)
            for state in self.whole().values():
                self.add_to_count(cast(State, state), 1)
        for key in uncounted or ():
            if self.find(key) is not None:
                self.add_to_count(self.find(key), 1)
        self.uncounted, self.watched = set(), True
        return self.counted

    @cfunc
    def fade(self, factor: double) -> cython.bint:
        keys = list(self.whole() if self.lively is None else self.lively)
        lively = {key for key in keys if key in self.states and self.to_change(key).fade(factor)}
        self.lively, self.watched = lively, True
        return len(lively) > 0
