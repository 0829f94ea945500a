PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: figures test benchmarks lab site

# Every notebook but 11 and 12 at full size, into figures/.
figures: $(READY)
	$(BIN)/survlib reproduce

# Lint, types, tests, and every notebook at quick size.
test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

# Notebooks 11 and 12, one at a time.
benchmarks: $(READY)
	$(BIN)/survlib reproduce 11 12

# JUPYTER_PATH puts this environment's python3 kernel before any other of that name.
lab: $(READY)
	JUPYTER_PATH="$(CURDIR)/.venv/share/jupyter" $(BIN)/jupyter-lab $(LAB_ARGS) \
		--LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb

# The notebooks as they were last run, and the manual, into build/site/.
site: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site
	@echo "Open build/site/index.html"

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
