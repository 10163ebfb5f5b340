UV := .bootstrap/bin/uv
BIN := .venv/bin
BENCHMARKS ?= replay live camera_extras matching page fleet alert_delay housekeeping

.PHONY: demo test lint setup samples model evaluate benchmark drill

demo: $(UV)
	$(UV) sync --quiet --locked --inexact --no-dev
	$(BIN)/streamwatch demo

test: setup
	tests/install-servers.sh
	$(BIN)/pytest -n auto --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(UV)
	$(UV) sync --quiet --locked --inexact --compile-bytecode --all-extras
	$(BIN)/python -m compileall -q streamwatch

$(UV):
	python3 -m venv .bootstrap
	.bootstrap/bin/pip install --quiet --quiet uv

samples: setup
	PYTHONPATH=tests $(BIN)/python samples/render.py

# These three need the research data: see docs/training.md.
model: setup
	$(BIN)/streamwatch train "$(STREAMWATCH_DATA)/lfw" --split fit \
		--cohort "$(STREAMWATCH_DATA)/training/chips.zip" --cohort "$(STREAMWATCH_DATA)/training/fairface.zip" \
		--output streamwatch/matching/bundled.model

evaluate: setup
	$(BIN)/streamwatch evaluate

benchmark: setup
	tests/install-servers.sh
	for each in $(BENCHMARKS); do PYTHONPATH=tests $(BIN)/python benchmarks/$$each.py || exit; done

drill: setup
	tests/install-servers.sh
	PYTHONPATH=tests $(BIN)/python benchmarks/drill.py
