"""A column of times of day, which goes with a column of dates."""

import re
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from .keys import Keys
from .problems import ReadError, shown
from .rule import Column
from .times import Times

_DAY = "1970-01-01 "


class Clocks(Times):
    """Reads seconds since midnight, in UTC if the cell has a zone.

    >>> [Clocks().one(cell) for cell in ("9:30 pm", "0930", "24", 0.375)]
    [77400.0, 34200.0, 86400.0, 32400.0]
    """

    _digits = 0  # the most in a cell: 15 is an hour, but among cells such as 930 it is 00:15

    def learn(self, cells: Column) -> None:
        texts = Keys().many(cells)[0]
        lengths = pc.binary_length(texts.filter(pc.ascii_is_decimal(texts)))
        self._digits = max(self._digits, pc.max(lengths).as_py() or 0)

    def clean(self, cells: pa.Array) -> pa.Array | None:
        if not pa.types.is_string(cells.type) or self._digits or self.kind is None:
            return None
        return super().clean(pc.binary_join_element_wise(_DAY, cells, ""))

    def _read(self, cell: object) -> datetime | float | None:
        if self._numbers.is_missing(cell):
            return None
        if isinstance(cell, timedelta):  # as spreadsheets hold 24:00
            return datetime(1970, 1, 1) + cell
        text = re.sub(r"^\d+[-/.]\d+[-/.]\d+[ T](?=\d)", "", Keys().one(cell) or "")
        if text.isdecimal():
            width = max(len(text), self._digits)
            text = ":".join(re.findall("..", text.zfill(width + width % 2)))
        elif re.fullmatch(r"0[.,]\d{3,}|0[.,]2?5|0[.,]75", text):  # a spreadsheet's share of a day
            return datetime(1970, 1, 1) + self._days(float(text.replace(",", ".")))
        try:
            return super()._read(_DAY + text)
        except ReadError as error:
            raise type(error)(f"{shown(cell)} is not a time of day") from None
