"""Shared fixtures."""

from collections.abc import Callable
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from survlib.course import reproduce, runner


@pytest.fixture
def clone(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[..., Path]:
    """Point the commands at an empty clone, and return a function that adds a notebook to it."""
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path)
    for module in (runner, reproduce):
        monkeypatch.setattr(module, "packaged", lambda folder: tmp_path / folder)

    def add(name: str, *cells: str, parameters: str = "size = 100") -> Path:
        settings = new_code_cell(f'out = "results"\nstrict = False\n{parameters}')
        settings.metadata.tags = ["parameters"]
        notebook = new_notebook(
            cells=[new_markdown_cell(f"# {name}"), settings, *map(new_code_cell, cells)],
            metadata={
                "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
                "survlib": {"quick": {"size": 2}},
            },
        )
        path = tmp_path / "notebooks" / f"{name}.ipynb"
        nbformat.write(notebook, path)
        return path

    return add
