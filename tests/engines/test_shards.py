from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om
from online_mom.engines.shards import bucket, label, merged, split

KEYS = st.none() | st.integers(-3, 3) | st.text(max_size=2) | st.sampled_from([1.0, 0.5, -np.inf])


@given(st.lists(st.tuples(KEYS | st.tuples(KEYS, KEYS), st.integers(0, 9))), st.integers(1, 5))
def test_a_split_loses_and_repeats_nothing(events, count):
    groups = om.Grouped(om.Moments())
    for key, x in events:
        groups.update(key, x)
    parts = split(groups, lambda key: bucket(key, count)).values()
    assert sum(len(om.loads(part)) for part in parts) == len({key for key, _ in events})
    for key, m in merged(parts, groups.clone()).items():
        assert m.power_sum(1) == pytest.approx(sum(x for own, x in events if own == key))


def test_labels_are_those_that_checkpoints_hold():
    noon = datetime(1970, 1, 1, 12, tzinfo=UTC)
    assert {label(key) for key in (1, 1.0, True, Decimal("1.00"))} == {b"(1, 1)"}
    assert label(noon) == label(noon.astimezone(ZoneInfo("Asia/Tokyo"))) == b"43200.0"
    assert label(("ü", None, date(2020, 1, 2))) == rb"('\xfc', None, '2020-01-02')"


@pytest.mark.parametrize("dtype", ["i8", "u8", "f8", "M8[s]", "M8[ns]"])
def test_columns_off_the_network_may_be_unaligned(dtype):
    aligned = (np.arange(500) * 1000).astype(dtype)
    shifted = np.frombuffer(b"\0" + aligned.tobytes(), dtype, offset=1)
    template, columns = om.Decayed(om.Moments(), 5), {"x": "x", "by": "k", "t": "k"}
    ours, expected = (
        om.aggregate({"k": k, "x": np.ones(500)}, template, **columns) for k in (shifted, aligned)
    )
    assert om.dumps(ours) == om.dumps(expected)
