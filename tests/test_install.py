"""Installed away from the clone, from a wheel or a git URL, both commands work."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from survlib.__main__ import main
from survlib.course import runner

ROOT = Path(__file__).parents[1]
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
COLUMNS = ["--time", "days", "--event", "failed", "--id", "pump"]


def run(*command, cwd):
    # A git hook's variables would point these commands back at the clone.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PYTHONPATH"))}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository of its own, with a private file left in data/."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("survlib", "notebooks", "data"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    (folder / "data/patients.csv").write_text("id,time\n")
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ("init", "add .", "commit --no-gpg-sign --no-verify -m test"):
        run("git", *settings, *command.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_carries_the_notebooks_and_public_data_and_nothing_else(source, wheel):
    files = [f for f in (source / "survlib").rglob("*") if f.is_file()]
    files += [*source.glob("data/published/*.csv"), source / "data/example.csv"]
    files += [source / "notebooks" / path.name for path in runner.notebooks().values()]
    expected = {f.relative_to(source).as_posix().removeprefix("survlib/") for f in files}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {f"survlib/{name}" for name in expected}


@pytest.mark.parametrize(
    ("command", "extra", "package"),
    [("analyse", "analyse", "pyarrow"), ("reproduce", "notebooks", "nbformat")],
)
def test_a_command_names_the_extra_that_it_lacks(monkeypatch, capsys, command, extra, package):
    for name in [name for name in sys.modules if re.match(r"survlib\.(analysis|course)\.", name)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SystemExit, match="2"):
        main([command])
    assert f"needs {package}. Install survlib with its '{extra}' extra" in capsys.readouterr().err


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_commands_work_once_installed(origin, request, source, tmp_path):
    home, work = tmp_path / "venv", tmp_path / "work"
    work.mkdir()
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    # This lends the dependencies. The lender's own .pth files, which lead to the clone, go unread.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    what = request.getfixturevalue("wheel") if origin == "wheel" else f"git+{source.as_uri()}"
    run(home / "bin/python", "-m", "pip", "install", *OFFLINE, "--ignore-installed", what, cwd=work)
    locate = "import importlib.util as u; print(u.find_spec('survlib').origin)"
    assert Path(run(home / "bin/python", "-c", locate, cwd=work).strip()).is_relative_to(packages)
    shipped = {path: path.read_bytes() for path in (packages / "survlib/notebooks").iterdir()}

    # Notebook 08 reads a published table, which must have come with the package.
    run(home / "bin/survlib", "reproduce", "08", "--quick", "--out", "course", cwd=work)
    executed = runner.read(work / "course/08_mondrian_real_censoring.ipynb")
    assert executed.metadata.survlib.results
    assert all(
        (work / "course" / name).stat().st_size for name in executed.metadata.survlib.results
    )

    pd.read_csv(packages / "survlib/data/example.csv", nrows=120).to_csv(
        work / "my.csv", index=False
    )
    run(home / "bin/survlib", "analyse", "my.csv", *COLUMNS, "--out", "report", cwd=work)
    assert len(pd.read_csv(work / "report/predictions.csv")) == 120
    assert "Kaplan–Meier" in (work / "report/report.html").read_text("utf-8")
    assert sorted(os.listdir(work)) == ["course", "my.csv", "report"]
    assert {
        path: path.read_bytes() for path in (packages / "survlib/notebooks").iterdir()
    } == shipped
