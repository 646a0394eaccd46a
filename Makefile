PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: report test lint weights benchmark release-check

report: $(READY)
	$(BIN)/lunglab run demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The X-ray segmenter is trained on from that of release 0.1.1.
weights: $(READY)
	mkdir -p runs/0.1.1 && git archive 25223d4:src/lunglab/weights | tar -x -C runs/0.1.1
	$(BIN)/python scripts/train_xray_models.py "$(or $(DATA),$(error give DATA=folder))" runs/0.1.1 src/lunglab/weights
	$(BIN)/python scripts/train_ct_models.py "$(DATA)" src/lunglab/weights

benchmark: $(READY)
	$(BIN)/python -m benchmarks "$(or $(DATA),$(error give DATA=folder))"

release-check: $(READY)
	$(BIN)/python scripts/release_check.py

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
