"""The site builds with no broken link, and loads nothing from the network."""

import re
import subprocess
import sys
from pathlib import Path

from survlib.course import runner


def test_the_site_builds_and_is_self_contained(tmp_path):
    options = ["--quiet", "--fail-on-warning", "--conf-dir", "docs"]
    site = tmp_path / "site"
    command = [sys.executable, "-m", "sphinx", *options, ".", site]
    assert subprocess.call(command, cwd=Path(__file__).parents[1]) == 0
    front = (site / "index.html").read_text("utf-8")
    for path in runner.notebooks().values():
        assert f"notebooks/{path.stem}.html" in front
        page = (site / "notebooks" / f"{path.stem}.html").read_text("utf-8")
        loaded = re.findall(r'<(?:script|img)[^>]* src="([^"?]+)', page)
        assert any("mathjax" in source for source in loaded)
        assert [source for source in loaded if not (site / "notebooks" / source).is_file()] == []
