"""Users' files: each is read as meant, or refused with its row, its column and a remedy."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from survlib import lesson
from survlib.analysis.reading import tables
from survlib.analysis.reading.cells import Spelling
from survlib.analysis.study import read_study
from survlib.datasets.example import example_table

DAYS = {"time": "days", "event": "failed", "id": "pump"}
DATES = {"start": "installed", "end": "ended", "event": "failed", "id": "pump", "drop": ["days"]}
ENDED = pd.to_datetime(example_table(40)["installed"]) + pd.to_timedelta(
    example_table(40)["days"], "D"
)
TABLE = example_table(40).drop(columns="fault").assign(ended=ENDED.dt.strftime("%Y-%m-%d"))
TABLE["paint"] = TABLE["paint"].replace("green", "grün €")
TABLE["cost"] = (TABLE["load"] * 97.25 - 2500).sample(frac=1, random_state=0).to_numpy()
CSV = TABLE.to_csv(index=False)
COVARIATES = ["load", "vibration", "seal", "coastal", "paint", "cost"]


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, options=DAYS, **more):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_study(path, **{**options, **more})

    return save_and_read


def edited(column, row, value):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return table


def assert_is_the_table(study):
    assert study.subjects["id"].tolist() == TABLE["pump"].tolist()
    assert study.y.tolist() == list(zip(TABLE["failed"] == 1, TABLE["days"], strict=True))
    X = study.X.rename(columns=str.lower).reset_index(drop=True)
    expected = TABLE[COVARIATES].astype({"load": float})
    pd.testing.assert_frame_equal(X.astype(expected.dtypes), expected)


def spelled(spelling):
    dates = {
        name: pd.to_datetime(TABLE[name]).dt.strftime(spelling) for name in ("installed", "ended")
    }
    return TABLE.assign(**dates)


FORMS = {
    "plain": CSV,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "continental": TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode(
        "cp1252"
    ),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "old Mac": CSV.replace("\n", "\r"),
    "typographic minus": CSV.replace(",-", ",−"),
    "title": "Pumps; all sites, 2024\n\n" + CSV,
    "sep line": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "empty rows": CSV.replace("\nP0005", "\n\n,,,\nP0005") + ",,,,,,,,,,\n\n",
    "padding": CSV.replace(",", ", ").replace("\n", ",\n"),
    "header case": TABLE.rename(columns=lambda name: name.upper() + " "),
    "total": CSV + "Total,,1,1,,,,1,20,,1\n",
    "aligned": TABLE.to_string(index=False, na_rep=""),
    "index column": TABLE.to_csv(),
    "NA": TABLE.to_csv(index=False, na_rep="NA"),
    "true and false": TABLE.assign(failed=TABLE["failed"].map({1: "TRUE", 0: "false"})),
    "float codes": TABLE.astype({"failed": float}),
    "thousands": TABLE.assign(cost=TABLE["cost"].map("{:,}".format)),
    "units": TABLE.assign(
        load=TABLE["load"].map("{} %".format), cost=TABLE["cost"].map("${}".format)
    ),
    "signed money": TABLE.assign(
        cost=TABLE["cost"].map("US${:,}".format).str.replace("US$-", "-US$")
    ),
    "spaced money": TABLE.assign(
        cost=TABLE["cost"].map("{:,}\u00a0€".format).str.translate(str.maketrans(",.", " ,"))
    ).to_csv(index=False, sep=";", decimal=","),
    "units with powers": TABLE.assign(load=TABLE["load"].map("{} kg/m2".format)),
    "spreadsheet errors": TABLE.to_csv(index=False, na_rep="#DIV/0!"),
    "full stops": TABLE.assign(failed=TABLE["failed"].map({1: "Yes.", 0: "no"})),
    "label case": edited("seal", 1, TABLE["seal"][1].upper() + " "),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_files_as_people_save_them(read, form):
    assert_is_the_table(read(FORMS[form]))


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d"]
    + ["%b %d %Y", "%d/%b/%Y", "%d-%B-%Y"],
)
def test_dates_in_place_of_a_duration(read, spelling):
    assert_is_the_table(read(spelled(spelling), DATES))


def test_ambiguous_dates_are_never_guessed(read):
    table = TABLE.assign(installed="01/02/2020", ended=["03/04/2020", "05/06/2021"] * 20)
    with pytest.raises(ValueError, match="'installed'.*row 2 has '01/02/2020'.*%d/%m/%Y"):
        read(table, DATES)
    assert read(table, DATES, date_format="%d/%m/%Y").y["time"][0] == 62
    assert read(table, DATES, date_format="%m/%d/%Y").y["time"][1] == 490
    with pytest.raises(ValueError, match="four-digit years"):
        read(spelled("%d/%m/%y"), DATES)
    assert_is_the_table(read(spelled("%d/%m/%y"), DATES, date_format="%d/%m/%y"))


def test_a_subscription_list_has_no_end_date_while_it_runs(read):
    table = TABLE.assign(ended=TABLE["ended"].where(TABLE["failed"] == 1)).drop(columns="failed")
    with pytest.raises(ValueError, match="is blank.*--as-of"):
        read(table, DATES, event="ended")
    assert_is_the_table(read(table, DATES, event="ended", as_of="2024-12-31"))


@pytest.mark.parametrize("never", ["2099-12-31", "9999-12-31", "2100-01-01 00:00"])
def test_a_placeholder_for_never_is_not_an_end_date(read, never):
    table = TABLE.assign(ended=TABLE["ended"].where(TABLE["failed"] == 1, never))
    with pytest.raises(ValueError, match=f"real dates, but row .* has '{never}'.*--as-of"):
        read(table, DATES)
    assert_is_the_table(read(table, DATES, as_of="2024-12-31"))
    assert_is_the_table(
        read(table.drop(columns="failed"), DATES, event="ended", as_of="2024-12-31")
    )


def test_nothing_after_the_export_date_counts(read):
    ends = ["2020-01-05", "2020-01-11 18:00", "2020-01-12", "", "2020-03-01"]
    table = TABLE.assign(installed="2020-01-01", ended=ends * 8, failed=[1, 1, 1, 0, 0] * 8)
    study = read(table, DATES, as_of="2020-01-11")
    assert study.y[:5].tolist() == [(True, 4), (True, 10.75), *[(False, 10)] * 3]
    assert "16 rows, 8 of them with an event" in study.cautions[0]
    table.loc[3, "installed"] = "2020-01-11 09:00"
    assert read(table, DATES, as_of="2020-01-11").y["time"][3] == 0
    with pytest.raises(ValueError, match="'installed' must not be after --as-of.*row 5"):
        read(table, DATES, as_of="2020-01-10")


def test_a_real_new_years_day_is_no_placeholder(read):
    for born in (["1950-01-01", "1985-05-03"], ["1970-01-01", "1961-01-01"], ["1900-01-01"] * 2):
        assert len(read(TABLE.assign(installed=born * 20), DATES).y) == 40


def test_times_that_are_hard_to_believe_are_pointed_out(read):
    assert "row 5 has 999999" in "".join(read(edited("days", 3, 999_999)).cautions)
    assert "could be dates" in "".join(read(TABLE.assign(days=TABLE["days"] + 43_000)).cautions)
    assert len(read(TABLE).cautions) == 1  # that its events are few


def test_entry_as_a_time_or_a_date(read):
    entry = TABLE["days"] // 3
    dates = pd.to_datetime(TABLE["installed"]) + pd.to_timedelta(entry, "D")
    for study in (
        read(TABLE.assign(seen=entry), entry="seen"),
        read(TABLE.assign(seen=dates), DATES, entry="seen"),
    ):
        assert study.y["entry"].tolist() == entry.tolist() and "seen" not in study.X


def test_workbooks_and_parquet(tmp_path):
    typed = TABLE.astype({"installed": "datetime64[ns]", "ended": "datetime64[ns]"})
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["pumps"]}).to_excel(book, sheet_name="notes")
        typed.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    typed.astype({"seal": "category", "load": "Int64", "failed": bool}).set_index(
        "pump"
    ).to_parquet(tmp_path / "a.parquet")
    for name, first_row in [("a.XLSX", 4), ("a.parquet", 1)]:
        study = read_study(tmp_path / name, **DATES)
        assert_is_the_table(study)
        assert study.X.index[0] == first_row
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        typed.head(20).to_excel(book, sheet_name="old", index=False)
        typed.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(ValueError, match="--sheet"):
        read_study(tmp_path / "b.xlsx", **DAYS)
    assert_is_the_table(read_study(tmp_path / "b.xlsx", sheet="new", **DAYS))


def test_cells_parted_by_spaces(read):
    table = TABLE.drop(columns="paint")
    for text in (table.to_csv(sep=" ", index=False, na_rep="NA"), table.to_string(index=False)):
        pd.testing.assert_frame_equal(read(text).X, read(table).X)


@pytest.mark.parametrize(("suffix", "writer"), [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_the_files_of_statistics_programs(tmp_path, suffix, writer):
    table, more = TABLE.copy(), {}
    for name in ("installed", "ended"):
        table[name] = pd.to_datetime(table[name]).dt.date
    if suffix != "xpt":
        table["coastal"] = (table["coastal"] == "yes").astype(int)
        more = {"variable_value_labels": {"coastal": {0: "no", 1: "yes"}}}
    getattr(pyreadstat, f"write_{writer}")(table, str(tmp_path / f"a.{suffix}"), **more)
    assert_is_the_table(read_study(tmp_path / f"a.{suffix}", **DATES))


def test_durations_as_a_spreadsheet_and_pandas_write_them(read, tmp_path):
    hours = TABLE["days"] / 16
    lengths = pd.to_timedelta(hours, "h")
    book = openpyxl.Workbook()
    book.active.append(["ran", "failed", "load"])
    for row in zip(lengths.array.to_pytimedelta(), TABLE["failed"], TABLE["load"], strict=True):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    study = read_study(tmp_path / "a.xlsx", time="ran", event="failed")
    assert study.y["time"] == pytest.approx(hours / 24) and study.unit == "days"
    assert read(TABLE.assign(days=lengths), unit="hours").y["time"] == pytest.approx(hours)


def test_a_plus_marks_a_censored_time(read):
    typed = TABLE.assign(days=TABLE["days"].astype(str) + np.where(TABLE["failed"], "", " +"))
    assert_is_the_table(read(typed))
    assert_is_the_table(read(typed.drop(columns="failed"), event="days"))
    with pytest.raises(ValueError, match="no . where the event happened"):
        read(typed.assign(failed=1))


def test_an_outcome_in_two_columns(read):
    failed = TABLE["failed"] == 1
    times = TABLE.assign(days=TABLE["days"].where(failed), seen=TABLE["days"].mask(failed))
    for more in ({}, {"skip_incomplete": True}):
        with pytest.raises(ValueError, match="would bias.*--time days seen$"):
            read(times, **more)
    assert_is_the_table(read(times, time=["days", "seen"]))

    dates = TABLE.assign(ended=TABLE["ended"].where(failed), seen=TABLE["ended"].mask(failed))
    dates = dates.drop(columns="failed")
    for as_of in (None, "2030-01-01"):
        with pytest.raises(ValueError, match="--end ended seen"):
            read(dates, DATES, event="ended", as_of=as_of)
    assert_is_the_table(read(dates, DATES, event="ended", end=["ended", "seen"]))


def test_incomplete_rows_are_skipped_on_request_and_counted(read):
    table = edited("days", 3, "").assign(failed=TABLE["failed"].mask(TABLE.index == 8))
    with pytest.raises(ValueError, match="row 5 is blank.*--skip-incomplete"):
        read(table)
    study = read(table, skip_incomplete=True)
    assert {5, 10} == set(range(2, 42)) - set(study.X.index) and "2 of 40" in study.cautions[0]


def test_blanks_that_are_the_survivors_are_never_skipped(read):
    table = TABLE.assign(failed=TABLE["failed"].map({1: "yes", 0: ""}))
    with pytest.raises(ValueError, match="--censored blank"):
        read(table, skip_incomplete=True)
    assert_is_the_table(read(table, censored="blank"))


@pytest.mark.parametrize(
    ("name", "unit"), [("days", "days"), ("OS_MONTHS", "months"), ("futime", "time units")]
)
def test_the_unit_comes_from_the_columns_name(read, name, unit):
    assert read(TABLE.rename(columns={"days": name}), time=name).unit == unit


def test_typed_numbers_keep_their_value_beside_text():
    cells = pd.DataFrame({"x": [1.234, "12,5", 2, ""]})
    assert Spelling(cells).numbers(cells["x"]).fillna(0).tolist() == [1.234, 12.5, 2, 0]


def test_a_point_that_may_be_thousands_is_never_guessed(read):
    table = TABLE.drop(columns="vibration").assign(cost=["1.250", "2.500"] * 20)
    with pytest.raises(ValueError, match="'cost'.*row 2 has '1.250'.*--decimal"):
        read(table.to_csv(index=False, sep=";"))
    assert read(table.to_csv(index=False, sep=";"), decimal="comma").X["cost"].max() == 2500
    assert read(table).X["cost"].max() == 2.5
    with pytest.raises(ValueError, match="--decimal"):
        read(table.assign(cost=["1,250", "2,500"] * 20))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=8), st.booleans(), st.booleans())
def test_numbers_survive_every_spelling(values, comma, grouped):
    values = [0.5, *values]
    marks = str.maketrans(".,", ",.") if comma else {}
    text = [format(value, "," if grouped else "").translate(marks) for value in values]
    cells = pd.DataFrame({"x": text}, dtype=tables.TEXT)
    assert Spelling(cells).numbers(cells["x"]).tolist() == values


REFUSED = [
    (edited("days", 3, ""), {}, "'days'.*row 5 is blank"),
    (edited("days", 3, -2), {}, "'days' must not be negative, but row 5 has '-2'"),
    (edited("days", 3, "inf"), {}, "'days'.*row 5 has 'inf'"),
    (edited("failed", 3, ""), {}, "'failed'.*row 5 is blank"),
    (edited("failed", 3, "NA"), {"event_value": ["1"]}, "'failed'.*row 5 has 'NA'"),
    (edited("failed", 3, 2), {}, "row 5 has '2'.*--event-value"),
    (TABLE.assign(failed=TABLE["failed"] + 1), {}, "--event-value"),
    (TABLE.rename(columns={"failed": "censored"}), {"event": "censored"}, "--event-value"),
    (TABLE, {"event_value": ["dead"]}, "never has 'dead'"),
    (TABLE.assign(failed=0), {}, "1 means observed"),
    (edited("load", 3, "unknown"), {}, "'load' holds numbers, but row 5 has 'unknown'"),
    (TABLE.assign(load=["unknown"] * 30 + list(range(10))), {}, "'load' holds numbers"),
    (TABLE.assign(load=["5 kg"] * 39 + ["9 lb"]), {}, "row 41 has '9 lb'"),
    (edited("vibration", 3, "1,5"), {}, "row 5 has '1,5'"),
    (edited("ended", 3, "2001-01-01"), {**DATES, "time": None}, "not precede 'installed'.*row 5"),
    (edited("ended", 3, "today"), {**DATES, "time": None}, "row 5 has 'today'"),
    (edited("installed", 3, "1900-01-01"), {**DATES, "time": None}, "real dates, but row 5"),
    (TABLE, {"time": "ended"}, "holds dates.*--start"),
    (TABLE.assign(seen=9999), {"entry": "seen"}, "'seen'.*row 2"),
    (TABLE, {"time": "dayz"}, "Did you mean 'days'"),
    (TABLE, {"keep": ["failed"]}, "only one use"),
    (TABLE, {"start": "installed"}, "either --time"),
    (TABLE, {"at": [-1]}, "--at"),
    (TABLE, {"within": 0.5}, "steps of .*--within"),
    (TABLE, {"sheet": "x"}, "workbook"),
    (TABLE, {"drop": COVARIATES}, "No covariate"),
    (TABLE.assign(days=7), {}, "one time"),
    (TABLE.head(5), {}, "needs 10 subjects"),
    (TABLE.assign(patient_id=np.arange(40) // 2).drop(columns="pump"), {"id": None}, "--id"),
    (CSV.replace("P0004,", "P0004,extra,"), {}, "Row 5 has 12 cells"),
    (CSV[:-20], {}, "Row 41 has"),
    (CSV.replace("P0004,", '"P0004,'), {}, "Row 5.*quotes"),
    (CSV.replace("coastal", "load"), {}, "Several columns are named 'load'"),
    (CSV.splitlines()[0], {}, "no rows"),
    ("", {}, "empty"),
    (b"PK\3\4\0\0", {}, "not a text file"),
]


@pytest.mark.parametrize(("content", "more", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_faults_are_named(read, content, more, message):
    with pytest.raises(ValueError, match=message):
        read(content, **more)


@pytest.mark.parametrize("name", ["bad.xlsx", "bad.dta", "bad.parquet", "absent.csv"])
def test_unreadable_files_are_named(tmp_path, name):
    (tmp_path / name.replace("absent", "other")).write_text(CSV, encoding="utf-8")
    with pytest.raises(ValueError, match=name):
        read_study(tmp_path / name, **DAYS)


def test_the_row_limit(read, monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "MAX_ROWS", 40)
    assert len(read(CSV).X) == 40
    monkeypatch.setattr(tables, "MAX_ROWS", 39)
    with pytest.raises(ValueError, match="more than 39 rows"):
        read(CSV)
    TABLE.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="more than 39 rows"):
        read_study(tmp_path / "a.parquet", **DAYS)


def test_the_remedies_that_the_errors_offer(read):
    table = edited("load", 3, "Unknown")
    assert read(table, missing=["unknown"]).X["load"].isna().tolist().index(True) == 3
    assert "Unknown" in read(table, categorical=["load"], keep=["load"]).X["load"].cat.categories
    assert "load" not in read(table, drop=["LOAD"]).X
    genes = TABLE.assign(gene=["AA", "Aa", "aa", "NA"] * 10)
    assert read(genes, categorical=["gene"]).X["gene"].nunique() == 4
    assert any("letter case" in note for note in read(genes).notes)
    # A code for a blank covariate is still a time.
    assert read(TABLE, missing=[str(TABLE["days"][0])]).y["time"][0] == TABLE["days"][0]


def test_a_wild_value_is_pointed_out(read):
    assert any("row 5 has 99999" in c for c in read(edited("load", 3, 99999)).cautions)
    assert not any(
        "far from" in c for c in read(edited("load", 3, 99999.0), missing=["99999"]).cautions
    )


def test_several_kinds_of_event_compete_or_are_asked_about(read):
    table = TABLE.assign(failed=["Died", "alive", "transplant", "died"] * 10)
    with pytest.raises(ValueError, match="overstate.*--censored alive transplant$"):
        read(table, event_value="DIED")
    study = read(table, event_value="died", censored=["alive", "transplant"])
    assert study.y["event"].tolist() == [True, False, False, True] * 10 and study.focus is None
    for focus in ("died", None):
        study = read(table, event_value=focus, censored="Alive")
        assert study.y["cause"].tolist() == ["died", None, "transplant", "died"] * 10
        assert study.focus == focus
    plain = read(table.replace("transplant", "lost"), event_value="died")
    assert plain.y.dtype.names == ("event", "time") and plain.y["event"].sum() == 20


def test_one_value_may_stand_for_a_list(read):
    study = read(edited("load", 3, -99), missing=-99, drop="paint", at=5, event_value=1)
    assert study.X["load"].isna().sum() == 1 and "paint" not in study.X and study.options.at == (5,)


def test_a_file_without_survivors_gets_a_caution(read):
    assert any("Nobody is censored" in c for c in read(TABLE[TABLE["failed"] == 1]).cautions)


def test_ids_stay_text_and_group_rows(read):
    study = read(TABLE.assign(pump=[f"{i // 2:03}" for i in range(38)] + ["", ""]))
    assert study.subjects["id"].tolist()[:3] == ["000", "000", "001"]
    assert len(set(study.groups)) == 21


def test_new_subjects_are_read_as_the_training_rows_were(read, tmp_path):
    new = TABLE[["pump", *COVARIATES[::-1]]].head(3).assign(seal="PACKING", days="")
    path = tmp_path / "new.csv"
    new.rename(columns=str.title).to_csv(path, sep=";", decimal=",", index=False)
    study = read(TABLE, predict=str(path))
    assert list(study.new_X) == COVARIATES and set(study.new_X["seal"]) == {"packing"}
    assert study.new_X["cost"].tolist() == TABLE["cost"].head(3).tolist()
    for bad, message in [
        (new.drop(columns="load"), "new.csv: There is no column 'load'"),
        (new.assign(load="high"), "new.csv: Column 'load' holds numbers"),
        (new.assign(load="5 lb"), "is in 'lb' here"),
    ]:
        bad.to_csv(path, index=False)
        with pytest.raises(ValueError, match=message):
            read(TABLE, predict=str(path))


def test_the_example_file_is_what_its_law_draws():
    drawn = pd.read_csv(io.StringIO(example_table().to_csv(index=False)))
    pd.testing.assert_frame_equal(pd.read_csv(lesson.packaged("data") / "example.csv"), drawn)
