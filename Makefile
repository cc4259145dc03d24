PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench soak docs

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# torch takes several gigabytes, so only what needs it installs it.
.venv/.training: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,train,cluster]"
	touch $@

demo: install
	$(BIN)/priorcheck demo

test: .venv/.training
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.training
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

export ORT_DISABLE_TELEMETRY = 1

bench: .venv/.training
	for each in intake networks studies decoding search commands pages latency cluster; do \
		$(BIN)/python -m tests.benchmarks.$$each || exit; \
	done

soak: install
	$(BIN)/python -m tests.benchmarks.faults
	$(BIN)/python -m tests.benchmarks.memory

docs: install
	$(BIN)/python -m tests.generated_docs
