"""The loaders, with downloads from a loopback server only, and the synthetic laws."""

import hashlib
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import h5py
import numpy as np
import pooch
import pytest
from scipy import integrate, stats
from SurvSet.data import SurvLoader

from survlib.benchmark import MORE_TUNING_COHORTS, TUNING_COHORTS, UNTUNED_COHORTS
from survlib.datasets import (
    MULTIMODAL_LAWS,
    PAPER_LAW,
    SHIPPED,
    CohortUnavailable,
    cohorts,
    load_cohort,
    load_flchain,
    load_shipped,
    load_survset,
)
from survlib.datasets.untuned import load_untuned
from survlib.distribution.weibull import WeibullMixture

LAWS = {"paper": PAPER_LAW, **MULTIMODAL_LAWS}


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A loopback server in place of the upstream repository, holding a made-up "whas"."""
    path = tmp_path / "served" / "whas.h5"
    path.parent.mkdir()
    with h5py.File(path, "w") as file:
        for part, rows in (("train", 3), ("test", 2)):
            file[f"{part}/x"] = np.ones((rows, 2), dtype=np.float32)
            file[f"{part}/t"] = np.arange(rows)
            file[f"{part}/e"] = np.arange(rows) % 2
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent))
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setattr(cohorts, "UPSTREAM", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(cohorts, "COHORTS", {"whas": ("whas.h5", checksum)})
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SURVLIB_DATA", raising=False)
    yield path, server
    server.shutdown()
    server.server_close()
    thread.join()


def test_a_download_is_kept_for_next_time(upstream):
    path, _ = upstream
    split = load_cohort("whas")
    assert (split.X_train.shape, split.X_test.shape) == ((3, 2), (2, 2))
    assert split.y_train.tolist() == [(False, 0), (True, 1), (False, 2)]
    path.unlink()
    assert load_cohort("whas").X_test.equals(split.X_test)


def test_a_wrong_download_is_refused_and_not_kept(upstream, tmp_path):
    upstream[0].write_text("Please sign in")
    with pytest.raises(CohortUnavailable, match="checksum differs"):
        load_cohort("whas")
    assert not list((tmp_path / "cache").iterdir())


def test_without_a_connection_the_error_says_what_to_do(upstream):
    upstream[1].shutdown()
    upstream[1].server_close()
    with pytest.raises(CohortUnavailable, match="ConnectionError.*set SURVLIB_DATA"):
        load_cohort("whas")


def test_a_local_folder_is_verified_and_replaces_the_download(upstream, monkeypatch, tmp_path):
    path, _ = upstream
    monkeypatch.setenv("SURVLIB_DATA", str(path.parent))
    assert len(load_cohort("whas").y_test) == 2
    path.write_text("truncated")
    with pytest.raises(ValueError, match="not the published file"):
        load_cohort("whas")
    path.unlink()
    with pytest.raises(CohortUnavailable, match="has no whas.h5"):
        load_cohort("whas")
    assert not (tmp_path / "cache").exists()


@pytest.mark.skipif(not os.environ.get("SURVLIB_DATA"), reason="needs the four cohorts")
@pytest.mark.parametrize(
    ("name", "train", "test", "columns"),
    [
        ("support", 7098, 1775, 14),
        ("whas", 1310, 328, 6),
        ("rgbsg", 1546, 686, 7),
        ("metabric", 1523, 381, 9),
    ],
)
def test_the_cohorts_have_their_published_sizes(name, train, test, columns):
    split = load_cohort(name)
    assert (split.X_train.shape, split.X_test.shape) == ((train, columns), (test, columns))


@pytest.mark.parametrize("load", [load_cohort, load_shipped, load_survset])
def test_an_unknown_name_lists_the_known(load):
    with pytest.raises(ValueError, match="no cohort 'wahs'. Choose from .*whas"):
        load("wahs")


def test_flchain_is_the_mondrian_papers():
    X, y = load_flchain()
    assert "chapter" not in X and np.isfinite(X.to_numpy()).all()
    assert (y["time"] == 0).sum() == 3


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_cohorts_come_with_a_target(name):
    X, y = load_shipped(name)
    assert len(X) == len(y) and y.dtype.names == ("event", "time")


def test_survset_tables_lose_their_ids_and_leaks():
    for name in TUNING_COHORTS + MORE_TUNING_COHORTS:
        X, _ = load_survset(name)
        assert not {"pid", "time", "event", "fac_chapter", "num_los"} & set(X)
        assert all((X[c].dtype == "category") == c.startswith("fac_") for c in X)
    for name, leaks in cohorts.LEAKS.items():
        full = SurvLoader().load_dataset(name)["df"]
        assert load_survset(name)[0].shape[1] == full.shape[1] - 3 - len(leaks)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("heart", "several rows"), ("retinopathy", "several rows"), ("follic", "competing events")],
)
def test_tables_of_another_shape_are_refused(name, cause):
    with pytest.raises(ValueError, match=cause):
        load_survset(name)


def test_the_untuned_cohorts_load_and_are_not_tuned_on():
    assert not set(UNTUNED_COHORTS) & {*TUNING_COHORTS, *MORE_TUNING_COHORTS}
    events = {name: int(load_untuned(name)[1]["event"].sum()) for name in UNTUNED_COHORTS}
    assert (events["bfeed"], events["pneumon"], events["recid"]) == (892, 73, 552)
    assert min(events.values()) > 50


def test_the_papers_law_is_bimodal_and_four_fifths_censored():
    X, y = PAPER_LAW.sample(4000, random_state=0)
    assert 1 - y["event"].mean() == pytest.approx(0.8, abs=0.03)
    rising = np.diff(PAPER_LAW.distribution(X).pdf(np.linspace(0.01, 6, 200))) > 0
    assert ((rising[:, :-1] & ~rising[:, 1:]).sum(axis=1) == 2).mean() > 0.9


@pytest.mark.parametrize("name", LAWS)
def test_observed_events_follow_the_true_hazard(name):
    X, y = LAWS[name].sample(20_000, random_state=0)
    truth = LAWS[name].distribution(X)
    expected = -np.log(truth.sf(y["time"][:, None])).sum()
    assert y["event"].sum() == pytest.approx(expected, abs=4 * expected**0.5)
    assert LAWS[name].curve_error(X[:50], truth[:50]) < 1e-20
    assert LAWS[name].curve_error(X[:50], truth[50:100]) > 0.005


@pytest.mark.parametrize("name", MULTIMODAL_LAWS)
def test_only_four_columns_matter(name):
    law = MULTIMODAL_LAWS[name]
    X, _ = law.sample(20, random_state=0)
    truth = law.distribution(X)
    matters = [law.curve_error(X.assign(**{c: 1 - X[c]}), truth) > 0 for c in X]
    assert matters == [True] * 4 + [False] * 6


def test_a_law_refuses_covariates_outside_its_cube():
    with pytest.raises(ValueError, match="x0 is -1 in row 0"):
        PAPER_LAW.distribution(-np.ones((1, 10)))


def test_weibull_mixture_against_scipy():
    d = WeibullMixture([[0.8], [6]], [[1, 2], [3, 9]], [[3], [7]], horizon=10)[1]
    early, late = stats.weibull_min(0.8, scale=2), stats.weibull_min(6, scale=9)
    t = np.array([-1, 0.1, 2, 8, 30, np.inf])

    def sf(t):
        return 0.3 * early.sf(t) + 0.7 * late.sf(t)

    assert d.sf(t)[0] == pytest.approx(sf(t))
    assert d.pdf(t)[0] == pytest.approx([*(0.3 * early.pdf(t[:-1]) + 0.7 * late.pdf(t[:-1])), 0])
    assert d.quantile(1 - sf(t[1:-1]))[0] == pytest.approx(t[1:-1])
    assert d.quantile([0, 1]).tolist() == [[0, np.inf]]
    assert d.restricted_mean(7)[0] == pytest.approx(integrate.quad(sf, 0, 7)[0])
    assert stats.kstest(d.sample(5000, 0)[0], lambda t: 1 - sf(t)).pvalue > 0.01
