"""Landmark rows hold what was known then, and nothing that came later."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survlib import landmarks

COLUMNS = {"id": "who", "seen": "day", "time": "end", "event": "died"}
VISITS = pd.DataFrame(
    {
        "who": ["ann", "ann", "ann", "bo", "bo"],
        "day": [0, 10, 25, 5, 20],
        "marker": [1.0, np.nan, 3.0, np.nan, 8.0],
        "stage": pd.Categorical(["i", "ii", None, "i", "i"]),
        "end": [30, 30, 30, 22, 22],
        "died": [1, 1, 1, 0, 0],
    }
)
AT = [0, 10, 20, 30]
properties = settings(derandomize=True, max_examples=30, deadline=None, database=None)


def random_visits(rng):
    """Up to eight visits each, in no order, with blanks, and with days that tie with landmarks."""
    who, day = np.divmod(rng.choice(48, 30, replace=False), 8)
    marker = np.where(rng.random(30) < 0.3, np.nan, rng.normal(size=30))
    visits = pd.DataFrame({"who": who, "day": day, "marker": marker})
    end = visits.groupby("who")["day"].transform("max") + rng.integers(0, 3, 6)[who]
    return visits.assign(end=end, died=rng.integers(0, 2, 6)[who])


def test_a_case_by_hand():
    X, y, ids = landmarks(VISITS, **COLUMNS, at=AT)
    expected = {
        "marker": [1, 1, 1, np.nan, 8],
        "stage": pd.Categorical(["i", "ii", "ii", "i", "i"]),
        "landmark": [0.0, 10, 20, 10, 20],
    }
    pd.testing.assert_frame_equal(X, pd.DataFrame(expected))
    assert y.tolist() == [(True, 30), (True, 20), (True, 10), (False, 12), (False, 2)]
    assert ids.tolist() == ["ann", "ann", "ann", "bo", "bo"] and ids.index.equals(X.index)


@pytest.mark.parametrize(
    "other",
    [
        VISITS.assign(end=[10, 25, 30, 20, 22], died=[0, 0, 1, 0, 0]),
        VISITS.assign(end=[None, None, 30, None, 22], died=[None, None, 1, None, 0]),
        VISITS[::-1].set_axis([0] * 5),
        pl.DataFrame(VISITS.drop(columns="stage").to_dict("list")),
    ],
    ids=["start and stop", "outcome in the last row", "any order", "polars"],
)
def test_other_layouts_give_the_same_rows(other):
    (X, y, _), (same_X, same_y, _) = (landmarks(v, **COLUMNS, at=AT) for v in (VISITS, other))
    pd.testing.assert_frame_equal(X[same_X.columns], same_X)
    assert y.tolist() == same_y.tolist()


def test_causes_are_carried_and_rounding_does_not_hide_a_visit():
    visits = VISITS.assign(why="liver", day=[0, 0.1 + 0.2, 25, 5, 20])
    X, y, _ = landmarks(visits, **COLUMNS, at=[0.3, 20], cause="why")
    assert X["stage"][0] == "ii" and "why" not in X
    assert y["cause"].tolist() == ["liver", "liver", None]


@properties
@given(seed=st.integers(0, 10**6))
def test_it_agrees_with_a_plain_loop(seed):
    visits, expected = random_visits(np.random.default_rng(seed)), []
    for who, own in visits.sort_values("day").groupby("who"):
        end, died = own.iloc[-1][["end", "died"]]
        for mark in (0, 2, 2.5, 6):
            known = own[own["day"] <= mark]
            if len(known) and end > mark:
                expected.append([who, known["marker"].ffill().iloc[-1], mark, end - mark, died])
    X, y, ids = landmarks(visits, **COLUMNS, at=[6, 0, 2.5, 2, 2])
    np.testing.assert_array_equal(np.column_stack([ids, X, y["time"], y["event"]]), expected)


@properties
@given(seed=st.integers(0, 10**6), mark=st.integers(1, 6))
def test_no_later_visit_can_change_a_landmarks_row(seed, mark):
    rng = np.random.default_rng(seed)
    visits = random_visits(rng)
    later = visits["day"] > mark
    altered = visits.assign(marker=visits["marker"].mask(later, 99))
    blanked = visits.assign(marker=visits["marker"].mask(later))
    added = pd.concat([visits, visits[later].assign(day=lambda v: v["day"] - 0.5, marker=99)])
    X, y, ids = landmarks(visits, **COLUMNS, at=mark)
    for other in (altered, blanked, added, visits[~later]):
        other_X, other_y, other_ids = landmarks(other, **COLUMNS, at=range(8))
        here = other_X["landmark"] == mark
        pd.testing.assert_frame_equal(other_X[here].reset_index(drop=True), X)
        assert other_y[here].tolist() == y.tolist() and other_ids[here].tolist() == ids.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"who": ["ann", None, "ann", "bo", "bo"]}, "'who' must say whose .* row 1 is blank"),
        ({"day": [0, 10, "soon", 5, 20]}, "'day' must be a finite number, but row 2 has 'soon'"),
        ({"day": pd.date_range("2020", periods=5)}, "'day' holds dates"),
        ({"day": [0, 10, 10, 5, 20]}, "'day' must differ .* row 2"),
        ({"day": [0, 10, 35, 5, 20]}, "'day' must not be after the end .* row 2"),
        ({"end": [60, 50, 35, 22, 22]}, "'end' must not be later .* row 0"),
        ({"end": [30, 30, None, 22, 22]}, "'end'.* row 2 is blank"),
        ({"end": [10, 25, 30, 20, 22]}, "'died' must mark no event before .* row 0"),
        ({"died": [1, 1, 1, 1, 0]}, "'died' must mark no event before .* row 3"),
        ({"died": [2, 2, 2, 0, 0]}, "'died'.* must be 1"),
        ({"landmark": 1}, "Rename"),
        ({"day": VISITS["day"] + 100, "end": 200}, "Nobody is at risk"),
    ],
)
def test_bad_tables_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        landmarks(VISITS.assign(**change), **COLUMNS, at=AT)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="seen must name a column of visits, but is 'date'"):
        landmarks(VISITS, **COLUMNS | {"seen": "date"}, at=AT)
    with pytest.raises(ValueError, match="one or more finite times"):
        landmarks(VISITS, **COLUMNS, at=[])
