# Every target does its own set-up: Python 3.15 or later and make are all that it needs.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := PATH="$(CURDIR)/.tools/bin:$$PATH" $(UV) run --quiet

.PHONY: demo test lint compat conformance bench wheel

demo: $(UV)
	@$(RUN) python -m examples.demo

test: $(UV)
	$(RUN) pytest -q -n auto

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy --strict -p stopreason
	$(RUN) lint-imports

compat: $(UV)
	$(RUN) pytest -q -m slow --timeout 1800

conformance: $(UV)
	@$(RUN) python -m benchmarks.conformance

bench: $(UV)
	@$(RUN) python -m benchmarks $(ONLY)

wheel: $(UV)
	$(UV) build

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv
