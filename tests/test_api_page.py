"""docs/api.md names only what exists, with the real arguments, and its example runs."""

import ast
import importlib
import inspect
import re
from functools import reduce
from pathlib import Path
from types import SimpleNamespace

from survlib.distribution import Distribution
from survlib.estimator import SurvivalEstimator

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")


def documented():
    """Each entry in a table's first column, with the names of the modules cited above it."""
    names = SimpleNamespace()
    for line in PAGE.splitlines():
        if line.startswith("From `"):
            names = SimpleNamespace(d=Distribution, model=SurvivalEstimator)
            for module in re.findall(r"`(survlib[\w.]*)`", line):
                vars(names).update(inspect.getmembers(importlib.import_module(module)))
        elif line.startswith("| `") and not line.startswith("| `len"):
            for entry in re.findall("`(.+?)`", line.split("|")[1]):
                yield ast.parse(entry, mode="eval").body, names


def test_every_name_argument_and_default_is_real():
    entries = list(documented())
    assert len(entries) > 50
    for entry, names in entries:
        call = entry if isinstance(entry, ast.Call) else None
        found = reduce(getattr, ast.unparse(call.func if call else entry).split("."), names)
        if call:
            real = inspect.signature(found).parameters
            first = [name for name in real if name != "self"][: len(call.args)]
            assert [argument.id for argument in call.args] == first, ast.unparse(call)
            for keyword in call.keywords:
                default = ast.literal_eval(keyword.value)
                assert real[keyword.arg].default == default, ast.unparse(call)


def test_the_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert len(names["d"]) == len(names["y_test"])
