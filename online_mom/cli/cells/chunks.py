"""From cells to chunks of values, with every row accounted for."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import starmap

import numpy as np
import pyarrow as pa

from .batch import Batch
from .clocks import Clocks
from .file_options import Options
from .keys import Keys, folded
from .numbers import Numbers
from .problems import Ambiguous, ReadError, shown
from .rule import Column, Faults, Rule, floats_of
from .times import TimeColumn, Times
from .where import Comparison, Filter
from .zones import WallClock

_EXAMPLES = 5


@dataclass
class Tally:
    """What became of the rows. Titles, the header and blank rows are not rows.

    >>> Tally(read=10, filtered=3, bad=1).kept
    6
    """

    read: int = 0
    filtered: int = 0
    bad: int = 0
    examples: list[str] = field(default_factory=list)  # where the first bad rows are, and why

    @property
    def kept(self) -> int:
        return self.read - self.filtered - self.bad


@dataclass(frozen=True)
class Chunk:
    """Some rows of one file, by the column names that were asked for.

    >>> Chunk({"x": np.array([1.0, -2.0])}, {}, {}, "calls.csv, line", np.array([2, 5])).place(1)
    'calls.csv, line 5'
    """

    numbers: dict[str, np.ndarray]  # float64, NaN where missing
    keys: dict[str, pa.StringArray]  # null where missing
    times: dict[str, TimeColumn]
    origin: str
    lines: np.ndarray

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        """The file and line of a row of this chunk."""
        return f"{self.origin} {self.lines[row]}"

    def only(self, rows: np.ndarray) -> "Chunk":
        """The rows where this mask is true."""
        return Chunk(
            {name: values[rows] for name, values in self.numbers.items()},
            {name: keys.filter(rows) for name, keys in self.keys.items()},
            {name: TimeColumn(t.seconds[rows], t.kind) for name, t in self.times.items()},
            self.origin,
            self.lines[rows],
        )


class Chunker:
    """What the readers of files and of feeds share."""

    def __init__(
        self,
        *,
        numbers: Sequence[str] = (),
        keys: Sequence[str] = (),
        times: Sequence[str] = (),
        clock: str | None = None,
        where: Iterable[str] = (),
        tests: Iterable[str] = (),
        options: Options | None = None,
    ) -> None:
        self._numbers, self._keys = numbers, keys
        self._times = {name: Times() for name in times}
        self._clock = [clock] if clock else []  # the time of day, where the times are dates
        self._where = [Comparison.parse(expression) for expression in where]
        self._tests = {test: Comparison.parse(test) for test in tests}  # numbers of 1 or 0
        tested = [c.column for c in (*self._where, *self._tests.values())]
        self._wanted = list(dict.fromkeys([*numbers, *keys, *times, *self._clock, *tested]))
        self._options = options or Options()
        self.tally = Tally()

    def reject(self, chunk: Chunk, row: int, reason: object, column: str | None = None) -> None:
        """Treat a row that was handed out as bad after all: raise, or count it if skipping."""
        self._refuse(ReadError(f"{_cell(chunk.place(row), column)}: {reason}"))

    def _start_file(self, delimiter: str | None) -> None:
        """Each file has its own conventions, but all must have the same kind of time."""
        options = dataclasses.replace(self._options, delimiter=delimiter)
        numbers, zone = Numbers(options), options.source_tz
        self._times = {n: Times(options, None if zone else t.kind) for n, t in self._times.items()}
        self._clocks = Clocks(options)
        self._walls = {name: WallClock(zone) for name in self._times} if zone else {}
        self._filters = [(c.column, Filter(c, options, numbers)) for c in self._where]
        self._rules: list[tuple[str, Rule]] = [
            *((name, Numbers(options, numbers)) for name in self._numbers),
            *((c.column, Filter(c, options, numbers)) for c in self._tests.values()),
            *((name, Keys()) for name in self._keys),
            *self._times.items(),
            *((name, self._clocks) for name in self._clock),
        ]

    def _chunk(self, batch: Batch, origin: str) -> Chunk:
        faults: dict[int, tuple[str | None, ReadError]] = {}

        def read(name: str, rule: Rule) -> pa.Array:
            values, errors = rule.many(_cells(batch, name, rule))
            faults.update((row, (name, error)) for row, error in errors.items())
            return values

        keep = np.ones(len(batch.lines), bool)
        for name, test in self._filters:  # a cell that cannot be tested stays, to be reported
            keep &= floats_of(read(name, test)) != 0
        columns = [read(name, rule) for name, rule in self._rules]
        rest = iter(columns)
        numbers = {name: floats_of(next(rest)) for name in (*self._numbers, *self._tests)}
        keys = {name: next(rest) for name in self._keys}
        times = {name: TimeColumn(floats_of(next(rest)), t.kind) for name, t in self._times.items()}
        clock = next(rest, None)
        for name, own in times.items():
            own = own if clock is None else self._at_clock(own, floats_of(clock))
            times[name], errors = self._in_zone(name, own, keep, list(keys.values()))
            faults.update((row, (name, error)) for row, error in errors.items())
        faults.update((row, (None, error)) for row, error in batch.suspect.items())

        headers = [row for row in faults if _repeats_header(batch, row)]
        keep[headers] = False
        self.tally.read += len(keep) - len(headers) + len(batch.broken)
        self.tally.filtered += len(keep) - len(headers) - int(np.count_nonzero(keep))
        bad = {int(batch.lines[row]): fault for row, fault in faults.items() if keep[row]}
        bad.update((line, (None, error)) for line, error in batch.broken.items())
        for line, (column, error) in sorted(bad.items()):
            place = _cell(f"{origin} {line}", column)
            self._refuse(type(error)(f"{place}: {error}"))
        keep[list(faults)] = False
        chunk = Chunk(numbers, keys, times, origin, batch.lines)
        return chunk if keep.all() else chunk.only(keep)

    def _at_clock(self, dates: TimeColumn, clock: np.ndarray) -> TimeColumn:
        if dates.kind == "seconds":
            raise ReadError("of two --time columns, the first must hold the dates")
        if dates.kind == "aware":
            return TimeColumn(dates.seconds + clock, "aware")
        return TimeColumn(dates.seconds // 86400 * 86400 + clock, self._clocks.kind or dates.kind)

    def _in_zone(
        self, name: str, times: TimeColumn, keep: np.ndarray, keys: list[pa.Array]
    ) -> tuple[TimeColumn, Faults]:
        if not self._walls or times.kind != "naive":
            return times, {}
        utc, faults = self._walls[name].in_utc(np.where(keep, times.seconds, np.nan), keys)
        return TimeColumn(utc, "aware"), faults

    def _refuse(self, error: ReadError) -> None:
        if isinstance(error, Ambiguous):
            raise error
        if not self._options.skip_bad:
            codes = "; --missing names a code for no value" if ", column " in str(error) else ""
            raise ReadError(f"{error} (--skip-bad leaves such rows out{codes})")
        self.tally.bad += 1
        if len(self.tally.examples) < _EXAMPLES:
            self.tally.examples.append(str(error))


def _cells(batch: Batch, name: str, rule: Rule) -> Column:
    own = batch.columns[name]
    return own if isinstance(rule, Numbers) else batch.spread.get(name, own)


def _repeats_header(batch: Batch, row: int) -> bool:
    """As it does where files have been joined."""

    def is_name(name: str, cells: Column) -> bool:
        cell = cells[row] if isinstance(cells, list) else cells[row].as_py()
        return isinstance(cell, str) and folded(cell) == folded(name)

    return batch.delimiter is not None and all(starmap(is_name, batch.columns.items()))


def _cell(line: str, column: str | None) -> str:
    return f"{line}, column {shown(column)}" if column else line
