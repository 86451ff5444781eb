"""Every view of a state's fits tells the same."""

import io
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import online_mom as om
from online_mom.checks import Events
from online_mom.cli.commands import command
from tests.catalogue import LEAVES


def grouped(leaf):
    template, x, y = (*LEAVES[leaf], None, None)[:3]
    groups = om.Grouped(template)
    events = Events.suited_to(groups, x, y)
    return events.by_batch(groups), events


@pytest.mark.parametrize("leaf", sorted(LEAVES.keys() - {"GMM", "from_scipy"}))
def test_the_frame_the_csv_and_the_json_agree(leaf, tmp_path):
    groups, _ = grouped(leaf)
    om.save(groups, tmp_path / "state.mom")
    csv, records = (
        CliRunner().invoke(command, ["show", str(tmp_path / "state.mom"), form]).stdout
        for form in ("--csv", "--json")
    )
    frame = groups.to_frame()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(csv)), frame, check_dtype=False)
    for row, record in zip(frame.to_dict("records"), json.loads(records), strict=True):
        estimate = groups[row["key"]].estimate()
        assert record["params"] == pytest.approx(estimate.params)
        for name, error in estimate.std_errors.items():
            found = row[name], row.get(f"{name}_se", np.nan)
            assert found == pytest.approx((estimate.params[name], error), nan_ok=True)


@pytest.mark.parametrize(
    ("leaf", "figure"),
    [
        ("LinearRegression", "r2"),
        ("ChangePoint", "shape"),
        ("Patience", "p_abandon"),
        ("BestFit", "model"),
        ("IVRegression", "first_stage_f_a"),
        ("CrossMoments", "cov(a, b)"),
    ],
)
def test_a_distributed_frame_has_the_same_columns(leaf, figure):
    groups, events = grouped(leaf)
    key, x, *y = events.columns
    features = x if isinstance(x, dict) else {"x": x}
    frame = pd.DataFrame({"k": key, **features, **events.named} | dict(zip("y", y, strict=False)))
    names = {
        "x": list(x) if isinstance(x, dict) else "x",
        "y": "y" if y else None,
        "w": "w",
        "t": "t",
    }
    lazy = om.estimates(dd.from_pandas(frame, 1), groups.template, by="k", **names)
    ours, local = (
        lazy.compute(scheduler="sync").reset_index(drop=True),
        groups.to_frame(names=["k"]),
    )
    assert figure in local
    pd.testing.assert_frame_equal(ours[local.columns], local, check_dtype=False)


def test_the_errors_of_moments():
    """For a normal, they are the roots of σ²/n, 2σ⁴/n, 6/n and 24/n."""
    n = 2_000_000
    x, m = np.random.default_rng(0).normal(5, 2, n), om.Moments(8)
    m.update_many(x)
    errors = m.estimate().std_errors
    assert errors["mean"] == pytest.approx(stats.sem(x))
    assert [*errors.values()] == pytest.approx(np.sqrt(np.array([4, 32, 6, 24]) / n), rel=0.03)
    with pytest.raises(om.NotEnoughData):
        om.Moments().estimate()


def test_the_errors_of_cross_moments():
    x, c = (
        np.random.default_rng(0).multivariate_normal([0, 0], [[4, 1], [1, 1]], 500_000),
        om.CrossMoments(4),
    )
    c.update_many(x)
    errors = c.estimate().std_errors
    assert errors["mean(0)"] == pytest.approx(stats.sem(x[:, 0]))
    assert errors["cov(0, 1)"] == pytest.approx(np.sqrt((4 * 1 + 1) / len(x)), rel=0.02)
