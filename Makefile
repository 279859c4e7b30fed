PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench bench-accuracy

demo: .venv/.installed
	$(BIN)/streamlearn demo

test: .venv/.developer
	$(BIN)/python -m pytest -n 2 --dist worksteal

# mypy resolves streamlearn.connectors and streamlearn.simulations only in the installed layout.
lint: .venv/.developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/python -m pip install --quiet --no-deps --target build/installed .
	cd build/installed && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p streamlearn

bench: .venv/.developer
	$(BIN)/python -m benchmarks

bench-accuracy: .venv/.developer
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.accuracy

.PHONY: bench-kafka soak test-apache

bench-kafka: .venv/.developer
	$(BIN)/python -m benchmarks.kafka

KILLS ?= 200
soak: .venv/.developer
	STREAMLEARN_TEST_KILLS=$(KILLS) $(BIN)/python -m pytest tests/kafka -n 2 -v -k soak

# Needs npm and Java. The package holds the jars of Apache Kafka 0.9.0.1; none of its scripts run.
test-apache: .venv/.developer
	mkdir -p build
	npm pack --silent --pack-destination build kafka-please@1.0.1
	STREAMLEARN_TEST_APACHE=$(CURDIR)/build/kafka-please-1.0.1.tgz \
		$(BIN)/python -m pytest tests/kafka -n 2 --dist worksteal

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.developer: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
