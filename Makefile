PYTHON ?= python3
# The tests start many processes, and each would compile crowdd again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint clean

demo: .venv-demo/installed
	@.venv-demo/bin/crowdd demo

test: .venv/installed
	.venv/bin/pytest -n 2

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv .venv-*

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	@touch $@

.venv/installed: pyproject.toml plugins/label-studio/pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable ".[test,lint]"
	.venv/bin/pip install --quiet --editable plugins/label-studio
	@touch $@

# Each package in plugins/ brings its own targets.
-include plugins/*.mk
