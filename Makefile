PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
WITH_SPARK := .venv/spark-installed
COMPILED := .venv/kernels-checked

.PHONY: install demo test test-local test-spark lint format model reference benchmarks

install: $(INSTALLED)

demo: $(COMPILED)
	$(BIN)/rxlens demo --out demo

test: lint test-local

test-local: $(COMPILED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/spark

# It starts a Connect server, a master and two workers, on loopback. They need Java 17 or later.
test-spark: $(COMPILED) $(WITH_SPARK)
	$(BIN)/pytest tests/spark

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

model: $(COMPILED)
	$(BIN)/python -m rxlens.api.shipping src/rxlens/analyses/episodes/learning/shipped.json

reference: $(INSTALLED)
	$(BIN)/python -m rxlens.cli.reference docs/settings.md

benchmarks: $(COMPILED) $(WITH_SPARK)
	$(BIN)/python -m benchmarks.everything
	$(BIN)/python -m benchmarks.spark
	$(BIN)/python -m benchmarks.detection
	$(BIN)/python -m benchmarks.topic_model
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.claims
	$(BIN)/python -m benchmarks.claims scale
	$(BIN)/python -m benchmarks.learning
	$(BIN)/python -m benchmarks.review
	$(BIN)/python -m benchmarks.screening
	$(BIN)/python -m benchmarks.outcomes
	$(BIN)/python -m benchmarks.rules
	$(BIN)/python -m benchmarks.rates

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(WITH_SPARK): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt "pyspark[connect]"
	touch $@

# numba's cache misses a change to a kernel that another file calls.
$(COMPILED): $(INSTALLED) $(shell grep -rl --include='*.py' -e '^@kernel' -e numba src)
	find src -name '*.nb[ic]' -delete
	touch $@
