"""An exercise's check says whether an answer is right, and if not, what is wrong with it."""

import numpy as np
import pandas as pd
import pytest

from survlib import lesson


@pytest.mark.parametrize(
    ("found", "wanted", "verdict"),
    [
        (0.1 + 0.2, 0.3, "right."),
        (pd.Series([1, np.inf]), [1, np.inf], "right."),
        (" Rises", "rises", "right."),
        (..., [1, 2], "not answered yet."),
        ("falls", "rises", "wrong. For it you have 'falls'. Hint."),
        ([[1, 2], [5, 4]], [[1, 2], [3, 4]], "you have 5 at position 1, 0, but it should be 3."),
        (np.nan, 1, "you have nan, but it should be 1."),
        (1, [1, 1], "you have shape (), but it should have shape (2,)."),
        (None, 1, "you have None, but it should be made of numbers."),
        ("1", 1, "you have '1', but it should be made of numbers."),
    ],
)
def test_the_verdict(found, wanted, verdict, capsys):
    with lesson.marking(2):
        lesson.expect("it", found, wanted, "Hint.")
    assert verdict in capsys.readouterr().out


def test_a_students_error_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError), lesson.marking(1):
        lesson.expect("it", 1 / 0, 1, "Hint.")
