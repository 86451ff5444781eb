"""`--where`: one comparison, parsed and never evaluated."""

import contextlib
import operator
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from .dates import seconds_of
from .file_options import Options
from .keys import Keys
from .numbers import Numbers
from .problems import Ambiguous, ReadError, shown
from .rule import Column, Rule, texts_in
from .times import Times

_OPERATORS = {
    "==": (operator.eq, pc.equal),
    "!=": (operator.ne, pc.not_equal),
    "<": (operator.lt, pc.less),
    "<=": (operator.le, pc.less_equal),
    ">": (operator.gt, pc.greater),
    ">=": (operator.ge, pc.greater_equal),
}
_EQUALITY = ("==", "!=")
_COMPARISON = re.compile(
    r"""\s*(?:(["'`])(?P<quoted>.+?)\1\s*|(?P<column>[^=!<>]+))(?P<operator>[=!<>]=|[=<>])\s*"""
    r"""(?:(["'])(?P<text>(?:(?!\5).)*)\5\s*|(?P<bare>[^=<>"'\s][^=<>]*))"""
)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+:\d\d:\d\d")
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that a float would not give back


@dataclass(frozen=True)
class Comparison:
    """A column, an operator and a value.

    >>> Comparison.parse("handle > 0")
    Comparison(column='handle', operator='>', value=0.0)
    >>> Comparison.parse("agent=007")
    Comparison(column='agent', operator='==', value='007')
    """

    column: str
    operator: str
    value: str | float | datetime

    @classmethod
    def parse(cls, expression: str) -> Self:
        match = _COMPARISON.fullmatch(expression)
        if not match:
            raise ReadError(
                f"--where {shown(expression)} is not one comparison such as 'handle>0': "
                "repeat --where for several, and quote a value that holds <, > or ="
            )
        column = (match["quoted"] or match["column"]).strip()
        sign = "==" if match["operator"] == "=" else match["operator"]
        text = (match["bare"] or match["text"]).strip()
        if sign in _EQUALITY and (not match["bare"] or _CODE.fullmatch(text)):
            return cls(column, sign, Keys().one(text) or "")
        value = _literal(text)
        if isinstance(value, str) and sign not in _EQUALITY:
            raise ReadError(
                f"--where {shown(expression)}: {sign} needs a number such as 1234.5, "
                "a duration such as 0:03:25 or a date such as 2026-04-03"
            )
        return cls(column, sign, value)


def _literal(text: str) -> str | float | datetime:
    if _NUMBER.fullmatch(text):
        return Numbers(exact=False).one(text) or 0.0
    with contextlib.suppress(ValueError):
        if text[4:5] == "-":
            return datetime.fromisoformat(text)
    return Keys().one(text) or ""


class Filter(Rule):
    """Tests the cells of one column. A missing cell is unequal to any value, and in no order.

    >>> positive = Filter(Comparison.parse("handle>0"))
    >>> [positive.one(cell) for cell in ("0:03:25", 0, "NA")]
    [True, False, False]
    """

    type = pa.bool_()

    def __init__(
        self, comparison: Comparison, options: Options | None = None, numbers: Numbers | None = None
    ) -> None:
        value = comparison.value
        self._rule: Rule
        if isinstance(value, datetime):
            self._rule = Times(options, "aware" if value.tzinfo else "naive")
            value = seconds_of(value)
        else:
            self._rule = (
                Keys() if isinstance(value, str) else Numbers(options, numbers, exact=False)
            )
        self._value = value
        self._compare, self._compare_all = _OPERATORS[comparison.operator]
        self._if_missing = self._compare("", value) if value == "" else comparison.operator == "!="
        # A column tested for being 7 may hold other things than numbers, and 007 is not 7.
        self._among_codes = isinstance(comparison.value, float) and comparison.operator in _EQUALITY

    def one(self, cell: object) -> bool:
        if self._among_codes and isinstance(cell, str) and _CODE.fullmatch(cell.strip()):
            return self._if_missing
        try:
            value = self._rule.one(cell)
        except ReadError as error:
            if isinstance(error, Ambiguous) or not self._among_codes:
                raise
            value = None
        return self._if_missing if value is None else self._compare(value, self._value)

    def learn(self, cells: Column) -> None:
        self._rule.learn(cells)

    def clean(self, cells: pa.Array) -> pa.Array | None:
        if (values := self._rule.clean(cells)) is None:
            return None
        if self._among_codes and pa.types.is_string(cells.type):
            equal = cells.filter(pc.equal(values, self._value)).unique().to_pylist()
            if any(_CODE.fullmatch(text.strip()) for text in equal):
                return None
        return self._compare_all(values, self._value).fill_null(self._if_missing)


class Spelling:
    """Notices a tested text that no cell has, though some have it in another letter case."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._other = comparison, ""
        self._is_settled = not (isinstance(comparison.value, str) and comparison.value)

    def learn(self, columns: dict[str, Column]) -> None:
        if self._is_settled:
            return
        column, value = self._comparison.column, str(self._comparison.value)
        texts = pc.utf8_trim_whitespace(texts_in(columns[column]))
        alike = texts.filter(pc.equal(pc.utf8_lower(texts), value.lower())).unique().to_pylist()
        self._is_settled, self._other = value in alike, next(iter(alike), self._other)

    def check(self) -> None:
        if self._other and not self._is_settled:
            column, value = self._comparison.column, self._comparison.value
            raise Ambiguous(
                f"no cell of column {shown(column)} is {shown(value)}, but some are "
                f"{shown(self._other)}: a test minds letter case"
            )
