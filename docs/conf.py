"""Sphinx settings for `make site`, whose sources are the repository's own pages and notebooks."""

import shutil
from pathlib import Path

from docutils import nodes

from survlib.course import gallery, runner

project = "survlib"
copyright = "The survlib contributors"
extensions = ["myst_nb", "sphinx-mathjax-offline", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "docs/*.md",
    "docs/reference/*.rst",
    "figures/README.md",
    "data/README.md",
    "notebooks/[0-9][0-9]_*.ipynb",
]
exclude_patterns = [".*", "build", "results"]

nb_execution_mode = "off"
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
smartquotes = False  # It would turn --quick into a dash.

autodoc_default_options = {"member-order": "bysource"}
autodoc_typehints = "none"
napoleon_use_ivar = True
add_module_names = False

html_theme = "furo"
html_title = "survlib"
html_static_path = ["site.css"]
html_css_files = ["site.css"]

COURSE = [
    f"{number} {path.stem[3:].replace('_', ' ').capitalize()} <notebooks/{path.stem}>"
    for number, path in runner.notebooks().items()
]
#: The sidebar, in reading order. The build fails on a page that is left out.
CONTENTS = {
    "Course": [*COURSE, "docs/glossary", "docs/teaching"],
    "Manual": [
        "docs/running",
        "docs/own-data",
        "docs/api",
        "docs/flow",
        "docs/conformal",
        "docs/bands",
        "docs/metrics",
        "docs/competing-risks",
        "docs/risk-from-now-on",
    ],
    "Results": ["docs/reproduction", "figures/README", "docs/accuracy", "docs/speed"],
    "Reference": [
        "docs/reference/models",
        "docs/reference/distributions",
        "docs/reference/scores",
        "docs/reference/data",
    ],
    "Project": ["data/README", "docs/layout", "CHANGELOG"],
}


def add_contents(app, name, source):
    """The sidebar's entries, which GitHub would show as text if they were in the README."""
    if name == root_doc:
        for caption, pages in CONTENTS.items():
            options = [":hidden:", f":caption: {caption}"]
            source[0] += "\n".join(["\n\n```{toctree}", *options, "", *pages, "```"])


def describe_figures(app, doctree):
    """Give a notebook's figure the description in its cell, and link every image to its file."""
    for cell in doctree.findall(
        lambda node: node.tagname == "container" and "cell" in node["classes"]
    ):
        for image in cell.findall(nodes.image):
            image["alt"] = gallery.description(cell.astext())
    for image in doctree.findall(nodes.image):
        image["scale"] = 100  # Sphinx links each image that has a scale.


def skip_routing(app, kind, name, member, skip, options):
    """Leave out the methods, such as set_fit_request, that scikit-learn adds to every estimator."""
    return name.endswith("_request") or None


def add_front_page(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("doctree-read", describe_figures)
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("build-finished", add_front_page)
