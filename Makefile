# Each target first installs what it needs: into the active conda environment if there is one,
# otherwise into .venv. Conda's base environment, often active by default, is left alone.

PYTHON ?= python3
NOTEBOOKS ?= $(sort $(wildcard notebooks/*.ipynb))
INTEGRATION ?= tests/integration
# With cpc come the examples in its docstrings, which call most of the public functions.
QUICK := cpc tests/test_architecture.py tests/test_notebooks.py tests/book/test_exercises.py \
	tests/test_arrays.py tests/test_labels.py tests/test_pairwise.py tests/choice \
	tests/losses/test_reference.py tests/losses/test_loss.py \
	tests/metrics/test_errors.py tests/metrics/test_scores.py tests/metrics/test_reliability.py \
	tests/posthoc/test_temperature_and_ensemble.py tests/stats/test_likelihood.py \
	tests/stats/test_paired.py tests/report/test_assess.py
PACKAGE := .[book,dev]

ifneq ($(and $(CONDA_PREFIX),$(filter-out base,$(or $(CONDA_DEFAULT_ENV),unnamed))),)
PREFIX := $(CONDA_PREFIX)
else
PREFIX := $(CURDIR)/.venv
endif

export PATH := $(PREFIX)/bin:$(PATH)
RUN := "$(PREFIX)/bin/python" -m

# $(call install,FILE,PIP ARGUMENTS) runs pip, unless it has run for this FILE in this checkout.
stamp = "$(PREFIX)/.cpc-installed-$(notdir $(1))"
install = { pwd; cat $(1); } | cmp -s - $(call stamp,$(1)) \
	|| { $(RUN) pip install $(2) && { pwd; cat $(1); } > $(call stamp,$(1)); }

.PHONY: help setup setup-integration book lint check test test-integration gpu notebooks handouts lab
.NOTPARALLEL:

help:
	@echo "make book              build the book in _build/html"
	@echo "make check             run ruff, mypy and the quick tests, in about two minutes"
	@echo "make test              run ruff, mypy, pytest, and nbval on every notebook"
	@echo "make test-integration  run the tests that need a browser, Slurm or another framework"
	@echo "make gpu               run the CUDA tests and benchmarks, and record them with the card's name"
	@echo "make lab               open your own copies of the chapters, kept in work, in JupyterLab"
	@echo "make notebooks         execute the notebooks again, in place (NOTEBOOKS=FILE for one)"
	@echo "make handouts          write the teaching kit in _build/handouts (SEED=PHRASE for its problems)"
	@echo "make setup             only install"

setup:
	@test -x "$(PREFIX)/bin/pip" || { \
		$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
			"Python 3.11 or newer is needed; name one, as in: make PYTHON=python3.12 book")' \
		&& $(if $(filter $(CONDA_PREFIX),$(PREFIX)),$(RUN) ensurepip --default-pip,$(PYTHON) -m venv .venv); }
	@$(call install,pyproject.toml,--editable "$(PACKAGE)")

# Sphinx warns only about the pages that it reads, so --all makes it read every page.
book: setup
	"$(PREFIX)/bin/jupyter-book" build . --all --warningiserror --nitpick --keep-going --quiet
	@echo "Open file://$(CURDIR)/_build/html/index.html"

lint: setup
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

check: lint
	$(RUN) pytest --quiet $(QUICK) $(TESTS)

test: lint
	$(RUN) pytest
	$(RUN) pytest --nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg $(NOTEBOOKS)

setup-integration: setup
	@$(call install,tests/integration/requirements.txt,--requirement tests/integration/requirements.txt)

test-integration: setup-integration book
	$(RUN) pytest $(INTEGRATION)

gpu: setup
	"$(PREFIX)/bin/python" benchmarks/gpu.py

notebooks: setup
	$(RUN) book.tools.execute $(NOTEBOOKS)

handouts: book
	$(RUN) book.tools.handouts _build/handouts --book _build/html $(if $(SEED),--seed="$$SEED")

lab: export JUPYTER_CONFIG_PATH := $(JUPYTER_CONFIG_PATH)$(if $(JUPYTER_CONFIG_PATH),:)$(CURDIR)/book/tools/jupyter
lab: setup
	$(RUN) book.tools.lab work
	cd work && $(RUN) jupyterlab --LabApp.default_url=/lab/tree/$(notdir $(firstword $(NOTEBOOKS)))
