"""The state of `MomentDrift`: each value's rank among earlier ones, and bets on it.

Without a change, such ranks are uniform and independent whatever the distribution. A bet is a
density on ranks, so it pays 1 on average. Staking at most 1 more at each event then takes, on
average, at least `limit` events to win `limit`: the Shiryaev–Roberts rule, with no calibration.
"""

from typing import Any

import cython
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
from cython.cimports.libc.float import DBL_MAX
from cython.cimports.libc.math import INFINITY, exp, log
from cython.cimports.libc.string import memcpy, memmove, memset

from online_mom.errors import IncompatibleState

if not cython.compiled:
    from ..input.columns import Support
    from ..input.events import Batch
    from ..input.saved_values import require, saved_count
    from .clustering import Clustering, excess_of, note_rank
    from .predictor import RESTLESS, SETTLED, Predictor, note_alarm, refit, surprise
    from .protocol import State, Tally


MARKS = declare(cython.const[cython.int], 127)
BETS = declare(cython.const[cython.int], 12)
NUMBERS = declare(cython.const[cython.int], 190)  # in a Model

# `raised` is the logarithm of the factor by which clustering has raised the limit.
Model = cython.struct(predictor=Predictor, clustering=Clustering, raised=double)
Ledger = cython.struct(
    n=longlong,
    n_missing=longlong,
    n_drifts=longlong,
    alarmed=cython.bint,
    count=cython.int,
    marks=double[127],  # the first distinct values since the last alarm, in order
    # Bin 2i + 1 holds the values equal to mark i, and the even bins those between the marks.
    below=double[256],  # how many values lie in the bins before each
    winnings=double[12],
    total=double,  # of the winnings
    model=Model,
    evidence=double[12],  # the winnings at the last alarm
)


@ccall
def ranks_state(bets: Any, stakes: Any, limit: double) -> "Ranks":
    """`bets` has the cdf of each bet in a column, at even steps from rank 0 to rank 1."""
    ranks: Ranks = Ranks.__new__(Ranks)
    ranks.bets, ranks.stakes, ranks.limit, ranks.bar = bets, stakes, limit, limit
    assert ranks.bets.shape[0] > 1 and ranks.bets.shape[1] == ranks.stakes.shape[0] == BETS
    return ranks


@final
@cclass
class Ranks(State):
    ledger: Ledger
    bets: double[:, ::1]
    stakes: double[::1]
    limit: double
    bar: double  # the limit as it has been raised

    @cfunc
    @cython.exceptval(check=False)
    def observe(self, x: double) -> cython.void:
        own = address(self.ledger)
        own.alarmed = False
        if x != x:
            own.n_missing += 1
            return
        own.n += 1
        x = surprise(address(own.model.predictor), x)
        if own.model.predictor.sums.count > own.model.predictor.due and self.revise():
            self.restart()
        elif x == x:
            self.rank(min(max(x, -DBL_MAX), DBL_MAX))

    @cfunc
    @cython.exceptval(check=False)
    def revise(self) -> cython.bint:
        """Refit the model of dependence. True if the ranks must start again."""
        model = address(self.ledger.model)
        if (
            model.predictor.sums.count > SETTLED
            and not (model.predictor.unrest > 2 and model.predictor.calm < RESTLESS)
            and self.ledger.total * self.ledger.total > self.bar
        ):
            return False  # a change may be under way, and must not be explained away
        unlike = refit(address(model.predictor), excess_of(address(model.clustering), 3) > 1)
        if unlike:
            memset(address(model.clustering), 0, sizeof(Clustering))
        model.raised = (excess_of(address(model.clustering), 4) - 1) * log(self.limit)
        self.set_bar()
        return unlike

    @cfunc
    @cython.exceptval(check=False)
    def set_bar(self) -> cython.void:
        self.bar = self.limit * exp(min(self.ledger.model.raised, 500.0))

    @cfunc
    @cython.exceptval(check=False)
    def restart(self) -> cython.void:
        self.ledger.count, self.ledger.below[1], self.ledger.total = 0, 0, 0
        for i in range(BETS):
            self.ledger.winnings[i] = 0

    @cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def rank(self, x: double) -> cython.void:
        own = address(self.ledger)
        at = self.bin_of(x)
        places = own.below[2 * own.count + 1] + 1
        low, high = own.below[at] / places, (own.below[at + 1] + 1) / places
        i: cython.int
        for i in range(at + 1, 2 * own.count + 2):
            own.below[i] += 1
        note_rank(address(own.model.clustering), low, high)
        own.total = self.settle(low, high)
        if own.total >= self.bar:
            own.alarmed = True
            slight = own.winnings[0] + own.winnings[1] + own.winnings[2] + own.winnings[3]
            note_alarm(address(own.model.predictor), 10 * slight > own.total)
            own.n_drifts += 1
            memcpy(own.evidence, own.winnings, sizeof(own.winnings))
            self.restart()

    @property
    def last_evidence(self) -> list[float]:
        """What each bet had won at the last alarm."""
        return [self.ledger.evidence[i] for i in range(BETS)]

    @cfunc
    @cython.exceptval(check=False)
    def bin_of(self, x: double) -> cython.int:
        """A new value becomes a mark while there is room. Until then the even bins are empty."""
        own = address(self.ledger)
        i: cython.int = 0
        step: cython.int = 64
        while step:
            if i + step <= own.count:
                i += step * (own.marks[i + step - 1] < x)
            step >>= 1
        if i < own.count and own.marks[i] == x:
            return 2 * i + 1
        if own.count == MARKS:
            return 2 * i
        later = (own.count - i) * sizeof(double)
        memmove(address(own.marks[i + 1]), address(own.marks[i]), later)
        memmove(address(own.below[2 * i + 2]), address(own.below[2 * i]), 2 * later + 16)
        own.marks[i] = x
        own.count += 1
        return 2 * i + 1

    @cfunc
    @cython.exceptval(check=False)
    def settle(self, low: double, high: double) -> double:
        """Pay each bet its mean density over the ranks that the value may have. The total."""
        steps: cython.int = self.bets.shape[0] - 1
        first: cython.int = min(cast(cython.int, low * steps), steps - 1)
        last: cython.int = min(cast(cython.int, high * steps), steps - 1)
        past_first, past_last = low * steps - first, high * steps - last
        a, b = address(self.bets[first, 0]), address(self.bets[last, 0])
        # A value that ties with all others says nothing, so nothing is staked on it.
        stake, per_rank, total = 1 - (high - low), 1 / (high - low), 0.0
        i: cython.int
        for i in range(BETS):
            mass = b[i] - a[i] + past_last * (b[i + BETS] - b[i])
            mass -= past_first * (a[i + BETS] - a[i])
            won = (self.ledger.winnings[i] + stake * self.stakes[i]) * max(mass, 0.0) * per_rank
            self.ledger.winnings[i] = won
            total += won
        return total

    @cfunc
    @cython.exceptval(-1)
    def add_values(self, x: pointer[double], w: double) -> cython.int:
        self.observe(x[0])
        return 0

    @ccall
    def blank(self) -> State:
        return ranks_state(self.bets, self.stakes, self.limit)

    @ccall
    def copy(self) -> State:
        other = cast(Ranks, self.blank())
        memcpy(address(other.ledger), address(self.ledger), sizeof(Ledger))
        other.set_bar()
        return other

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        self.ledger = cast(Ranks, spent).ledger
        self.set_bar()
        return 0

    @cfunc
    def summed(self, batch: Batch, support: Support) -> State:
        return None  # a rank depends on the earlier values, so a batch cannot be summed apart

    @cfunc
    @cython.exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        raise IncompatibleState(
            "drift detectors cannot be merged: a drift depends on the order of events, "
            "and the events of two shards have no shared order"
        )

    @ccall
    def tally(self) -> Tally:
        return Tally(self.ledger.n, self.ledger.n_missing, 0)

    def dump(self) -> Any:
        own = address(self.ledger)
        marks = [own.marks[i] for i in range(own.count)]
        bins = [int(own.below[i + 1] - own.below[i]) for i in range(2 * own.count + 1)]
        winnings = [own.winnings[i] for i in range(BETS)]
        return {
            "n": own.n,
            "n_missing": own.n_missing,
            "n_drifts": own.n_drifts,
            "alarmed": bool(own.alarmed),
            "marks": marks,
            "counts": bins,
            "evidence": winnings,
            "last_evidence": self.last_evidence,
            "model": [cast(pointer[double], address(own.model))[i] for i in range(NUMBERS)],
        }

    def restore(self, data: Any) -> None:
        own = address(self.ledger)
        marks, bins, winnings = data["marks"], data["counts"], data["evidence"]
        own.n, own.n_missing = saved_count(data["n"]), saved_count(data["n_missing"])
        own.n_drifts, own.alarmed = saved_count(data["n_drifts"]), data["alarmed"] is True
        sized = len(marks) <= MARKS and len(bins) == 2 * len(marks) + 1 and len(winnings) == BETS
        require(sized, "a drift detector's lists have the wrong lengths")
        i: cython.int
        for i in range(len(marks)):
            own.marks[i] = marks[i]
            require((own.marks[i - 1] if i else -INFINITY) < own.marks[i], "marks are out of order")
        for i in range(len(bins)):
            own.below[i + 1] = own.below[i] + saved_count(bins[i])
        require(sum(bins) <= min(own.n, 2**52), "more values are ranked than were seen")
        require(len(marks) == MARKS or not any(bins[::2]), "values lie between unfinished marks")
        for i in range(BETS):
            own.winnings[i] = winnings[i]
            require(0 <= own.winnings[i] <= 1e250, "the evidence is out of range")
            own.total += own.winnings[i]
        own.count = len(marks)
        last = data.get("last_evidence", (0.0,) * BETS)
        numbers = data.get("model", (0.0,) * NUMBERS)
        require(len(last) == BETS and len(numbers) == NUMBERS, "a drift detector is incomplete")
        require(
            all([abs(number) <= DBL_MAX for number in last + numbers]) and numbers[0] >= 0,
            "a number is out of range",
        )
        for i in range(BETS):
            own.evidence[i] = last[i]
        for i in range(NUMBERS):
            cast(pointer[double], address(own.model))[i] = numbers[i]
        self.set_bar()
