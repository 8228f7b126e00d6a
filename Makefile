PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Options for a target's main command, as in: make paper ARGS="--jobs 8 growth"
ARGS ?=

.PHONY: quick paper notebooks test oldest lint site browser bench peers lab lock

quick: $(VENV)/.has-core
	$(BIN)/cdmirt regenerate --quick $(ARGS)

paper: $(VENV)/.has-core
	$(BIN)/cdmirt regenerate $(ARGS)

# A full run, whose outputs then go into the committed .ipynb files.
notebooks: $(VENV)/.has-core
	$(BIN)/cdmirt regenerate --strict $(ARGS)
	$(BIN)/cdmirt sync --outputs

test: $(VENV)/.has-test
	$(BIN)/python -m pytest $(ARGS)

# The tests, with each dependency at its lower bound. Needs uv, and Python 3.11 or 3.12.
oldest:
	uv venv --quiet --clear --python $(PYTHON) .oldest
	uv pip compile pyproject.toml --python .oldest --resolution lowest-direct --only-binary :all: \
		--no-header > .oldest/bounds.txt
	uv pip install --quiet --python .oldest -c .oldest/bounds.txt -e '.[test]'
	.oldest/bin/python -m pytest $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

site: $(VENV)/.has-site
	$(BIN)/python docs/_book/build.py results/site

browser: site $(VENV)/.has-dev
	$(BIN)/python -m pytest -m browser tests/browser $(ARGS)

bench: $(VENV)/.has-core
	$(BIN)/python tests/benchmarks/run.py $(ARGS)

# The programs that `bench` times us against. Needs micromamba.
peers:
	micromamba create -y -p ./.peers/r -c conda-forge r-base=4.5 r-mirt r-cdm r-tam r-sfsmisc
	$(PYTHON) -m venv .peers/python
	.peers/python/bin/pip install --quiet 'mirt==1.2.*'

lab: $(VENV)/.has-lab
	$(BIN)/jupyter lab notebooks

# Needs uv. Pins that still fit are kept: delete the file to upgrade them all.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--only-binary :all: --no-header --no-annotate --quiet -o requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"cdmirt needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# Each target installs only the extra that it needs, at the versions in the lock file.
$(VENV)/.has-%: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/python -m pip install --quiet -c requirements.lock -e '.$(if $(filter core,$*),,[$*])'
	@touch $@
