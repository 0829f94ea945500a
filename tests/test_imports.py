"""Imports run one way, the library needs only its core dependencies, and those are listed once."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
SOURCES = sorted((ROOT / "survlib").rglob("*.py"))
PARTS = {path.relative_to(ROOT / "survlib").parts[0].removesuffix(".py") for path in SOURCES}
MODELS = {"estimator", "flow", "conformal", "baselines"}


def imported(path):
    """Every dotted name that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def module_imports():
    """Which of our modules each module imports."""
    modules = {module_name(path): path for path in SOURCES}
    graph = {}
    for name, path in modules.items():
        ours = [dotted for dotted in imported(path) if dotted.split(".")[0] == "survlib"]
        graph[name] = {d if d in modules else d.rpartition(".")[0] for d in ours} - {name}
    return graph


def reach_of_parts():
    """The top-level parts that each part depends on, however indirectly."""
    parts = {part: set() for part in PARTS}
    for module, others in module_imports().items():
        own, *theirs = ((name.split(".") + ["__init__"])[1] for name in [module, *others])
        parts[own] |= set(theirs) - {own}
    reach = {}
    for part in TopologicalSorter(parts).static_order():  # which raises on a cycle
        reach[part] = parts[part].union(*(reach[other] for other in parts[part]))
    return reach


def requirements(*extras):
    """The core dependencies and those of some extras, by name."""
    lines = PROJECT["dependencies"] + [
        r for e in extras for r in PROJECT["optional-dependencies"][e]
    ]
    return {canonicalize_name(r.name): r for r in map(Requirement, lines) if r.name != "survlib"}


def test_no_module_imports_itself_by_way_of_others():
    graph = module_imports()
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph) > 100


def test_the_methods_need_neither_the_analysis_nor_the_course():
    reach = reach_of_parts()
    for part in PARTS - {"analysis", "course", "lesson", "__main__"}:
        assert not reach[part] & {"analysis", "course", "lesson"}, part
    assert "course" not in reach["analysis"] and "analysis" not in reach["course"]


def test_imports_run_one_way():
    reach = reach_of_parts()
    assert reach["outcome"] == reach["distribution"] == {"times", "refusals"}
    assert not (reach["metrics"] | reach["plots"] | reach["datasets"]) & MODELS
    assert "flow" not in reach["conformal"]
    assert {"outcome", "distribution", "estimator"} <= reach["flow"]


def test_the_estimators_need_no_extra_and_importing_them_writes_nothing(tmp_path):
    optional = set(requirements("analyse", "notebooks", "cluster")) - set(requirements())
    modules = sorted(
        module
        for module, owners in packages_distributions().items()
        if module.isidentifier() and optional & set(map(canonicalize_name, owners))
    )
    # torch needs jinja2; pandas loads pyarrow wherever it is installed.
    modules = [m for m in modules if m not in ("jinja2", "pyarrow")]
    assert {"pycox", "matplotlib", "seaborn", "papermill", "lifelines"} <= set(modules)
    script = f"""
import os, sys
import sklearn, torch

def note_writing(event, args):
    if event == "os.mkdir" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        written.append(args[0])

written = []
sys.addaudithook(note_writing)
import survlib
from survlib import *

# numba checks, with a nameless temporary file, that it could cache beside the bytecode.
assert not [path for path in written if "__pycache__" not in str(path)], written
assert not set({modules}) & set(sys.modules), set({modules}) & set(sys.modules)

sys.modules.update(dict.fromkeys({modules}))
X = [[i % 7] for i in range(80)]
y = survlib.target([1 + i % 7 + i / 80 for i in range(80)], [i % 5 > 0 for i in range(80)])
flow = survlib.SurvivalFlow(members=1, max_steps=5, random_state=0)
for model in flow, survlib.MondrianCPS(flow, bins=2), survlib.IndividualCPS(flow):
    assert len(model.fit(X, y).predict_survival_function(X)) == 80
"""
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-B", "-c", script]
    assert subprocess.call(command, cwd=tmp_path, env=environment) == 0
    assert list(tmp_path.iterdir()) == []


def test_reading_a_users_file_does_not_wait_for_torch():
    script = """
import sys, survlib.analysis.command, survlib.analysis.study
assert not {"torch", "numba"} & set(sys.modules)
assert survlib.flow.SurvivalFlow is survlib.SurvivalFlow and not hasattr(survlib, "Flow")
"""
    assert subprocess.call([sys.executable, "-c", script]) == 0


def test_every_package_that_the_library_imports_is_declared():
    owners = packages_distributions()
    declared = set(requirements("analyse", "notebooks", "cluster"))
    modules = {name.split(".")[0] for path in SOURCES for name in imported(path)}
    modules -= {"survlib", *sys.stdlib_module_names}
    assert [m for m in modules if not declared & set(map(canonicalize_name, owners[m]))] == []


def test_the_pins_and_the_conda_environment_agree_with_pyproject():
    wanted = requirements(*PROJECT["optional-dependencies"])
    pairs = re.findall(r"(?m)^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text())
    pins = {canonicalize_name(name): version for name, version in pairs}
    assert [name for name, r in wanted.items() if pins[name] not in r.specifier] == []

    python, *conda, _, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert python == f"python={PROJECT['requires-python'].removeprefix('>=')}"
    assert pip == {"pip": ["--editable .[notebooks]"]}
    on_pypi = {"pytorch-cpu": "torch", "matplotlib-base": "matplotlib"}
    for package in map(Requirement, conda):
        assert package.specifier == wanted[on_pypi.get(package.name, package.name)].specifier


def test_the_citation_has_the_package_version():
    assert (
        yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == PROJECT["version"]
    )
