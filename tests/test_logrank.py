"""The log-rank test, against lifelines and by simulation."""

import numpy as np
import pytest
from lifelines.statistics import multivariate_logrank_test

from survlib import target
from survlib.logrank import log_rank


def draw(seed, rows=200):
    rng = np.random.default_rng(seed)
    label = rng.integers(3, size=rows)
    life, end = rng.exponential(10 + 2 * label), rng.uniform(0, 30, rows)
    return np.ceil(np.minimum(life, end)), life <= end, label


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_lifelines_with_ties(seed):
    time, event, label = draw(seed)
    ours, theirs = (
        log_rank(target(time, event), label),
        multivariate_logrank_test(time, label, event),
    )
    assert (ours.statistic, ours.p_value) == pytest.approx((theirs.test_statistic, theirs.p_value))
    assert ours.events["expected"].sum() == pytest.approx(event.sum())


def test_cutting_lives_into_spells_changes_nothing():
    time, event, label = draw(0)
    cut, none = np.floor(time / 2), np.zeros(len(time))
    spells = target(np.r_[cut, time], np.r_[none, event], entry=np.r_[none, cut])
    whole = log_rank(target(time, event), label)
    assert log_rank(spells, np.r_[label, label]).statistic == pytest.approx(whole.statistic)


def test_copies_of_a_subject_add_no_evidence():
    time, event, label = draw(1, 1000)
    copies, once = np.tile(np.arange(1000), 4), log_rank(target(time, event), label).statistic
    y = target(time[copies], event[copies])
    assert log_rank(y, label[copies]).statistic > 3.5 * once
    assert log_rank(y, label[copies], groups=copies).statistic == pytest.approx(once, rel=0.15)


@pytest.mark.parametrize(
    ("labels", "message"), [("aaa", "two labels"), ("ab", "2 labels"), (["a", None, "b"], "row 1")]
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        log_rank(target([1, 2, 3], [1, 1, 0]), list(labels))
