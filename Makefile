# Needs only Python 3.11 or later and make. Each target sets up $(VENV) if it has to.
PYTHON ?= python3
VENV ?= .venv
LOWEST ?= $(VENV)/lowest
FUZZ_SECONDS ?= 60
BENCH_ARGS ?= --size quick

BIN := $(VENV)/bin
DEMO := data/demo
KERNEL_TESTS := tests/formats $(addprefix tests/reading/test_,round_trip.py slices.py scanner.py sparse.py) \
	$(addprefix tests/features/test_,hashing.py arrow_layouts.py numbers.py bins.py block.py items.py splitting.py) \
	$(addprefix tests/models/,test_linear.py test_statistics.py test_pooling.py forest) tests/writing/test_decimals.py \
	tests/writing/test_output.py tests/models/exact/test_class_geometry.py

.PHONY: demo test test-lowest bounds fuzz lint wheel-check docs bench clean
.DELETE_ON_ERROR:

demo: $(VENV)/.installed
	mkdir -p $(DEMO)
	$(BIN)/streamclf synth --rows 2000000 -o $(DEMO)/ten_days.csv
	$(BIN)/streamclf synth --rows 200000 --first-day 10 --days 1 -o $(DEMO)/next_day.csv
	$(BIN)/streamclf train $(DEMO)/ten_days.csv --spec avazu -o $(DEMO)/clicks.model
	$(BIN)/streamclf evaluate $(DEMO)/clicks.model $(DEMO)/next_day.csv
	$(BIN)/streamclf predict $(DEMO)/clicks.model $(DEMO)/next_day.csv -o $(DEMO)/predictions.csv
	head -n 4 $(DEMO)/predictions.csv

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

# Not part of CI. Each `>=` of setup.cfg becomes `==`.
test-lowest: $(LOWEST)/.installed-lowest
	$(LOWEST)/bin/pytest -n 2

bounds: $(VENV)/.installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 --dist loadfile $(KERNEL_TESTS)

# Not part of CI. The cell scanner and the line parsers, on new random inputs each time; a failure gives its seed.
fuzz: $(VENV)/.installed-dev
	NUMBA_BOUNDSCHECK=1 FUZZ_SECONDS=$(FUZZ_SECONDS) $(BIN)/pytest -s tests/reading/test_scanner.py tests/reading/test_sparse.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p streamclf -p bench
	$(BIN)/lint-imports

wheel-check: $(VENV)/.installed
	.ci/wheel-check $(BIN)/python

docs: $(VENV)/.installed
	$(BIN)/python docs/commands.py > docs/commands.md

bench: $(VENV)/.installed-bench
	$(BIN)/python -m bench $(BENCH_ARGS)

# numba keeps compiled kernels in __pycache__. The environment and the benchmarks' data stay: both are slow to make.
clean:
	find streamclf tests bench -name __pycache__ -prune -exec rm -rf {} +
	rm -rf $(DEMO) build dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@ $(VENV)/.installed

$(LOWEST)/.installed-lowest: setup.cfg
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -nE 's/^ +([a-z][a-z0-9.-]*)(\[.*\])?>=([0-9.]+).*/\1==\3/p' setup.cfg > $(LOWEST)/floors.txt
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check --constraint $(LOWEST)/floors.txt --editable '.[dev]'
	touch $@
