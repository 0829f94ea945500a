import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survlib.covariates import Covariates, UnfamiliarRows, familiar_rows, fences

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame(
    {
        "age": pd.array([50, None, 70, 60], "Int64"),
        "arm": pd.Categorical(["a", "b", "a", "a"]),
        "site": pd.array(["x", None, "y", "x"], "string"),
        "smokes": pd.array([True, False, None, True], "boolean"),
    }
)


def test_every_kind_of_column_becomes_the_documented_numbers():
    covariates = Covariates().fit(FRAME)
    table = pd.DataFrame(covariates.transform(FRAME), columns=covariates.get_feature_names_out())
    assert table.iloc[1].to_dict() == {
        **{"age": 60, "age (blank)": 1, "arm=a": 0, "arm=b": 1},
        **{"site=(blank)": 1, "site=x": 0, "site=y": 0, "smokes": 0, "smokes (blank)": 0},
    }


def test_an_unseen_category_is_the_average_of_the_seen():
    covariates = Covariates().fit(FRAME[["arm"]])
    with pytest.warns(UnfamiliarRows, match="'c'"):
        matrix = covariates.transform(pd.DataFrame({"arm": ["c", None]}))
    assert matrix.tolist() == [[0.75, 0.25]] * 2


def test_codes_match_whether_or_not_a_blank_made_them_floats():
    covariates = Covariates().fit(pd.DataFrame({"stage": pd.Categorical([1, 2, 2])}))
    with familiar_rows():
        assert covariates.transform(pd.DataFrame({"stage": [1.0, None]}))[0].tolist() == [1, 0]


def test_columns_are_matched_by_name():
    covariates = Covariates(scores=True).fit(FRAME)
    expected = covariates.transform(FRAME)
    np.testing.assert_array_equal(covariates.transform(FRAME.iloc[:, ::-1]), expected)
    np.testing.assert_array_equal(covariates.transform(FRAME.iloc[1]), expected[[1]])
    with pytest.raises(ValueError, match=r"lacks .*'age'.* has \['Age'\]"):
        covariates.transform(FRAME.rename(columns={"age": "Age"}))
    with pytest.raises(ValueError, match="reshape"):
        covariates.transform(np.ones(4))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5", "2", "n/a", "4"], "'dose' holds numbers, but row 2 has 'n/a'"),
        ([1, np.inf], "row 1 has inf"),
        (pd.to_datetime(["2020-01-01"]), "'dose' holds dates"),
        ([None, datetime.date(2020, 1, 1), "unknown", "unknown"], "'dose' holds dates"),
        ([datetime.time(9), datetime.time(10)], "'dose' holds dates"),
        (pd.period_range("2020-01", periods=3, freq="M"), "'dose' holds dates"),
        (pd.array([datetime.date(2020, 1, 1)], "date32[pyarrow]"), "'dose' holds dates"),
    ],
)
def test_bad_cells_are_named(values, message):
    with pytest.raises(ValueError, match=message):
        Covariates().fit(pd.DataFrame({"dose": values}))


@pytest.mark.parametrize("rows", [10, 1000])
def test_one_absurd_cell_hardly_moves_the_others(rows):
    x = np.random.default_rng(0).normal(size=(rows, 1))
    absurd = np.where(x == x.max(), 1e300, x)
    clean, dirty = (Covariates(scores=True).fit_transform(v) for v in (x, absurd))
    others = x[:, 0] < x.max()
    np.testing.assert_allclose(dirty[others, 0], clean[others, 0])
    assert dirty[~others, 0] == dirty[others, 0].max()


@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (1, 2), (2, 1), (-9, 400)])
@pytest.mark.parametrize("count", [1, 2, 15, 60])
def test_a_rare_flag_survives_however_it_is_coded(usual, rare, count):
    x = np.where(np.arange(4000) < count, rare, usual)
    assert fences(x) == (min(usual, rare), max(usual, rare))
    assert fences(np.append(x, rare * 1e9 if rare > usual else -1e9)) == fences(x)
    scores = Covariates(scores=True).fit_transform(x[:, None])
    assert scores.shape[1] == 1 and np.ptp(scores) == pytest.approx(8)


@pytest.mark.parametrize("dosed", [12, 45, 3000])
def test_long_tails_keep_their_order(dosed):
    x = np.zeros(3000)
    x[:dosed] = np.random.default_rng(1).gamma(0.7, 30, dosed)
    scores = Covariates(scores=True).fit_transform(np.sort(x)[:, None])
    assert scores.shape[1] == 2 and (np.diff(scores[-12:], axis=0) > 0).all()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 300))
def test_weights_are_repeated_rows(seed, rows):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "skewed": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 3, rows)),
            "count": rng.poisson(0.1, rows),
            "site": pd.Categorical(rng.integers(80, size=rows)),
        }
    )
    count = np.append(1, rng.integers(0, 6, rows - 1))
    weighted = Covariates(scores=True).fit(frame, sample_weight=count)
    repeated = Covariates(scores=True).fit(frame.loc[frame.index.repeat(count)])
    with familiar_rows():
        np.testing.assert_allclose(weighted.transform(frame), repeated.transform(frame))


def test_case_and_spacing_are_forgiven_only_where_one_label_matches():
    covariates = Covariates().fit(pd.DataFrame({"x": ["New York", "AA", "Aa", "Aa"]}))
    matrix = covariates.transform(pd.DataFrame({"x": [" new  york", "NEWYORK", "Aa", "AA"]}))
    assert matrix.argmax(axis=1).tolist() == [2, 2, 1, 0] and (matrix.max(axis=1) == 1).all()
    with pytest.warns(UnfamiliarRows, match="'aa'"):
        assert covariates.transform(pd.DataFrame({"x": ["aa"]})).tolist() == [[0.25, 0.5, 0.25]]


def test_one_warning_names_each_column_and_its_count():
    train = pd.DataFrame({"age": np.linspace(40, 80, 500), "arm": ["a", "b"] * 250})
    new = pd.DataFrame({"age": [81, 120, 2, None], "arm": ["a", "c", "c", "d"]})
    covariates = Covariates().fit(train)
    with pytest.warns(UnfamiliarRows) as caught:
        covariates.transform(new)
    (message,) = (str(warning.message) for warning in caught)
    assert "'age' is well outside its training range of 40 to 80 in 2 rows" in message
    assert "blank in 1 row," in message and "('c', 'd') in 3 rows" in message
    with familiar_rows():
        covariates.transform(new)


@pytest.mark.parametrize("rows", [50, 1000])
def test_more_rows_from_the_same_law_are_seldom_unfamiliar(rows):
    rng, size = np.random.default_rng(2), 2 * rows
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(50):
            laws = rng.normal, rng.uniform, rng.exponential, rng.lognormal, rng.poisson
            x = np.column_stack([law(size=size) for law in laws])
            Covariates().fit(x[:rows]).transform(x[rows:])
    assert len(caught) <= 5


def test_arrow_and_polars_tables_read_as_pandas_ones_do():
    frame = FRAME.assign(stage=pd.Categorical(["1", "2", "2", "3"]))
    covariates = Covariates().fit(frame)
    expected = covariates.transform(frame)
    polars = pl.from_pandas(frame)
    arrow = polars.to_pandas(use_pyarrow_extension_array=True)
    for table in frame.convert_dtypes(dtype_backend="pyarrow"), polars, polars.to_arrow(), arrow:
        np.testing.assert_array_equal(Covariates().fit_transform(table), expected)
    np.testing.assert_array_equal(covariates.transform(polars[:, ::-1]), expected)
